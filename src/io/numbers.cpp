#include "io/numbers.hpp"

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
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

std::optional<double> parse_with_point(std::string_view text) {
  // from_chars takes neither a plus nor the typographic minus.
  constexpr std::string_view kMinus = "\u2212";
  const bool negated = text.starts_with(kMinus);
  if (negated || text.starts_with('+')) {
    text.remove_prefix(negated ? kMinus.size() : 1);
    if (text.starts_with('-')) return std::nullopt;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return negated ? -value : value;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (decimal_mark == '.') return parse_with_point(text);
  if (text.find('.') != std::string_view::npos) return std::nullopt;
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
  constexpr std::array<std::string_view, 7> kWords{"NA", "NaN", "N/A", "#N/A", "<NA>", "null", "."};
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
