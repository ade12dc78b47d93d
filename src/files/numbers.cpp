#include "files/numbers.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "files/leading_number.hpp"

namespace hetra::io {
namespace {

bool spells(std::string_view text, std::string_view word) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): both have that size.
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

}  // namespace

double number_or_nan(std::string_view text, char decimal_mark) {
  // fast_float takes neither a plus nor the typographic minus.
  constexpr std::string_view kMinus = "\u2212";
  const bool negated = text.starts_with(kMinus);
  if (negated || text.starts_with('+')) {
    text.remove_prefix(negated ? kMinus.size() : 1);
    if (text.starts_with('-')) return NAN;
  }
  const auto [value, size] = leading_number(text, decimal_mark);
  if (size < text.size()) return NAN;
  return negated ? -value : value;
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
