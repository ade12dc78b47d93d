#include "jobs/market/column_advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

constexpr std::size_t kMostSuggestions = 10;
constexpr std::size_t kMostCompared = 300;  // names on each side
// Two columns are far apart if their means differ by so many pooled deviations, as degrees Celsius do from
// Fahrenheit, or if one's values are so many times the other's, as square feet are of square metres.
constexpr double kFarDeviations = 2.5;
constexpr double kFarFactor = 3;

std::vector<std::string> words_in(const std::string& name) {
  std::vector<std::string> words{""};
  for (const char byte : folded(name)) {
    if (!is_punctuation(byte)) words.back() += byte;
    if (is_punctuation(byte) && !words.back().empty()) words.emplace_back();
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// 0 for other punctuation, 1 for a typo, 2 for an abbreviation or an added word, and otherwise 3.
int name_distance(const std::string& first, const std::string& second) {
  const std::string one = letters_of(first);
  const std::string other = letters_of(second);
  if (one == other) return 0;
  const auto without_digits = [](std::string name) {
    std::erase_if(name, [](char byte) { return byte >= '0' && byte <= '9'; });
    return name;
  };
  // x1 and x2 are two columns.
  if (without_digits(one) == without_digits(other) || std::min(one.size(), other.size()) < 3) return 3;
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
             : 3;
}

/// One column of a specification.
struct ColumnProfile {
  ColumnProfile(const learnware::Spec& spec, Index column) : deviation(spec.deviation[column]) {
    std::vector<std::pair<double, double>> sizes;
    const double total = std::accumulate(spec.weights.begin(), spec.weights.end(), 0.0);
    for (Index b = 0; b < spec.points.rows(); ++b) {
      mean += spec.weights[b] / total * spec.points(b, column);
      sizes.emplace_back(std::abs(spec.points(b, column)), spec.weights[b] / total);
    }
    std::ranges::sort(sizes);
    double below = 0;
    for (const auto& [size, share] : sizes) {
      if (below < 0.5) usual_size = size;
      below += share;
    }
  }

  [[nodiscard]] double root_mean_square() const { return std::hypot(mean, deviation); }
  /// The size of such a column tells how often it is not zero, and little of its unit.
  [[nodiscard]] bool is_mostly_zero() const { return usual_size <= 0.1 * root_mean_square(); }

  double mean = 0;
  double deviation;
  double usual_size = 0;  ///< the median magnitude
};

bool are_far(const ColumnProfile& mine, const ColumnProfile& theirs) {
  const double pooled = std::hypot(mine.deviation, theirs.deviation) / std::sqrt(2.0);
  if (pooled > 0 && std::abs(mine.mean - theirs.mean) > kFarDeviations * pooled) return true;
  if (mine.is_mostly_zero() || theirs.is_mostly_zero()) return false;
  const auto [least, most] =
      std::minmax({mine.usual_size / theirs.usual_size, mine.root_mean_square() / theirs.root_mean_square()});
  return least > kFarFactor || most < 1 / kFarFactor;
}

}  // namespace

std::vector<std::string> lacked_columns(const learnware::Recommendation& found) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const auto& match : found.matches) {
    for (const std::string& name : match.missing_columns) {
      if (seen.insert(folded(name)).second) names.push_back(name);
    }
  }
  return names;
}

void note_filled_columns(const learnware::Recommendation& found, Notes& notes) {
  const auto names = lacked_columns(found);
  if (names.empty()) return;
  notes.push_back({NoteKind::FilledColumns,
                   fmt::format("the table lacks {} that the learnwares take, which {} filled in: {}",
                               counted(std::ssize(names), "column"), names.size() == 1 ? "is" : "are",
                               first_few(names, 40))});
}

void suggest_renames(std::span<const std::string> lacked, std::span<const std::string> unused, Notes& notes) {
  std::set<std::tuple<int, std::string, std::string>> pairs;
  for (const std::string& theirs : lacked.first(std::min(lacked.size(), kMostCompared))) {
    for (const std::string& mine : unused.first(std::min(unused.size(), kMostCompared))) {
      if (const int distance = name_distance(mine, theirs); distance < 3)
        pairs.emplace(distance, mine, theirs);
    }
  }
  std::set<std::string> taken;
  for (const auto& [distance, mine, theirs] : pairs) {
    if (taken.contains(mine) || taken.contains(theirs) || taken.size() >= 2 * kMostSuggestions) continue;
    taken.insert({mine, theirs});
    notes.push_back(
        {NoteKind::SimilarNames, fmt::format("no learnware takes '{}'; if it is their '{}', give {}", mine,
                                             theirs, spelt("rename", fmt::format("{}={}", mine, theirs)))});
  }
}

void note_far_values(const Learnwares& all, const learnware::Recommendation& found,
                     const learnware::Spec& user_spec, Notes& notes) {
  std::vector<std::vector<ColumnProfile>> theirs(user_spec.columns.size());
  for (const auto& match : found.matches) {
    const learnware::Spec& spec = all[match.learnware].spec;
    const auto places = match_columns(user_spec.columns, spec.columns);
    for (std::size_t j = 0; j < places.size(); ++j) {
      if (places[j] >= 0) theirs[j].emplace_back(spec, places[j]);
    }
  }
  const auto category = match_categories(user_spec.columns, user_spec.categories);
  std::vector<std::string> far;
  for (Index j = 0; j < std::ssize(theirs); ++j) {
    if (category[j] >= 0 || theirs[j].empty()) continue;
    const ColumnProfile mine(user_spec, j);
    if (!std::ranges::all_of(theirs[j], [&](const ColumnProfile& each) { return are_far(mine, each); }))
      continue;
    const auto nearest = std::ranges::min(
        theirs[j], {}, [&](const ColumnProfile& each) { return std::abs(each.mean - mine.mean); });
    far.push_back(fmt::format("'{}' has the mean {:.4g} and the deviation {:.3g}, against {:.4g} and {:.3g}",
                              user_spec.columns[j], mine.mean, mine.deviation, nearest.mean,
                              nearest.deviation));
  }
  if (far.empty()) return;
  const std::size_t shown = std::min(far.size(), kMostSuggestions / 2);
  notes.push_back({NoteKind::FarValues, fmt::format("the values of {} are far from every recommended "
                                                    "learnware's, as they would be in another unit: {}",
                                                    counted(std::ssize(far), "column"),
                                                    fmt::join(std::span(far).first(shown), "; "))});
}

}  // namespace hetra::jobs
