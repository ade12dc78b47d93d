// A workbook holds times and percentages as plain numbers, which only a cell's format tells apart. Both kinds
// of workbook have the formats of ECMA-376, part 1, 18.8.30 and 18.8.31.
#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <vector>

#include "support/names.hpp"
#include "support/time_text.hpp"

namespace hetra::modules {

enum class Shown { Number, Percent, Date, Duration };

/// Of the formats that are built in. Those past 49 are East Asian and Thai.
inline Shown shown_by_number(unsigned id) {
  const auto is_in = [id](unsigned first, unsigned last) { return id >= first && id <= last; };
  if (is_in(9, 10) || is_in(67, 68)) return Shown::Percent;
  if (is_in(18, 21) || is_in(32, 33) || is_in(45, 47) || is_in(75, 76) || is_in(78, 80))
    return Shown::Duration;
  return is_in(14, 22) || is_in(27, 36) || is_in(50, 58) || is_in(71, 81) ? Shown::Date : Shown::Number;
}

/// Such as yyyy-mm-dd or [h]:mm. Quoted and escaped text, and colours and locales in brackets, do not count.
inline Shown shown_by_code(std::string code) {
  code = lower_case(std::move(code));
  std::string letters;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else if (code[at] == '"' || code[at] == '[') {
      const std::size_t end = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
      if (code[at] == '[' && end > at + 1 && code.find_first_not_of("hms", at + 1) == end)
        return Shown::Duration;
      at = end;
    } else {
      letters += code[at];
    }
  }
  if (letters.find('%') != std::string::npos) return Shown::Percent;
  // A time has places for digits only after its seconds. So in 0.0 days, the letters are a unit.
  const std::size_t digit = letters.find_first_of("0#?");
  if ((digit != std::string::npos && (digit < 2 || letters[digit - 2] != 's')) ||
      letters.find("general") != std::string::npos)
    return Shown::Number;
  if (letters.find_first_of("yd") != std::string::npos) return Shown::Date;
  if (letters.find_first_of("hs:") != std::string::npos) return Shown::Duration;
  return letters.find('m') != std::string::npos ? Shown::Date : Shown::Number;
}

/// Spells a cell's number as its style shows it, but with all its digits.
class NumberFormats {
 public:
  NumberFormats(bool starts_in_1904, char decimal_mark)
      : starts_in_1904_(starts_in_1904), mark_(decimal_mark) {}

  void add_code(unsigned id, std::string code) { custom_[id] = shown_by_code(std::move(code)); }
  /// The next style has this format. The codes must have come first.
  void add_style(unsigned id) { styles_.push_back(custom_.contains(id) ? custom_[id] : shown_by_number(id)); }

  [[nodiscard]] std::string text(double value, unsigned style) const {
    const Shown as = style < styles_.size() ? styles_[style] : Shown::Number;
    if (as == Shown::Number || as == Shown::Percent) {
      std::string digits = as == Shown::Number ? fmt::format("{}", value) : percent_text(value);
      if (mark_ == ',') std::ranges::replace(digits, '.', ',');
      return digits;
    }
    // Excel counts days from 1904 or from 1900, which it takes for a leap year, and keeps milliseconds.
    const double origin = starts_in_1904_ ? -24'107 : value < 60 ? -25'568 : -25'569;
    const double seconds =
        std::round((as == Shown::Date ? value + origin : value) * kSecondsInDay * 1000) / 1000;
    return as == Shown::Date ? date_text(seconds) : duration_text(seconds);
  }

 private:
  /// To the 15 digits that Excel shows, since 100 times 0.07 is not 7. An amount has no exponent.
  static std::string percent_text(double share) {
    std::array<char, 400> digits{};
    const double points = number_in(fmt::format("{:.15g}", 100 * share));
    return std::string(digits.data(),
                       std::to_chars(digits.begin(), digits.end(), points, std::chars_format::fixed).ptr) +
           '%';
  }

  bool starts_in_1904_;
  char mark_;
  std::map<unsigned, Shown> custom_;
  std::vector<Shown> styles_;
};

}  // namespace hetra::modules
