#pragma once

#include <span>
#include <string>

namespace hetra::jobs {

/// Throws if writing to this path would destroy one of the inputs, a market or a read-only file. It is for
/// the start of a job, so that no work is lost. `option` names the output in messages.
void require_safe_output(const std::string& option, const std::string& path,
                         std::span<const std::string> inputs);

}  // namespace hetra::jobs
