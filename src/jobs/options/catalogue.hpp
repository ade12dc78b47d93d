#pragma once

#include <string>

namespace hetra::jobs {

/// The options of the jobs that every front end has, as JSON:
///   {JOB: [{"name", "type", "help", "default", "words", "required"}]}
std::string catalogue();

}  // namespace hetra::jobs
