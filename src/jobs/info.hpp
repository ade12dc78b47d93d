// The version and the hardware, and the check of that hardware.
#pragma once

#include <optional>

#include "hetra/check.hpp"
#include "jobs/result.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

/// Collective. With several ranks the object also has each one's own, and its check is `ok` if all theirs
/// are.
Json info_json(const Context& context, const std::optional<DeviceCheck>& check);

/// That object as a report for people.
std::string info_text(const Json& info);

}  // namespace hetra::jobs
