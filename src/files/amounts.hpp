// Numbers as people write them: with a currency or a unit, with grouped thousands, or as a band.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hetra::io {

/// A cell such as "-1.234,50 €", taken apart. What its points and commas mean is still open.
struct Amount {
  std::string digits;  ///< with their points and commas, and a space for any other mark between thousands
  std::string unit;    ///< empty for a bare number
  bool is_negative = false;
  bool has_brackets = false;  ///< which accountants write for a minus
  bool is_currency = false;
  bool is_spaced = false;  ///< a space stands before the unit

  /// NaN unless this is the decimal mark, and any other marks stand between thousands.
  [[nodiscard]] double value(char decimal_mark) const;
  /// Whether it has the point or comma that is not this decimal mark.
  [[nodiscard]] bool groups_by_other(char decimal_mark) const;
  /// Whether it is a number under either mark, and not the same, as 1,234 is.
  [[nodiscard]] bool has_two_readings() const;
  /// The decimal mark that it needs, or 0.
  [[nodiscard]] char proven_mark() const;
  /// Whether the unit is a word, which could as well be part of a name such as "4WD".
  [[nodiscard]] bool has_word() const;
};

/// None unless the text is a number under one of the two decimal marks.
std::optional<Amount> parse_amount(std::string_view text);

/// Whether two units are one, in any letter case and in the singular or the plural.
bool is_same_unit(std::string_view first, std::string_view second);

/// Such as 18-24, 65+, <5 or (0, 10].
bool is_band(std::string_view text);

}  // namespace hetra::io
