#pragma once

#include <fast_float/fast_float.h>

#include <cmath>
#include <string_view>

namespace hetra::io {

struct LeadingNumber {
  double value;  ///< NaN if the text starts with no finite number
  std::size_t size;
};

/// The number at the start of some text, with a minus or no sign. It is inline, as a table has millions.
[[gnu::flatten]] inline LeadingNumber leading_number(std::string_view text, char decimal_mark) {
  double value = NAN;
  // Half of a column's numbers may be negative, so the library's branch on the sign would often be
  // mispredicted.
  const auto is_negative = static_cast<int>(text.starts_with('-'));
  const char* start = text.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): its end goes with it
  const auto found = fast_float::from_chars_advanced(
      start + is_negative, start + text.size(), value,
      fast_float::parse_options(fast_float::chars_format::general, decimal_mark));
  if (!std::isfinite(value) || std::signbit(value)) return {NAN, 0};
  return {(1 - 2 * is_negative) * value, static_cast<std::size_t>(found.ptr - start)};
}

}  // namespace hetra::io
