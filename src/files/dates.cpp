#include "files/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <regex>
#include <span>

#include "files/numbers.hpp"
#include "support/names.hpp"
#include "support/time_text.hpp"

namespace hetra::io {
namespace {

constexpr std::size_t kLongestTime = 64;
// Dots put the day first wherever they are used. Slashes do in some countries only, and so are not here.
constexpr std::array kPlainFormats{
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d%b%Y",       "%d/%b/%Y",
    "%Y-%b-%d", "%b %d %Y", "%b %d, %Y", "%Y-%m",    "%b %Y",    "%b-%Y",    "%Y年%m月%d日", "%m/%Y"};
constexpr std::array kDayFirst{"%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d%b%Y"};
constexpr std::array kMonthFirst{"%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y", "%b %d %Y", "%b %d, %Y", "%b-%d-%Y"};
constexpr std::array kYearFirst{"%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"};

bool take(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

void skip_spaces(std::string_view& text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
}

/// NaN if the text starts with none.
double take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(digits.size());
  return number_or_nan(digits, '.');
}

/// Minutes or seconds: two digits, and perhaps a fraction. 60 is a leap second.
double take_sixtieths(std::string_view& text) {
  const bool has_two_digits = std::min(text.find_first_not_of("0123456789"), text.size()) == 2;
  const double count = take_number(text);
  return has_two_digits && count < 61 ? count : NAN;
}

/// The seconds in h:mm, h:mm:ss or m:ss.f, with any "am" or "pm". The text is in lower case.
double take_clock(std::string_view& text) {
  const std::string_view start = text;
  const double hours = take_number(text);
  if (hours != std::floor(hours) || !take(text, ":")) return NAN;
  const double minutes = take_sixtieths(text);
  if (start.substr(0, start.size() - text.size()).find('.') != std::string_view::npos)
    return 60 * hours + minutes;
  const double rest = 60 * minutes + (take(text, ":") ? take_sixtieths(text) : 0);
  skip_spaces(text);
  const bool is_late = take(text, "pm");
  if (!is_late && !take(text, "am")) return 3600 * hours + rest;
  return hours > 12 ? NAN : 3600 * (std::fmod(hours, 12) + (is_late ? 12 : 0)) + rest;
}

/// The seconds from midnight in UTC that the text after a date gives, or NaN. It ends at a null.
double time_of_day(std::string_view text) {
  if (text.empty()) return 0;
  if (!take(text, "t") && !take(text, " ") && !take(text, ", ") && !take(text, ":")) return NAN;
  skip_spaces(text);
  const double seconds = take_clock(text);
  skip_spaces(text);
  if (!take(text, "z") && !take(text, "utc")) take(text, "gmt");
  std::tm zone{};
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): see above.
  const char* rest = text.empty() ? "" : strptime(text.data(), "%z", &zone);
  if (rest == nullptr || *rest != '\0' || seconds > kSecondsInDay + 1) return NAN;
  return seconds - static_cast<double>(zone.tm_gmtoff);
}

double days_in_format(const char* text, const char* format) {
  using namespace std::chrono;
  std::tm parts{.tm_mday = 1};
  const char* rest = strptime(text, format, &parts);
  const year_month_day date(year(1900 + parts.tm_year), month(1 + parts.tm_mon), day(parts.tm_mday));
  // A year of two digits could as well be the day.
  if (rest == nullptr || !date.ok() || date.year() < year(1000)) return NAN;
  return static_cast<double>(sys_days(date).time_since_epoch().count()) + time_of_day(rest) / kSecondsInDay;
}

double days_in_any(const char* text, std::span<const char* const> formats, bool short_years) {
  for (const char* format : formats) {
    double days = days_in_format(text, format);
    if (std::isnan(days) && short_years) {
      std::string shorter(format);
      std::ranges::replace(shorter, 'Y', 'y');
      days = days_in_format(text, shorter.c_str());
    }
    if (!std::isnan(days)) return days;
  }
  return NAN;
}

/// The seconds in a run of counts with their units, as in "1h 30m", or in ISO's "1dt2h" after its P.
double take_counts(std::string_view& text, int& counts) {
  // Longer spellings first.
  constexpr std::array<std::pair<std::string_view, double>, 16> kUnits{{{"days", kSecondsInDay},
                                                                        {"day", kSecondsInDay},
                                                                        {"d", kSecondsInDay},
                                                                        {"hours", 3600},
                                                                        {"hour", 3600},
                                                                        {"hrs", 3600},
                                                                        {"hr", 3600},
                                                                        {"h", 3600},
                                                                        {"minutes", 60},
                                                                        {"mins", 60},
                                                                        {"min", 60},
                                                                        {"m", 60},
                                                                        {"seconds", 1},
                                                                        {"secs", 1},
                                                                        {"sec", 1},
                                                                        {"s", 1}}};
  double seconds = 0;
  for (double last = HUGE_VAL;; ++counts) {
    std::string_view rest = text;
    const double count = take_number(rest);
    skip_spaces(rest);
    const auto* unit = std::ranges::find_if(kUnits, [&](const auto& each) { return take(rest, each.first); });
    if (std::isnan(count) || unit == kUnits.end() || unit->second >= last) return seconds;
    last = unit->second;
    seconds += count * last;
    take(rest, ",");
    skip_spaces(rest);
    text = rest;
  }
}

/// After its P. Years and months have no fixed length.
double iso_duration(std::string_view text) {
  int counts = 0;
  if (text.substr(0, text.find('t')).find_first_of("hms") != std::string_view::npos) return NAN;
  double seconds = take_counts(text, counts);
  if (take(text, "t")) seconds += take_counts(text, counts);
  return counts > 0 && text.empty() ? seconds : NAN;
}

bool may_be_time(std::string_view text) {
  return text.size() <= kLongestTime && text.find_first_of("0123456789") != std::string_view::npos &&
         text.find('\0') == std::string_view::npos;
}

}  // namespace

double days_or_nan(std::string_view text, DateOrder order, bool short_years) {
  if (!may_be_time(text)) return NAN;
  const std::string lowered = lower_case(std::string(text));
  const char* date = lowered.c_str();
  std::tm weekday{};
  if (const char* rest = strptime(date, "%a", &weekday)) date = rest + std::strspn(rest, ", ");
  double days = NAN;
  if (order == DateOrder::DayFirst) days = days_in_any(date, kDayFirst, short_years);
  if (order == DateOrder::MonthFirst) days = days_in_any(date, kMonthFirst, short_years);
  if (order == DateOrder::YearFirst) days = days_in_any(date, kYearFirst, short_years);
  return std::isnan(days) ? days_in_any(date, kPlainFormats, false) : days;
}

double compact_days_or_nan(std::string_view text) {
  if (text.size() != 8 || text < "1800" || text >= "2200" ||
      text.find_first_not_of("0123456789") != std::string_view::npos)
    return NAN;
  return days_in_format(std::string(text).c_str(), "%Y%m%d");
}

double period_days_or_nan(std::string_view text) {
  if (!may_be_time(text)) return NAN;
  // Four digits of a year, and a month's or a quarter's number. The quarter may come first.
  static const std::regex month_after(R"((1[89]\d\d|2[01]\d\d)m?(\d\d)|(\d{4})m(\d))");
  static const std::regex quarter_after(R"((\d{4})[-/:. ]?q([1-4])|(1[89]\d\d|2[01]\d\d)([1-4]))");
  static const std::regex quarter_first(R"(q([1-4])[-/. ]?(\d{4})|([1-4])q[-/. ]?(\d{4}))");
  std::string lowered = lower_case(std::string(text));
  std::smatch found;
  const auto part = [&](std::size_t k) { return std::stoi(found[found[k].matched ? k : k + 2]); };
  if (std::regex_match(lowered, found, month_after)) {
    lowered = fmt::format("{}-{}", part(1), part(2));
  } else if (std::regex_match(lowered, found, quarter_after)) {
    lowered = fmt::format("{}-{}", part(1), 3 * part(2) - 2);
  } else if (std::regex_match(lowered, found, quarter_first)) {
    lowered = fmt::format("{}-{}", part(2), 3 * part(1) - 2);
  }
  return days_in_any(lowered.c_str(),
                     std::array{"%Y-%m", "%Y/%m", "%b %Y", "%b-%Y", "%m/%Y", "%Y-%b", "%Y %b"}, false);
}

double in_even_months(double days) {
  using namespace std::chrono;
  if (!(std::abs(days) < 1e7)) return days;
  const year_month_day date(sys_days(std::chrono::days(static_cast<int>(std::floor(days)))));
  const year_month own = date.year() / date.month();
  const auto start = static_cast<double>(sys_days(own / 1).time_since_epoch().count());
  const double length = static_cast<unsigned>((own / last).day());
  return (static_cast<double>((own - year(1970) / 1).count()) + (days - start) / length) * kDaysInMonth;
}

double seconds_or_nan(std::string_view text) {
  if (!may_be_time(text)) return NAN;
  const std::string lowered = lower_case(std::string(text));
  std::string_view rest = lowered;
  const double sign = take(rest, "-") ? -1 : 1;
  if (take(rest, "p")) return sign * iso_duration(rest);
  int counts = 0;
  const double counted = take_counts(rest, counts);
  if (rest.empty()) return counts > 0 ? sign * counted : NAN;
  take(rest, "+");
  const double clock = take_clock(rest);
  if (!rest.empty()) return NAN;
  // Python's "-1 day, 23:00:00" is minus an hour.
  return counts > 0 ? sign * counted + clock : sign * clock;
}

bool is_short_clock(std::string_view text) {
  return std::ranges::count(text, ':') == 1 &&
         text.find_first_not_of("-0123456789:") == std::string_view::npos;
}

}  // namespace hetra::io
