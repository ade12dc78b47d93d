#include "jobs/market/column_advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

constexpr std::size_t kMostSuggestions = 10;
constexpr std::size_t kMostCompared = 300;  // names on each side
// Two columns have like values if their means differ by at most this many deviations, and their deviations by
// at most this share. Two levels have if their shares of the rows differ by at most the last.
constexpr double kLikeMeans = 0.25;
constexpr double kLikeDeviations = 0.25;
constexpr double kLikeShares = 0.1;
constexpr int kUnlike = 9;

std::vector<std::string> words_in(const std::string& name) {
  std::vector<std::string> words{""};
  for (const char byte : folded(name)) {
    if (!is_punctuation(byte)) words.back() += byte;
    if (is_punctuation(byte) && !words.back().empty()) words.emplace_back();
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// 0 for other punctuation, 1 for a typo, 2 for an abbreviation or an added word, and otherwise kUnlike.
int name_distance(const std::string& first, const std::string& second) {
  const std::string one = letters_of(first);
  const std::string other = letters_of(second);
  if (one == other) return 0;
  const auto without_digits = [](std::string name) {
    std::erase_if(name, [](char byte) { return byte >= '0' && byte <= '9'; });
    return name;
  };
  // x1 and x2 are two columns.
  if (without_digits(one) == without_digits(other) || std::min(one.size(), other.size()) < 3) return kUnlike;
  if (5 * edits_between(one.substr(0, 64), other.substr(0, 64)) <= std::max(one.size(), other.size()))
    return 1;
  auto fewer = words_in(first);
  auto more = words_in(second);
  if (fewer.size() > more.size()) std::swap(fewer, more);
  const auto is_short_for = [](const std::string& a, const std::string& b) {
    return a == b || (std::min(a.size(), b.size()) >= 3 && (a.starts_with(b) || b.starts_with(a)));
  };
  return more.size() - fewer.size() <= 2 && std::equal(fewer.begin(), fewer.end(), more.begin(), is_short_for)
             ? 2
             : kUnlike;
}

/// A level is often cut down to a letter, as M is from male.
int level_distance(const std::string& first, const std::string& second) {
  const std::string one = letters_of(first);
  const std::string other = letters_of(second);
  const bool are_words = std::isnan(number_in(first)) && std::isnan(number_in(second));
  const bool is_short =
      are_words && !one.empty() && !other.empty() && (one.starts_with(other) || other.starts_with(one));
  const bool mean_the_same = truth_of(first) && truth_of(first) == truth_of(second);
  return std::min(name_distance(first, second), is_short || mean_the_same ? 2 : kUnlike);
}

bool have_like_values(const ColumnSketch& mine, const ColumnSketch& theirs) {
  if (mine.levels.empty()) {
    // All columns of zeros and ones look alike.
    const bool is_indicator = std::abs(mine.mean * (1 - mine.mean) - mine.deviation * mine.deviation) < 1e-3;
    return !is_indicator && std::abs(mine.mean - theirs.mean) < kLikeMeans * theirs.deviation &&
           std::abs(mine.deviation - theirs.deviation) < kLikeDeviations * theirs.deviation;
  }
  double known = 0;
  for (const auto& [level, share] : mine.levels) {
    const auto is_it = [wanted = folded(level)](const auto& entry) { return folded(entry.first) == wanted; };
    known += std::ranges::any_of(theirs.levels, is_it) ? share : 0;
  }
  return known > 0.8;
}

using Names = std::vector<std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Pairs names, the nearest first. One that has two equally near partners gets neither.
Pairs paired(Names mine, Names theirs,
             const std::function<int(const std::string&, const std::string&)>& distance) {
  mine.resize(std::min(mine.size(), kMostCompared));
  theirs.resize(std::min(theirs.size(), kMostCompared));
  std::map<int, Pairs> by_distance;
  for (const std::string& own : mine) {
    for (const std::string& other : theirs) {
      if (const int found = distance(own, other); found < kUnlike)
        by_distance[found].emplace_back(own, other);
    }
  }
  Pairs pairs;
  for (auto& [found, near] : by_distance) {
    const auto overlap = [](const auto& first, const auto& second) {
      return first.first == second.first || first.second == second.second;
    };
    const auto count_in = [&](const Pairs& list, const auto& pair) {
      return std::ranges::count_if(list, [&](const auto& each) { return overlap(each, pair); });
    };
    std::erase_if(near, [&](const auto& pair) { return count_in(pairs, pair) > 0; });
    near.resize(std::min(near.size(), kMostCompared));
    for (const auto& pair : near) {
      if (count_in(near, pair) == 1 && pairs.size() < kMostSuggestions) pairs.push_back(pair);
    }
  }
  return pairs;
}

/// Those of some names that are not among others.
Names without(const Names& names, const Names& others) {
  const auto places = match_columns(names, others);
  Names left;
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (places[k] < 0) left.push_back(names[k]);
  }
  return left;
}

void suggest_columns(const Sketches& mine, const Names& taken, const Sketches& theirs, Notes& notes) {
  Names own;
  for (const ColumnSketch& column : mine) own.push_back(column.name);
  const Names unused = without(own, taken);
  if (unused.empty()) return;
  std::multimap<std::string, const ColumnSketch*> by_name;
  for (const ColumnSketch& column : theirs) by_name.emplace(column.name, &column);
  const auto are_alike = [&](const std::string& first, const std::string& second) {
    const ColumnSketch& column = *std::ranges::find(mine, first, &ColumnSketch::name);
    const auto [begin, end] = by_name.equal_range(second);
    return std::any_of(begin, end,
                       [&](const auto& entry) { return have_like_values(column, *entry.second); });
  };
  // Values decide between equally near names, and count alone where no name is near.
  const auto distance = [&](const std::string& first, const std::string& second) {
    return std::min(2 * name_distance(first, second), kUnlike - 1) + (are_alike(first, second) ? 0 : 1);
  };
  for (const auto& [column, other] : paired(unused, without(taken, own), distance)) {
    notes.push_back({NoteKind::SimilarNames,
                     fmt::format("no learnware takes '{}'; if it is their '{}'{}, give {}", column, other,
                                 name_distance(column, other) < kUnlike ? "" : ", which has like values",
                                 spelt("rename", fmt::format("{}={}", column, other)))});
  }
}

void suggest_levels(const ColumnSketch& mine, const Names& known, const Sketches& theirs, Notes& notes) {
  Names own;
  for (const auto& entry : mine.levels) own.push_back(entry.first);
  const auto distance = [&](const std::string& first, const std::string& second) {
    const auto has_like_share = [&](const ColumnSketch& other) {
      const double share = mine.levels.at(first);
      return folded(other.name) == folded(mine.name) && other.levels.contains(second) &&
             share > kLikeShares && std::abs(other.levels.at(second) - share) < kLikeShares;
    };
    return std::min(level_distance(first, second), std::ranges::any_of(theirs, has_like_share) ? 3 : kUnlike);
  };
  Names meanings;
  Names options;
  for (const auto& [level, other] : paired(without(own, known), without(known, own), distance)) {
    meanings.push_back(fmt::format("'{}' is their '{}'", level, other));
    options.push_back(spelt("rename", fmt::format("{}:{}={}", mine.name, level, other)));
  }
  if (options.empty()) return;
  notes.push_back({NoteKind::SimilarNames,
                   fmt::format("'{}' has levels that no learnware knows; if {}, give {}", mine.name,
                               fmt::join(meanings, " and "), fmt::join(options, " "))});
}

}  // namespace

void note_filled_columns(const learnware::Recommendation& found, Notes& notes) {
  Names names;
  std::set<std::string> seen;
  for (const auto& match : found.matches) {
    for (const std::string& name : match.missing_columns) {
      if (seen.insert(folded(name)).second) names.push_back(name);
    }
  }
  if (names.empty()) return;
  notes.push_back({NoteKind::FilledColumns,
                   fmt::format("the table lacks {} that the learnwares take, which {} filled in: {}",
                               counted(std::ssize(names), "column"), names.size() == 1 ? "is" : "are",
                               first_few(names, 40))});
}

// A learnware may have lost its place in the match for lack of the very column, so the whole vocabulary
// counts.
void suggest_renames(const Sketches& mine, const Vocabulary& vocabulary, const Sketches& theirs,
                     Notes& notes) {
  suggest_columns(mine, vocabulary.sources(), theirs, notes);
  for (const ColumnSketch& column : mine) {
    if (!column.levels.empty()) suggest_levels(column, vocabulary.levels(column.name), theirs, notes);
  }
}

void note_far_values(const learnware::Recommendation& found, const learnware::Spec& user_spec, Notes& notes) {
  const Names numbers = without(found.far_columns, user_spec.categories);
  const Names categories = without(found.far_columns, numbers);
  if (!numbers.empty()) {
    notes.push_back(
        {NoteKind::FarValues,
         fmt::format(
             "if the values of '{}' are in another unit, convert them or declare it; if they "
             "measure something else, leave the column out",
             fmt::join(std::span(numbers).first(std::min(numbers.size(), kMostSuggestions)), "', '"))});
  }
  if (!categories.empty()) {
    notes.push_back(
        {NoteKind::FarValues,
         fmt::format("if the levels of {} have other names, give {}; if they are other things, leave "
                     "the column out",
                     first_few(categories, 5), spelt("rename", categories[0] + ":MINE=THEIRS"))});
  }
}

}  // namespace hetra::jobs
