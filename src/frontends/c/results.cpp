#include "frontends/c/handles.hpp"
#include "jobs/options/catalogue.hpp"

using namespace hetra;
using namespace hetra::c;

hetra_result::hetra_result(jobs::Result reported) : value(std::move(reported)) {
  for (Note note : value.notes) {
    // A user's names may hold line breaks.
    std::ranges::replace(note.text, '\n', ' ');
    notes.append(note.text).append("\n");
    note_kinds.append(name_of(note.kind)).append("\n");
  }
}

namespace {

const char* name_for_row(const std::vector<std::string>& names, const std::vector<Index>& name_of_row,
                         Index row) {
  return row >= 0 && row < std::ssize(name_of_row) ? text_at(names, name_of_row[row]) : nullptr;
}

}  // namespace

const char* hetra_options() {
  const char* text = nullptr;
  guarded([&] {
    static const std::string catalogue = jobs::catalogue();
    text = catalogue.c_str();
  });
  return text;
}

const char* hetra_result_json(const hetra_result* result) {
  return result != nullptr ? result->value.json.c_str() : nullptr;
}

int hetra_result_converged(const hetra_result* result) {
  return static_cast<int>(result != nullptr && result->value.convergence.converged);
}

const char* hetra_result_stop_reason(const hetra_result* result) {
  return result != nullptr ? result->value.convergence.reason.c_str() : nullptr;
}

const char* hetra_result_notes(const hetra_result* result) {
  return result != nullptr ? result->notes.c_str() : nullptr;
}

const char* hetra_result_note_kinds(const hetra_result* result) {
  return result != nullptr ? result->note_kinds.c_str() : nullptr;
}

hetra_view hetra_result_values(const hetra_result* result) {
  return result != nullptr ? to_c(result->values) : hetra_view{};
}

const char* hetra_result_label(const hetra_result* result, int64_t row) {
  return result != nullptr ? name_for_row(result->classes, result->class_of, row) : nullptr;
}

const char* hetra_result_source(const hetra_result* result, int64_t row) {
  return result != nullptr ? name_for_row(result->sources, result->source_of, row) : nullptr;
}

void hetra_result_destroy(hetra_result* result) { delete result; }
