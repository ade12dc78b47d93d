// Dates and durations in spellings that the tables' reader takes back.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <ctime>
#include <string>

namespace hetra {

constexpr double kDaysInMonth = 365.2425 / 12;
constexpr double kSecondsInDay = 86'400;

/// "01:30:00", with a fraction down to microseconds if there is one. The hours do not stop at 24.
inline std::string duration_text(double seconds) {
  if (!(std::abs(seconds) < 9e12)) return fmt::format("{} seconds", seconds);
  const long long micro = std::llround(std::abs(seconds) * 1e6);
  const long long whole = micro / 1'000'000;
  std::string text =
      fmt::format("{}{:02}:{:02}:{:02}", seconds < 0 ? "-" : "", whole / 3600, whole / 60 % 60, whole % 60);
  if (micro % 1'000'000 == 0) return text;
  text += fmt::format(".{:06}", micro % 1'000'000);
  return text.erase(text.find_last_not_of('0') + 1);
}

/// In ISO 8601, from the seconds since 1970-01-01. Midnight gives the date alone.
inline std::string date_text(double seconds) {
  if (!(std::abs(seconds) < 9e12)) return fmt::format("{} seconds from 1970", seconds);
  const auto midnight =
      static_cast<std::time_t>(std::floor((seconds + 5e-7) / kSecondsInDay) * kSecondsInDay);
  std::tm parts{};
  gmtime_r(&midnight, &parts);
  std::string date = fmt::format("{:04}-{:02}-{:02}", 1900 + parts.tm_year, 1 + parts.tm_mon, parts.tm_mday);
  const double rest = seconds - static_cast<double>(midnight);
  return rest < 5e-7 ? date : date + "T" + duration_text(rest);
}

}  // namespace hetra
