#include "files/numbers.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

namespace hetra::io {
namespace {

bool spells(std::string_view text, std::string_view word) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): both have that size.
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

double parse_with_point(std::string_view text) {
  // from_chars takes neither a plus nor the typographic minus.
  constexpr std::string_view kMinus = "\u2212";
  const bool negated = text.starts_with(kMinus);
  if (negated || text.starts_with('+')) {
    text.remove_prefix(negated ? kMinus.size() : 1);
    if (text.starts_with('-')) return NAN;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return NAN;
  return negated ? -value : value;
}

/// Most cells are a few digits around a mark. Up to 15 digits and their power of ten are exact in double, so
/// one division rounds as from_chars would, in a third of its time. NaN for any other text.
double parse_short_decimal(std::string_view text, char mark) {
  static constexpr std::array kPowers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const auto sign = static_cast<std::size_t>(text.starts_with('-'));
  if (text.size() > 16) return NAN;
  std::int64_t whole = 0;
  std::size_t at = sign;
  const auto read_digits = [&] {
    const std::size_t first = at;
    for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at)
      whole = 10 * whole + (text[at] - '0');
    return at - first;
  };
  if (read_digits() == 0) return NAN;
  std::size_t decimals = 0;
  if (at < text.size() && text[at] == mark) {
    ++at;
    decimals = read_digits();
  }
  if (at < text.size()) return NAN;
  return (1 - 2 * static_cast<double>(sign)) * static_cast<double>(whole) / kPowers[decimals];
}

}  // namespace

double number_or_nan(std::string_view text, char decimal_mark) {
  if (const double number = parse_short_decimal(text, decimal_mark); !std::isnan(number)) return number;
  if (decimal_mark == '.') return parse_with_point(text);
  if (text.find('.') != std::string_view::npos) return NAN;
  std::string with_point(text);
  std::replace(with_point.begin(), with_point.end(), decimal_mark, '.');
  return parse_with_point(with_point);
}

bool may_group_thousands(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return text.size() >= 5 && text.size() <= 7 && text.front() != '0' && text[text.size() - 4] == mark &&
         std::count_if(text.begin(), text.end(), [](char c) { return c < '0' || c > '9'; }) == 1;
}

std::optional<double> parse_truth(std::string_view text) {
  if (spells(text, "true")) return 1;
  if (spells(text, "false")) return 0;
  return std::nullopt;
}

bool spells_missing(std::string_view text) {
  constexpr std::array<std::string_view, 8> kWords{"-NaN", "NA", "NaN", "N/A", "#N/A", "<NA>", "null", "."};
  return text.empty() ||
         std::any_of(kWords.begin(), kWords.end(), [&](std::string_view word) { return spells(text, word); });
}

bool is_word(std::string_view text) {
  double beyond_range = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data() + static_cast<int>(text.starts_with('+')), end, beyond_range).ptr == end)
    return false;
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) {
    return byte >= 0x80 || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
  });
}

std::string number_among_words(std::string_view number, std::string_view word, std::int64_t word_line) {
  return fmt::format(
      "'{}' is a number, but the column began with '{:.60}' on line {}; correct that cell, or "
      "declare the column categorical",
      number, word, word_line);
}

std::string files_disagree(std::string_view column, std::string_view word) {
  return fmt::format(
      "the column '{}' has numbers in one file and words such as '{:.60}' in another; correct that, or "
      "declare the column categorical",
      column, word);
}

}  // namespace hetra::io
