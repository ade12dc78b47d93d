// Dates as numbers: days since 1970-01-01, with the time of day as a fraction.
#pragma once

#include <string>
#include <string_view>

namespace hetra::io {

/// NaN unless the whole text is a date whose order of day and month is beyond doubt, with an optional time of
/// day and zone. A month alone is its first day.
double days_or_nan(std::string_view text);

/// In ISO 8601.
std::string date_text(double days);

}  // namespace hetra::io
