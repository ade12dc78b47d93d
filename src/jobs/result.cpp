#include "jobs/result.hpp"

#include <nlohmann/json.hpp>

#include "support/unicode.hpp"

namespace hetra::jobs {

// JSON allows some control characters in a string, and reads their escapes alike.
std::string json_text(const Json& json) {
  return printable(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Json known(const std::string& text) { return text.empty() ? Json() : Json(text); }

void add_convergence(Json& object, const Convergence& convergence) {
  object["converged"] = convergence.converged;
  object["stop_reason"] = convergence.reason;
}

void add_report(Json& object, const Report& report) {
  add_convergence(object, report.convergence);
  object["backend"] = report.backend;
  object["backend_reason"] = report.reason;
  for (const auto& stage : report.stages) object["seconds"][stage.name] = stage.seconds;
}

void add_notes(Json& object, const Notes& notes) {
  object["notes"] = Json::array();
  object["note_kinds"] = Json::array();
  for (const Note& note : notes) {
    object["notes"].push_back(note.text);
    object["note_kinds"].push_back(name_of(note.kind));
  }
}

void note_convergence(const Convergence& convergence, Notes& notes) {
  if (auto note = note_on(convergence)) notes.push_back(*std::move(note));
}

Result::Result(const Json& object, Notes its_notes) : json(json_text(object)), notes(std::move(its_notes)) {
  if (object.contains("converged")) convergence = {object["converged"], object["stop_reason"]};
  for (Note& note : notes) note.text = printable(note.text);
}

}  // namespace hetra::jobs
