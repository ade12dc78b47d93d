#include "learnware/mixture/hot_deck.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "learnware/columns.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {
namespace {

/// The entry in whose part of the total `position`, in [0, 1), falls. It becomes the position within that
/// part.
Index locate(std::span<const double> masses, double& position) {
  double rest = position * std::accumulate(masses.begin(), masses.end(), 0.0);
  Index last = std::ssize(masses) - 1;
  while (last > 0 && masses[last] == 0) --last;
  Index at = 0;
  for (; at < last && rest >= masses[at]; ++at) rest -= masses[at];
  position = masses[at] > 0 ? std::min(rest / masses[at], 1.0) : 0;
  return at;
}

/// From the points of one learnware to those of a donor, on the columns that both know: the donor's share
/// times the likelihood ratio of its point against the whole market. With no such column the ratio is 1.
struct MatchProbabilities {
  Matrix probabilities;            ///< over the donor's points
  std::vector<double> log_totals;  ///< for each own point
};

MatchProbabilities match_points(backend::Backend& backend, const CommonMetric& metric, Index member,
                                Index donor) {
  const auto& own_columns = metric.alignment.members[member].known;
  const auto& donor_columns = metric.alignment.members[donor].known;
  std::vector<Index> in_own;
  std::vector<Index> in_donor;
  for (Index k = 0; k < std::ssize(own_columns); ++k) {
    const auto found = std::lower_bound(donor_columns.begin(), donor_columns.end(), own_columns[k]);
    if (found == donor_columns.end() || *found != own_columns[k]) continue;
    in_own.push_back(k);
    in_donor.push_back(found - donor_columns.begin());
  }
  const Matrix own = select_columns(metric.mixtures[member].points, in_own);
  const PointMixture& other = metric.mixtures[donor];
  MatchProbabilities matches{squared_distances(backend, own, select_columns(other.points, in_donor))};
  const Eigen::ArrayXd log_shares = as_vector(other.shares).array().log();
  for (Index a = 0; a < own.rows(); ++a) {
    auto row = as_dense(matches.probabilities).row(a).array();
    row = log_shares.transpose() - row;
    double log_total = normalise_logarithms(matches.probabilities.row(a));
    for (Index k = 0; k < own.columns(); ++k)
      log_total += metric.minus_log_background(own(a, k), own_columns[in_own[k]]);
    matches.log_totals.push_back(log_total);
  }
  return matches;
}

/// The user's columns that a member lacks, grouped by the members that know them.
std::map<std::vector<Index>, std::vector<Index>> gaps_by_donors(const ColumnAlignment& alignment,
                                                                Index member) {
  std::vector<std::vector<Index>> takers(alignment.user_columns);
  for (Index l = 0; l < std::ssize(alignment.members); ++l) {
    for (const Index j : alignment.members[l].shared_columns()) takers[j].push_back(l);
  }
  std::map<std::vector<Index>, std::vector<Index>> gaps;
  for (Index j = 0; j < alignment.user_columns; ++j) {
    if (!std::binary_search(takers[j].begin(), takers[j].end(), member)) gaps[takers[j]].push_back(j);
  }
  return gaps;
}

/// Systematic sampling: a point's imputations take evenly spaced quantiles of its matches. One imputation has
/// the same quantile in every gap, and so tends to have one donor for all of them.
void fill_gap(const CommonMetric& metric, const std::map<Index, MatchProbabilities>& matches,
              std::span<const Index> donors, std::span<const Index> columns, Index draws,
              Matrix& imputations) {
  std::vector<std::vector<Index>> sources;
  for (const Index donor : donors) {
    const auto& known = metric.alignment.members[donor].known;
    auto& places = sources.emplace_back();
    for (const Index j : columns)
      places.push_back(std::lower_bound(known.begin(), known.end(), j) - known.begin());
  }

  std::vector<double> of_donors(donors.size());
  for (Index a = 0; a < imputations.rows() / draws; ++a) {
    for (std::size_t d = 0; d < donors.size(); ++d) of_donors[d] = matches.at(donors[d]).log_totals[a];
    normalise_logarithms(of_donors);
    // Multiples of the golden ratio spread the points' offsets evenly, without a seed.
    const double offset = std::fmod(0.5 + static_cast<double>(a) * std::numbers::phi, 1.0);
    for (Index draw = 0; draw < draws; ++draw) {
      double position = (static_cast<double>(draw) + offset) / static_cast<double>(draws);
      const Index d = locate(of_donors, position);
      const PointMixture& donor = metric.mixtures[donors[d]];
      const Index b = locate(matches.at(donors[d]).probabilities.row(a), position);
      for (std::size_t k = 0; k < columns.size(); ++k)
        imputations(a * draws + draw, columns[k]) = donor.points(b, sources[d][k]);
    }
  }
}

}  // namespace

Matrix hot_deck_imputations(backend::Backend& backend, const CommonMetric& metric, Index member,
                            Index draws) {
  const Matrix& points = metric.mixtures[member].points;
  const auto shared = metric.alignment.members[member].shared_columns();
  Matrix imputations(points.rows() * draws, metric.alignment.user_columns);
  for (Index i = 0; i < imputations.rows(); ++i) {
    for (Index k = 0; k < std::ssize(shared); ++k) imputations(i, shared[k]) = points(i / draws, k);
  }
  std::map<Index, MatchProbabilities> matches;
  for (const auto& [donors, columns] : gaps_by_donors(metric.alignment, member)) {
    for (const Index donor : donors) {
      if (!matches.contains(donor)) matches.emplace(donor, match_points(backend, metric, member, donor));
    }
    fill_gap(metric, matches, donors, columns, draws, imputations);
  }
  return imputations;
}

}  // namespace hetra::learnware
