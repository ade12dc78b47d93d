// Dates as days since 1970-01-01, with the time of day as a fraction, and durations as seconds.
#pragma once

#include <string>
#include <string_view>

#include "hetra/io/table_options.hpp"

namespace hetra::io {

/// NaN unless the whole text is a date, with an optional time of day and zone. A month alone is its first
/// day. Without an order, only dates that leave no doubt about theirs count. With `short_years`, 69 to 99 are
/// 1969 to 1999, and 00 to 68 are 2000 to 2068.
double days_or_nan(std::string_view text, DateOrder order = DateOrder::Auto, bool short_years = false);

/// ISO's basic format, 20200131, as far as it is more likely a date than a number.
double compact_days_or_nan(std::string_view text);

/// The first day of a month or a quarter that is written without a day, as 202012, 2020-12, Dec 2020, 2019Q1
/// and 20191 are; otherwise NaN.
double period_days_or_nan(std::string_view text);

/// The same time on a scale on which each month has a twelfth of a year's days.
double in_even_months(double days);

/// NaN unless the whole text is a duration or a time of day: 1:30:00, 13:45, "2 days 01:30:00", PT1H30M or
/// 1h 30m.
double seconds_or_nan(std::string_view text);

/// Whether a duration is like 1:30, which could be minutes and seconds as well as hours and minutes.
bool is_short_clock(std::string_view text);

}  // namespace hetra::io
