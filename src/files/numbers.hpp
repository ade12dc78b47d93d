#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hetra::io {

/// The finite number that the whole text spells with this decimal mark, or NaN.
double number_or_nan(std::string_view text, char decimal_mark);

inline std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  const double number = number_or_nan(text, decimal_mark);
  return std::isnan(number) ? std::nullopt : std::optional(number);
}

/// Whether the text could be a whole number with this mark between its thousands, as 1,234 could.
bool may_group_thousands(std::string_view text, char mark);

/// TRUE and FALSE in any letter case, as R and pandas write indicator columns.
std::optional<double> parse_truth(std::string_view text);

/// A cell's number or truth value, or NaN.
inline double value_or_nan(std::string_view text, char decimal_mark) {
  const double number = number_or_nan(text, decimal_mark);
  return std::isnan(number) ? parse_truth(text).value_or(number) : number;
}

bool spells_missing(std::string_view text);

/// Whether a cell that is no number may be a category's level. Amounts such as 12% or $5, dates and
/// infinities are more often numbers gone wrong.
bool is_word(std::string_view text);

/// The complaint about a number in a column that began with a word.
std::string number_among_words(std::string_view number, std::string_view word, std::int64_t word_line);

/// The same, when different ranks have read the two.
std::string files_disagree(std::string_view column, std::string_view word);

}  // namespace hetra::io
