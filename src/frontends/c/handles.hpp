// The handles that several files of the C API use.
#pragma once

#include <deque>

#include "frontends/c/support.hpp"
#include "hetra/spec.hpp"
#include "jobs/input.hpp"
#include "jobs/result.hpp"

struct hetra_result {
  explicit hetra_result(hetra::jobs::Result reported);

  hetra::jobs::Result value;
  std::string notes, note_kinds;  ///< a line for each note
  // Of a job that predicts.
  hetra::Matrix values;
  std::vector<std::string> classes, sources;
  std::vector<hetra::Index> class_of, source_of;  ///< for each row; -1 for none
};

struct hetra_table {
  [[nodiscard]] hetra::jobs::Input input() const { return {paths, paths.empty() ? &frame : nullptr}; }

  std::vector<std::string> paths;
  hetra::io::Frame frame;
  // What the frame points into.
  hetra::Matrix numbers;
  std::deque<std::vector<hetra::Index>> codes;
};

struct hetra_spec {
  hetra::learnware::Spec value;
  double mmd2 = NAN;
  std::optional<hetra_result> result;
};

namespace hetra::c {

/// A table that may be NULL, as the jobs take it.
class OptionalInput {
 public:
  explicit OptionalInput(const hetra_table* table) {
    if (table != nullptr) input_ = table->input();
  }
  [[nodiscard]] const jobs::Input* get() const { return input_ ? &*input_ : nullptr; }

 private:
  std::optional<jobs::Input> input_;
};

template <class Settings>
Settings settings_from(const char* options) {
  return jobs::read_settings<Settings>(jobs::Given::parse(options));
}

}  // namespace hetra::c
