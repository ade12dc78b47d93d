#include "learnware/reuse/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace hetra::learnware {
namespace {

// docs/methods/reuse.md lists the tables on which these were chosen.
// Two models are compared if they cover so many rows together, and this share of those that one of them
// covers.
constexpr Index kLeastCommonRows = 10;
constexpr double kLeastCommonShare = 0.25;
// No conflict is smaller than this share of the answers' deviation, or than this much probability.
constexpr double kLeastDeviations = 0.5;
constexpr double kLeastProbabilityGap = 0.15;
// Regressions contradict each other if one's values are so many times the other's. They also do if they are
// so many of their deviations apart, and that is no small share of their size. Real sites reached 2.1 times,
// and 2.1 deviations.
constexpr double kOtherScale = 8;
constexpr double kOtherLevel = 3;
constexpr double kLeastShareOfSize = 0.25;
// With three classes or more, a swap shows only if each model gives this share of the rows to others than its
// most frequent. Two sites may simply have different classes.
constexpr double kLeastVariety = 0.3;

double deviation_of(const Dense& values) {
  return std::sqrt((values.array() - values.mean()).square().mean());
}

Agreement::Pair compare_values(const Dense& first, const Dense& second, double own_deviation) {
  const double distance = (first - second).cwiseAbs().mean();
  const double deviation = std::max({deviation_of(first), deviation_of(second), own_deviation});
  const auto [smaller, larger] = std::minmax({first.cwiseAbs().mean(), second.cwiseAbs().mean()});
  const bool has_other_level = distance > kOtherLevel * deviation && distance > kLeastShareOfSize * smaller;
  return {distance,
          kLeastDeviations * deviation,
          false,
          larger > kOtherScale * smaller || has_other_level,
          {first.mean(), second.mean()}};
}

/// For each of the first model's classes, the second's that goes with it. The most frequent pairs come first.
std::vector<Index> paired_classes(const Dense& first, const Dense& second) {
  Dense together = product(first.transpose(), second);
  std::vector<Index> paired(together.rows());
  for (Index k = 0; k < together.rows(); ++k) {
    Index own = 0;
    Index other = 0;
    together.maxCoeff(&own, &other);
    paired[own] = other;
    together.row(own).setConstant(-1);
    together.col(other).setConstant(-1);
  }
  return paired;
}

Agreement::Pair compare_classes(const Dense& first, const Dense& second) {
  const auto distance_to = [&](const Dense& other) {
    return (first - other).cwiseAbs().rowwise().sum().mean() / 2;
  };
  const auto is_varied = [](const Dense& scores) {
    return scores.colwise().mean().maxCoeff() < 1 - kLeastVariety;
  };
  const double distance = distance_to(second);
  const bool is_swapped = (first.cols() == 2 || (is_varied(first) && is_varied(second))) &&
                          distance_to(second(Eigen::all, paired_classes(first, second))) < distance / 2;
  return {distance, kLeastProbabilityGap, is_swapped, is_swapped && distance > 0.5};
}

std::optional<Agreement::Pair> compare(const Testimony& first, const Testimony& second) {
  if (first.classes != second.classes) return std::nullopt;
  std::vector<Index> common;
  for (Index i = 0; i < std::ssize(first.covered); ++i) {
    if (first.covered[i] && second.covered[i]) common.push_back(i);
  }
  const auto fewer =
      std::min(std::ranges::count(first.covered, true), std::ranges::count(second.covered, true));
  if (std::ssize(common) < kLeastCommonRows ||
      static_cast<double>(common.size()) < kLeastCommonShare * static_cast<double>(fewer))
    return std::nullopt;
  const Dense own = first.scores(common, Eigen::all);
  const Dense other = second.scores(common, Eigen::all);
  return first.classes.empty()
             ? compare_values(own, other, std::max(first.own_deviation, second.own_deviation))
             : compare_classes(own, other);
}

}  // namespace

Agreement::Agreement(std::span<const Testimony> models, double factor)
    : models_(models),
      pairs_(models.size(), std::vector<std::optional<Pair>>(models.size())),
      factor_(factor),
      is_dismissed_(models.size()) {
  for (std::size_t l = 0; l < models.size(); ++l) {
    for (std::size_t k = 0; k < l; ++k) {
      pairs_[l][k] = pairs_[k][l] = compare(models[l], models[k]);
      if (auto& reversed = pairs_[k][l]) std::ranges::reverse(reversed->means);
    }
  }
  measure_usual_distance();
}

void Agreement::dismiss(Index model) {
  is_dismissed_[model] = true;
  measure_usual_distance();
}

const Agreement::Pair& Agreement::peer_pair(Index first, Index second) const {
  const std::optional<Pair>& found = pair(first, second);
  if (!found) throw std::logic_error("these two models were not compared");
  return *found;
}

void Agreement::measure_usual_distance() {
  std::vector<double> typical;
  for (Index l = 0; l < std::ssize(models_); ++l) {
    if (!is_dismissed_[l] && peers(l).size() >= 2) typical.push_back(peer_pair(l, typical_peer(l)).distance);
  }
  most_distance_ = typical.empty() ? HUGE_VAL : factor_ * median(typical);
}

bool Agreement::dissents(Index model) const {
  const auto others = peers(model);
  const auto conflicts = std::ranges::count_if(others, [&](Index other) {
    const Pair& found = peer_pair(model, other);
    // A swap is evidence of its own, so half the distance is enough.
    return found.is_contradiction ||
           found.distance > std::max(found.least_conflict, most_distance_ / (found.is_swapped ? 2 : 1));
  });
  return 2 * conflicts > std::ssize(others) + 1;
}

bool Agreement::contradict(Index first, Index second) const {
  return pair(first, second).value_or(Pair()).is_contradiction;
}

std::optional<Index> Agreement::opponent(Index model) const {
  auto others = peers(model);
  const std::size_t all = others.size() + 1;
  std::erase_if(others, [&](Index other) { return !contradict(model, other); });
  return 2 * others.size() >= all ? std::optional(others.back()) : std::nullopt;
}

Index Agreement::typical_peer(Index model) const {
  const auto others = peers(model);
  return others.at((others.size() - 1) / 2);
}

std::string Agreement::difference(Index first, Index second) const {
  const Pair& found = peer_pair(first, second);
  if (models_[first].classes.empty()) {
    return fmt::format("the mean answers are {:.4g} and {:.4g}, and differ by {:.3g} in a usual row",
                       found.means[0], found.means[1], found.distance);
  }
  return fmt::format("the probabilities differ by {:.2f} in a usual row{}", found.distance,
                     found.is_swapped ? ", as if the classes were swapped" : "");
}

std::vector<Index> Agreement::peers(Index model) const {
  std::vector<Index> found;
  for (Index other = 0; other < std::ssize(pairs_); ++other) {
    if (pair(model, other) && !is_dismissed_[other]) found.push_back(other);
  }
  std::ranges::stable_sort(found, {}, [&](Index other) { return peer_pair(model, other).distance; });
  return found;
}

}  // namespace hetra::learnware
