#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/unicode.hpp"

namespace hetra {

/// Of ASCII letters alone, so that the locale does not matter.
inline std::string lower_case(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return name;
}

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/// One space stays where two numbers would run together.
inline std::string without_spaces(std::string name) {
  std::size_t size = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (!is_space(name[at])) {
      name[size++] = name[at];
    } else if (size > 0 && is_digit(name[size - 1]) && is_digit(name[at + 1])) {
      name[size++] = ' ';
    }
  }
  name.resize(size);
  return name;
}

/// What names are compared by: neither letter case, spacing nor Unicode's form counts.
inline std::string folded(std::string name) {
  return without_spaces(lower_case(compatible(std::move(name), true)));
}

/// A name that spells a number, without the zeros that do not count: 7 for 007 and 7.0. It works on the text,
/// since an id may have more digits than a double.
inline std::string plain_id(std::string_view name) {
  const std::string_view sign = name.substr(0, name.starts_with('-') ? 1 : 0);
  std::string_view digits = name.substr(sign.size());
  const auto points = std::count(digits.begin(), digits.end(), '.');
  if (digits.empty() || digits[0] == '.' || points > 1 ||
      digits.find_first_not_of("0123456789.") != std::string_view::npos)
    return std::string(name);
  if (points == 1) digits = digits.substr(0, digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.remove_suffix(1);
  while (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') digits.remove_prefix(1);
  return std::string(sign).append(digits);
}

/// What ids and levels are compared by.
inline std::string name_key(std::string_view name) { return plain_id(folded(std::string(name))); }

/// The same for a level's column, which is named category=level.
inline std::string level_key(std::string_view column) {
  const std::size_t start = column.find('=') + 1;
  return folded(std::string(column.substr(0, start))) + name_key(column.substr(start));
}

/// Any ASCII character but a letter or a digit.
inline bool is_punctuation(char byte) {
  const bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
  return static_cast<unsigned char>(byte) < 128 && !is_letter && (byte < '0' || byte > '9');
}

/// In lower case and without punctuation, so that "Dep delay" and "dep_delay" agree.
inline std::string letters_of(std::string name) {
  std::erase_if(name, is_punctuation);
  return folded(std::move(name));
}

/// The finite number that a whole label spells, or NaN.
inline double number_in(const std::string& label) {
  double value = 0;
  const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), value);
  return error == std::errc() && end == label.data() + label.size() && std::isfinite(value) ? value
                                                                                            : std::nan("");
}

/// What a label stands for if it is one of the usual ways to say no or yes.
inline std::optional<bool> truth_of(const std::string& label) {
  const std::string word = " " + lower_case(label) + " ";
  if (std::string_view(" 0 -1 n no f false neg negative ").find(word) != std::string_view::npos) return false;
  if (std::string_view(" 1 +1 y yes t true pos positive ").find(word) != std::string_view::npos) return true;
  return std::nullopt;
}

/// Numbers by their value, and then words by their bytes.
inline void sort_labels(std::vector<std::string>& labels) {
  std::ranges::sort(labels, {}, [](const std::string& label) {
    const double number = number_in(label);
    return std::pair<double, std::string_view>(std::isnan(number) ? HUGE_VAL : number, label);
  });
}

/// Levenshtein's distance.
inline std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t k = 1; k < costs.size(); ++k) {
      const std::size_t replacing = diagonal + static_cast<std::size_t>(letter != to[k - 1]);
      diagonal = costs[k];
      costs[k] = std::min({replacing, costs[k] + 1, costs[k - 1] + 1});
    }
  }
  return costs.back();
}

/// The name that a wrong one is most likely a typo for; null if none has half of its letters right.
inline const std::string* nearest_name(const std::string& wrong, std::span<const std::string> names) {
  constexpr std::size_t kCompared = 64;
  const std::string* nearest = nullptr;
  std::size_t least = kCompared;
  for (const std::string& name : names) {
    const std::size_t edits =
        edits_between(lower_case(wrong.substr(0, kCompared)), lower_case(name.substr(0, kCompared)));
    if (edits >= least || 2 * edits > std::min(kCompared, std::max(wrong.size(), name.size()))) continue;
    nearest = &name;
    least = edits;
  }
  return nearest;
}

}  // namespace hetra
