#include "learnware/mixture/far_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "learnware/learnwares.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/names.hpp"

namespace hetra::learnware {
namespace {

// docs/methods/search.md counts the wrong verdicts, on real sites and on tables that were made wrong.
// Values are of another size if they are so many times as large or as small, as square feet are of square
// metres. Where no recommended learnware takes the column, it needs the second factor.
constexpr double kFarFactor = 3;
constexpr double kFarFactorOfUnused = 5;
// A quantile of the points is noisy, and only rules out that a few wild rows are the cause.
constexpr double kQuantileFactor = 2;
// A size that rests on a smaller share of the rows needs a factor that is larger in proportion.
constexpr double kLeastSizeShare = 0.04;
// Her rows are a part of a learnware's, such as one class, if a fifth of her columns have under this share of
// its deviation. A size comes mostly from the largest rows, so a part's may well be far smaller.
constexpr double kNarrowPart = 0.25;
// They are shifted if the mean is so many pooled deviations from every learnware's,
constexpr double kFarDeviations = 0.95;
// and if her mean plus her deviation is so many of their deviations out, for most of them. A part of their
// own rows, such as the elderly, does not reach that far.
constexpr double kFarReach = 2.25;
// Of the rows, in levels that no learnware has, beyond what is usual among the learnwares.
constexpr double kMostNewLevels = 1.0 / 3;

/// Of one column, over a specification's points with some shares.
struct Profile {
  Profile(const Spec& spec, Index column, std::span<const double> shares) {
    const auto values = as_dense(spec.points).col(column);
    const Eigen::VectorXd weights = as_vector(shares) / as_vector(shares).sum();
    mean = weights.dot(values);
    deviation = spec.spread.empty() ? spec.deviation[column]
                                    : std::sqrt(weights.dot((values.array() - mean).square().matrix()) +
                                                spec.spread[column] * spec.spread[column]);
    const double magnitude = weights.dot(values.cwiseAbs());
    size_if_not_zero = (mean * mean + deviation * deviation) / magnitude;
    share_not_zero = magnitude / size_if_not_zero;
    std::vector<std::pair<double, double>> sizes;
    sizes.reserve(values.size());
    for (Index b = 0; b < values.size(); ++b) sizes.emplace_back(std::abs(values[b]), weights[b]);
    std::ranges::sort(sizes);
    double below = 0;
    for (const auto& [size, share] : sizes) {
      if (below < 0.85) large_size = size;
      below += share;
    }
  }

  [[nodiscard]] bool varies() const { return deviation > 1e-9 * std::abs(mean); }
  [[nodiscard]] bool is_indicator() const {
    return mean > -0.01 && mean < 1.01 && std::abs(deviation * deviation - mean * (1 - mean)) < 0.04;
  }

  double mean = 0;
  double deviation = 0;
  double size_if_not_zero = 0;  ///< E x^2 / E |x|, which does not depend on how often x is zero
  double share_not_zero = 0;
  double large_size = 0;  ///< a high quantile of |x|, which does not depend on a few wild rows
};

bool has_other_size(const Profile& mine, const Profile& theirs, double factor, bool may_be_smaller) {
  factor *= std::max(1.0, kLeastSizeShare / std::min(mine.share_not_zero, theirs.share_not_zero));
  const double first = mine.size_if_not_zero / theirs.size_if_not_zero;
  const double second = mine.large_size / theirs.large_size;
  return (first > factor && second > kQuantileFactor) ||
         (!may_be_smaller && first < 1 / factor && second < 1 / kQuantileFactor);
}

/// Where sites differ, as in latitude, a new one may differ from all of them. It must then lie outside their
/// means by more than those vary.
bool is_among(const Profile& mine, std::span<const Profile> theirs) {
  Eigen::ArrayXd means(theirs.size());
  std::ranges::transform(theirs, means.begin(), &Profile::mean);
  const double margin = std::sqrt((means - means.mean()).square().mean());
  return mine.mean > means.minCoeff() - margin && mine.mean < means.maxCoeff() + margin;
}

bool is_shifted(const Profile& mine, std::span<const Profile> theirs, double tolerance) {
  const auto is_apart = [&](const Profile& each) {
    return std::abs(mine.mean - each.mean) >
               tolerance * kFarDeviations * std::hypot(mine.deviation, each.deviation) / std::sqrt(2.0) &&
           !(mine.is_indicator() && each.is_indicator());
  };
  const auto is_beyond = [&](const Profile& each) {
    return std::abs(mine.mean - each.mean) + mine.deviation > kFarReach * each.deviation;
  };
  return !is_among(mine, theirs) && std::ranges::all_of(theirs, is_apart) &&
         2 * std::ranges::count_if(theirs, is_beyond) > std::ssize(theirs);
}

/// The specifications that have one of the user's columns.
struct Takers {
  std::vector<const Spec*> specs;
  std::vector<Index> places;  ///< of the column, or of the category, in each
  /// For each of her points, its share times the probability that one of these answers for it.
  std::vector<double> shares;
  bool is_used = false;
};

std::string judge_numbers(const Spec& user_spec, Index column, const Takers& takers, double tolerance,
                          bool is_part) {
  std::vector<Profile> theirs;
  theirs.reserve(takers.specs.size());
  for (std::size_t k = 0; k < takers.specs.size(); ++k)
    theirs.emplace_back(*takers.specs[k], takers.places[k], row_shares(*takers.specs[k]));
  // A model cannot depend on a column that was constant.
  if (std::ranges::none_of(theirs, &Profile::varies)) return "";
  const Profile mine(user_spec, column, takers.shares);
  const auto differs_in_size = [&](const Profile& each) {
    return has_other_size(mine, each, tolerance * (takers.is_used ? kFarFactor : kFarFactorOfUnused),
                          is_part);
  };
  if (!std::ranges::all_of(theirs, differs_in_size) &&
      !(takers.is_used && is_shifted(mine, theirs, tolerance)))
    return "";
  const Profile nearest =
      std::ranges::min(theirs, {}, [&](const Profile& each) { return std::abs(each.mean - mine.mean); });
  return fmt::format("has the mean {:.4g} and the deviation {:.3g}, against {:.4g} and {:.3g}", mine.mean,
                     mine.deviation, nearest.mean, nearest.deviation);
}

/// Judged by the columns that are not far, which must be most.
bool is_narrow_part(const Spec& user_spec, std::span<const Takers> of_columns,
                    std::span<const std::string> findings) {
  const auto category = match_categories(user_spec.columns, user_spec.categories);
  std::vector<double> ratios;
  for (Index j = 0; j < std::ssize(of_columns); ++j) {
    const Takers& takers = of_columns[j];
    if (!takers.is_used || category[j] >= 0 || !findings[j].empty()) continue;
    std::vector<double> deviations;
    deviations.reserve(takers.specs.size());
    for (std::size_t k = 0; k < takers.specs.size(); ++k)
      deviations.push_back(takers.specs[k]->deviation[takers.places[k]]);
    if (const double usual = median(deviations); usual > 0)
      ratios.push_back(Profile(user_spec, j, takers.shares).deviation / usual);
  }
  const auto far = std::ssize(findings) - std::ranges::count(findings, "");
  const auto narrow = std::ranges::count_if(ratios, [](double ratio) { return ratio < kNarrowPart; });
  return std::ssize(ratios) > 3 * far && narrow >= 3 && 5 * narrow >= std::ssize(ratios);
}

/// The share of the rows in each of a category's levels.
std::map<std::string, double> level_shares(const Spec& spec, Index category, std::span<const double> shares) {
  const auto categories = match_categories(spec.columns, spec.categories);
  std::map<std::string, double> found;
  for (Index j = 0; j < std::ssize(categories); ++j) {
    if (categories[j] == category)
      found[folded(spec.columns[j])] =
          as_vector(shares).dot(as_dense(spec.points).col(j)) / as_vector(shares).sum();
  }
  return found;
}

std::string judge_levels(const Spec& user_spec, Index category, const Takers& takers, double tolerance) {
  std::vector<std::map<std::string, double>> theirs;
  std::map<std::string, Index> counts;
  for (std::size_t k = 0; k < takers.specs.size(); ++k) {
    theirs.push_back(level_shares(*takers.specs[k], takers.places[k], row_shares(*takers.specs[k])));
    for (const auto& entry : theirs.back()) ++counts[entry.first];
  }
  const auto share_in_levels = [&](const std::map<std::string, double>& shares, Index least_takers) {
    double total = 0;
    for (const auto& [level, share] : shares) total += counts[level] >= least_takers ? share : 0;
    return total;
  };
  // Each learnware has rare levels without a column. Among several, it may also have levels of its own.
  std::vector<double> usual;
  usual.reserve(theirs.size());
  for (const auto& each : theirs) usual.push_back(1 - share_in_levels(each, theirs.size() < 3 ? 1 : 2));
  const auto mine = level_shares(user_spec, category, takers.shares);
  const bool is_partial =
      match_columns({&user_spec.categories[category], 1}, user_spec.partial_categories)[0] >= 0;
  const double unknown = (is_partial ? share_in_levels(mine, 0) : 1) - share_in_levels(mine, 1);
  if (!takers.is_used || unknown <= tolerance * kMostNewLevels + median(usual)) return "";
  return fmt::format("has levels that none of them knows in {:.0f}% of the rows",
                     100 * std::min(unknown, 1.0));
}

/// For each of the user's columns, or each of her categories.
std::vector<Takers> takers_of(std::vector<std::string> Spec::*names, std::span<const Spec* const> specs,
                              const Spec& user_spec, const Matrix& responsibilities) {
  const auto shares = row_shares(user_spec);
  std::vector<Takers> all((user_spec.*names).size(), {.shares = std::vector<double>(shares.size())});
  for (Index l = 0; l < std::ssize(specs); ++l) {
    const auto places = match_columns(user_spec.*names, specs[l]->*names);
    for (std::size_t j = 0; j < places.size(); ++j) {
      if (places[j] < 0) continue;
      all[j].specs.push_back(specs[l]);
      all[j].places.push_back(places[j]);
      for (Index u = 0; u < std::ssize(shares); ++u) all[j].shares[u] += shares[u] * responsibilities(u, l);
    }
  }
  // A fifth of the table has enough points to judge by. For less, the column is judged on the whole table, if
  // most learnwares take it: the search may have avoided them for its sake.
  for (Takers& takers : all) {
    takers.is_used = as_vector(takers.shares).sum() >= 0.2;
    if (takers.is_used) continue;
    takers.shares = shares;
    if (takers.specs.size() < std::max<std::size_t>(3, specs.size() / 2)) takers.specs.clear();
  }
  return all;
}

}  // namespace

std::vector<FarColumn> far_columns(std::span<const Spec* const> specs, const Spec& user_spec,
                                   const Matrix& responsibilities, double tolerance) {
  tolerance = std::max(tolerance, 1.0);
  std::vector<FarColumn> found;
  const auto add = [&](const std::string& name, const std::string& finding) {
    if (!finding.empty()) found.push_back({name, fmt::format("'{}' {}", name, finding)});
  };
  const auto category = match_categories(user_spec.columns, user_spec.categories);
  const auto of_columns = takers_of(&Spec::columns, specs, user_spec, responsibilities);
  std::vector<std::string> findings(of_columns.size());
  for (Index j = 0; j < std::ssize(of_columns); ++j) {
    if (category[j] < 0) findings[j] = judge_numbers(user_spec, j, of_columns[j], tolerance, false);
  }
  const bool is_part = std::ranges::count(findings, "") < std::ssize(findings) &&
                       is_narrow_part(user_spec, of_columns, findings);
  for (Index j = 0; j < std::ssize(of_columns); ++j) {
    if (!findings[j].empty())
      add(user_spec.columns[j], judge_numbers(user_spec, j, of_columns[j], tolerance, is_part));
  }
  const auto of_categories = takers_of(&Spec::categories, specs, user_spec, responsibilities);
  for (Index c = 0; c < std::ssize(of_categories); ++c) {
    if (!of_categories[c].specs.empty())
      add(user_spec.categories[c], judge_levels(user_spec, c, of_categories[c], tolerance));
  }
  return found;
}

}  // namespace hetra::learnware
