// What every job reports.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "hetra/context.hpp"
#include "hetra/note.hpp"

namespace hetra::jobs {

using Json = nlohmann::ordered_json;

/// On one line. Only a path can fail to be UTF-8, and then gets replacement characters.
std::string json_text(const Json& json);

/// Null for what is not known, and so empty.
Json known(const std::string& text);

/// Adds "converged" and "stop_reason".
void add_convergence(Json& object, const Convergence& convergence);
/// Those, and "backend", "backend_reason" and "seconds".
void add_report(Json& object, const Report& report);
/// Adds "notes" and "note_kinds".
void add_notes(Json& object, const Notes& notes);
/// Adds a note unless it has converged.
void note_convergence(const Convergence& convergence, Notes& notes);

/// For the front ends that hand the command line's JSON on as text.
struct Result {
  /// The object has been through `add_convergence`, unless the job has no iterations.
  Result(const Json& object, Notes its_notes);

  std::string json;
  Convergence convergence;
  Notes notes;
};

}  // namespace hetra::jobs
