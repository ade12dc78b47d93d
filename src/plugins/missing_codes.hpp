// Surveys write a refusal as a code such as 999, which only its label tells from an age.
#pragma once

#include <map>
#include <regex>
#include <span>
#include <unordered_map>

#include "hetra/io/table_options.hpp"
#include "support/names.hpp"

namespace hetra::modules {

using ValueLabels = std::unordered_map<double, std::string>;

inline bool labels_a_gap(const std::string& label) {
  static const std::regex words(
      "refus|missing|unknown|not known|n.{0,3}t know|no "
      "(answer|response|data|opinion)|non-?response|skip|declin|inapplicable|"
      "not (applic|ans|ask|asc|stat|rep|rec|avail|sure|in univ)|prefer not|^(na|n/a|dk|dk/na|iap|niu)$");
  return std::regex_search(lower_case(label.substr(0, 100)), words);
}

/// Whether the user has named this code or its label as missing.
inline bool is_named_missing(double code, const std::string& label, const io::TableOptions& options) {
  return std::ranges::any_of(options.missing, [&](const std::string& word) {
    return !word.empty() && (number_in(word) == code || folded(word) == folded(label));
  });
}

/// The labelled codes among these values that may stand for a missing one. Either the label says so, or in
/// any language, the code lies far from the other values, as -9 and 999 do from ages.
inline std::map<double, std::string> doubtful_codes(std::span<const double> values,
                                                    const ValueLabels& labels) {
  std::map<double, std::string> used;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (const double value : values) {
    const auto found = labels.find(value);
    if (found != labels.end()) used.try_emplace(value, found->second);
    if (found != labels.end() || std::isnan(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
  }
  const bool are_all_labelled = least > most;
  if (are_all_labelled) {
    // A scale's own codes are the longest run without a hole.
    double first = 0;
    for (const auto& [code, label] : used) {
      if (!used.contains(code - 1)) first = code;
      if (code - first > most - least) std::tie(least, most) = std::pair(first, code);
    }
  }
  std::erase_if(used, [&](const auto& entry) {
    const double code = entry.first;
    // Such as 8, 9, 97, 998 and 9999, or else 77 and 888.
    static const std::regex customary(R"(9*[6-9]|([78])\1+|9+0)");
    const bool is_far =
        (code < 0 && least >= 0) ||
        (std::regex_match(fmt::format("{}", std::abs(code)), customary) &&
         (code < least - 1 || code > most + 1 + (are_all_labelled ? 0 : 0.1 * (most - least))));
    return !is_far && !labels_a_gap(entry.second);
  });
  return used;
}

}  // namespace hetra::modules
