#include "files/dates.hpp"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <cmath>
#include <ctime>

#include "files/numbers.hpp"

namespace hetra::io {
namespace {

constexpr double kSecondsInDay = 86'400;
// Dots put the day first wherever they are used. Slashes do in some countries only, and so are not here.
constexpr std::array kDateFormats{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y",
                                  "%d%b%Y",   "%b %d %Y", "%b %d, %Y", "%Y-%m",    "%b %Y"};

/// The seconds from midnight in UTC that the text after a date gives, or NaN.
double seconds_or_nan(const char* text) {
  if (*text == '\0') return 0;
  if (*text != 'T' && *text != 't' && *text != ' ') return NAN;
  std::tm parts{};
  const char* rest = strptime(text + 1, "%H:%M", &parts);
  if (rest == nullptr) return NAN;
  double seconds = 3600.0 * parts.tm_hour + 60.0 * parts.tm_min;
  if (*rest == ':') {
    const std::string_view after(rest + 1);
    const std::string_view digits = after.substr(0, after.find_first_not_of("0123456789."));
    seconds += number_or_nan(digits, '.');
    rest += 1 + digits.size();
  }
  if (*rest != '\0') rest = strptime(rest, "%z", &parts);
  return rest == nullptr || *rest != '\0' ? NAN : seconds - static_cast<double>(parts.tm_gmtoff);
}

double days_in_format(const std::string& text, const char* format) {
  using namespace std::chrono;
  std::tm parts{.tm_mday = 1};
  const char* rest = strptime(text.c_str(), format, &parts);
  const year_month_day date(year(1900 + parts.tm_year), month(1 + parts.tm_mon), day(parts.tm_mday));
  // A year of two digits could as well be the day.
  if (rest == nullptr || !date.ok() || date.year() < year(1000)) return NAN;
  return static_cast<double>(sys_days(date).time_since_epoch().count()) +
         seconds_or_nan(rest) / kSecondsInDay;
}

}  // namespace

double days_or_nan(std::string_view text) {
  const std::string terminated(text);
  // ISO's basic format, as far as it is more likely a date than a number.
  if (text.size() == 8 && text >= "1800" && text < "2200" &&
      text.find_first_not_of("0123456789") == std::string::npos)
    return days_in_format(terminated, "%Y%m%d");
  for (const char* format : kDateFormats) {
    if (const double days = days_in_format(terminated, format); !std::isnan(days)) return days;
  }
  return NAN;
}

std::string date_text(double days) {
  const auto seconds = static_cast<std::time_t>(std::round(days * kSecondsInDay));
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::string date = fmt::format("{}-{:02}-{:02}", 1900 + parts.tm_year, 1 + parts.tm_mon, parts.tm_mday);
  if (days == std::floor(days)) return date;
  return fmt::format("{}T{:02}:{:02}:{:02}Z", date, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

}  // namespace hetra::io
