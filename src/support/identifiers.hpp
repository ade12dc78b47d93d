// Columns that name people or records. They teach a model nothing, and whatever is made of them gives the
// names away. No rule can be sure, so a column that the user names is never put to these.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "support/membership.hpp"
#include "support/names.hpp"

namespace hetra {

/// Only so many of a column's numbers need to be looked at.
constexpr std::size_t kNumbersToJudge = 2000;

/// The words of "patient_id", "Patient ID" and "patientId", in lower case.
inline std::vector<std::string> words_in_name(std::string_view name) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto is_in = [&](std::size_t place, char low, char high) {
      return name[place] >= low && name[place] <= high;
    };
    const bool starts_word =
        is_punctuation(name[at]) || (at > 0 && is_in(at, 'A', 'Z') && is_in(at - 1, 'a', 'z'));
    if (starts_word && !words.back().empty()) words.emplace_back();
    if (!is_punctuation(name[at])) words.back() += name[at];
  }
  if (words.size() > 1 && words.back().empty()) words.pop_back();
  for (std::string& word : words) word = lower_case(word);
  return words;
}

/// "id", "patient" and "record_no" do. "patient_age" and "rooms_number" do not.
inline bool names_an_id(std::string_view name) {
  constexpr std::array kIds{"id",    "uuid",  "guid", "identifier", "mrn",     "ssn",
                            "email", "phone", "name", "surname",    "username"};
  constexpr std::array kOwners{"patient", "person",   "subject", "participant", "respondent", "record",
                               "case",    "customer", "client",  "user",        "member",     "employee",
                               "student", "account",  "serial",  "row"};
  constexpr std::array kNumbers{"no", "nr", "num", "number", "code", "key"};
  const auto is_among = [](const auto& list, const std::string& word) {
    return std::ranges::count(list, word) > 0;
  };
  auto words = words_in_name(name);
  if (is_among(kIds, words.back()) || words.front() == "id") return true;
  if (words.size() > 1 && is_among(kNumbers, words.back())) return is_among(kOwners, words[words.size() - 2]);
  const auto is_owners = [&](const std::string& owner) {
    return words[0] == owner || words[0] == owner + "id";
  };
  return words.size() == 1 && std::ranges::any_of(kOwners, is_owners);
}

/// "x", "t2" and "day" do. Such a column may well count up in steps.
inline bool names_a_variable(std::string_view name) {
  constexpr std::array<std::string_view, 10> kTimes{"time", "date", "year",   "month",  "week",
                                                    "day",  "hour", "minute", "second", "step"};
  const auto words = words_in_name(name);
  const auto is_time = [&](std::string_view word) {
    return std::ranges::any_of(kTimes, [&](std::string_view time) { return word.starts_with(time); });
  };
  return name.find_first_not_of("0123456789_", 1) == std::string_view::npos ||
         std::ranges::any_of(words, is_time);
}

/// `rows` have one of these distinct levels.
inline bool levels_look_like_ids(std::string_view name, std::span<const std::string> levels, Index rows) {
  // Regions, products and diagnoses seldom have more levels, and codes such as P0123 are seldom fewer.
  constexpr Index kMostPlainLevels = 100;
  constexpr Index kLeastCodes = 30;
  const Index count = std::ssize(levels);
  const auto is_code = [](const std::string& level) {
    return std::ranges::count_if(level, [](char letter) { return letter >= '0' && letter <= '9'; }) > 0 ||
           level.find('@') != std::string::npos;
  };
  return (count >= kCrowd && names_an_id(name)) || (count >= 2 * kCrowd && rows < kCrowd * count / 2) ||
         (count >= kLeastCodes && 10 * std::ranges::count_if(levels, is_code) >= 9 * count) ||
         count > kMostPlainLevels;
}

/// Whole numbers under an id's name, or ones that never repeat where measurements would have.
inline bool numbers_look_like_ids(std::string_view name, std::vector<double> values) {
  if (std::ssize(values) < kCrowd ||
      !std::ranges::all_of(values, [](double value) { return value == std::floor(value); }))
    return false;
  const auto [low, high] = std::ranges::minmax(values);
  const auto count = static_cast<double>(values.size());
  const bool is_named = names_an_id(name);
  if (!is_named &&
      (count < 50 || names_a_variable(name) || high - low + 1 < count || (low >= 1700 && high <= 2200)))
    return false;  // years
  std::ranges::sort(values);
  const Index distinct = std::unique(values.begin(), values.end()) - values.begin();
  if (is_named) return distinct >= kCrowd;
  // n values drawn evenly from a range would make n^2 / (2 range) equal pairs, and none with a chance of e to
  // minus that. Longer ids have one length.
  const bool is_long = low >= 1e6 && std::floor(std::log10(low)) == std::floor(std::log10(high));
  return distinct == std::ssize(values) && (count * count >= 20 * (high - low) || is_long);
}

}  // namespace hetra
