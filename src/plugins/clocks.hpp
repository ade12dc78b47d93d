// Stata, SPSS and SAS hold a time as a number, which only the variable's format tells from any other.
#pragma once

#include <regex>

#include "support/names.hpp"
#include "support/time_text.hpp"

namespace hetra::modules {

struct Clock {
  std::string (*spell)(double seconds) = nullptr;  ///< null for a plain number
  double seconds_each = 1;
  double start = 0;  ///< in seconds from 1970
};

constexpr double kStart1960 = -3653 * kSecondsInDay;
constexpr double kStart1582 = -141'428 * kSecondsInDay;

/// Weeks, months, quarters and years stay the counts that they are.
inline Clock stata_clock(const std::string& format) {
  static const std::regex days("%-?t?d.*");
  static const std::regex milliseconds("%-?tc.*");
  if (std::regex_match(format, days)) return {date_text, kSecondsInDay, kStart1960};
  return std::regex_match(format, milliseconds) ? Clock{date_text, 1e-3, kStart1960} : Clock{};
}

inline Clock spss_clock(const std::string& name) {
  static const std::regex dates("[aejs]?date|datetime|qyr|moyr|wkyr|ymdhms");
  static const std::regex durations("[dm]?time");
  if (std::regex_match(name, dates)) return {date_text, 1, kStart1582};
  return std::regex_match(name, durations) ? Clock{duration_text} : Clock{};
}

/// By the whole name, since users define formats of their own, such as TIMEPT for the visits of a trial.
inline Clock sas_clock(const std::string& name) {
  // The first three letters of EURDFDD and its like may name a language.
  static const std::regex days(
      "date|day|downame|julday|julian|pdjul[gi]|monname|month|monyy|qtrr?|year|yymon|weekday|(week|word)dat["
      "ex]|"
      "(yy)?week[uvw]|(ddmmyy|mmddyy|yymmdd|mmyy|yymm|yyqr?)[bcdnps]?|yyqz|(b|e|is)8601da|minguo|nengo|h(eb)?"
      "date|"
      "[a-z]{3}df(dd|de|dn|dwn|mn|my|wdx|wkx)|nldate(l|m|s|mn|w|wn|yr|yw|(md|ym|yq)[lms]?)?");
  static const std::regex seconds(
      "datetime|dateampm|mdyampm|dt(date|monyy|wkdatx|weekv|year|yyqc)|(b|e|is)8601(d[ntxz]|lx)|[a-z]{3}dfdt|"
      "nldatm(ap|dt|l|m|s|mn|tm|tz|w|wn|wz|yr|yw|z|(md|ym|yq)[lms]?)?");
  static const std::regex durations(
      "time|timeampm|tod|hhmm|hour|mmss|(b|e|is)8601(t[mxz]|lz)|nltime|nltimap");
  if (std::regex_match(name, days)) return {date_text, kSecondsInDay, kStart1960};
  if (std::regex_match(name, seconds)) return {date_text, 1, kStart1960};
  return std::regex_match(name, durations) ? Clock{duration_text} : Clock{};
}

inline Clock clock_of(const std::string& file_format, std::string_view variable_format) {
  // std::regex recurses on the length.
  const std::string format = lower_case(std::string(variable_format.substr(0, 64)));
  if (file_format == "dta") return stata_clock(format);
  // Without its width and its decimals.
  const std::string name = format.substr(0, format.find_last_not_of("0123456789. ") + 1);
  return file_format == "sav" || file_format == "por" ? spss_clock(name) : sas_clock(name);
}

}  // namespace hetra::modules
