#include "learnware/mixture/links.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "core/linear_algebra.hpp"
#include "learnware/columns.hpp"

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
struct Links {
  Matrix probabilities;            ///< over the donor's points
  std::vector<double> log_totals;  ///< for each own point
};

Links link(backend::Backend& backend, const Landscape& landscape, Index member, Index donor) {
  const auto& own_columns = landscape.frame.members[member].known;
  const auto& donor_columns = landscape.frame.members[donor].known;
  std::vector<Index> in_own;
  std::vector<Index> in_donor;
  for (Index k = 0; k < std::ssize(own_columns); ++k) {
    const auto found = std::lower_bound(donor_columns.begin(), donor_columns.end(), own_columns[k]);
    if (found == donor_columns.end() || *found != own_columns[k]) continue;
    in_own.push_back(k);
    in_donor.push_back(found - donor_columns.begin());
  }
  const Matrix own = select_columns(landscape.clouds[member].points, in_own);
  const Cloud& other = landscape.clouds[donor];
  Links links{squared_distances(backend, own, select_columns(other.points, in_donor))};
  const Eigen::ArrayXd log_shares = as_vector(other.shares).array().log();
  for (Index a = 0; a < own.rows(); ++a) {
    auto row = as_dense(links.probabilities).row(a).array();
    row = log_shares.transpose() - row;
    double log_total = normalise_logarithms(links.probabilities.row(a));
    for (Index k = 0; k < own.columns(); ++k)
      log_total += landscape.surprise(own(a, k), own_columns[in_own[k]]);
    links.log_totals.push_back(log_total);
  }
  return links;
}

/// The user's columns that a member lacks, grouped by the members that know them.
std::map<std::vector<Index>, std::vector<Index>> gaps_by_donors(const Frame& frame, Index member) {
  std::vector<std::vector<Index>> takers(frame.held);
  for (Index l = 0; l < std::ssize(frame.members); ++l) {
    for (const Index j : frame.members[l].shared_columns()) takers[j].push_back(l);
  }
  std::map<std::vector<Index>, std::vector<Index>> gaps;
  for (Index j = 0; j < frame.held; ++j) {
    if (!std::binary_search(takers[j].begin(), takers[j].end(), member)) gaps[takers[j]].push_back(j);
  }
  return gaps;
}

/// The copies of a point take evenly spaced quantiles of its links. A copy has the same quantile in every
/// gap, and so tends to have one donor for all of them.
void fill_gap(const Landscape& landscape, const std::map<Index, Links>& links, std::span<const Index> donors,
              std::span<const Index> columns, Matrix& copies) {
  std::vector<std::vector<Index>> sources;
  for (const Index donor : donors) {
    const auto& known = landscape.frame.members[donor].known;
    auto& places = sources.emplace_back();
    for (const Index j : columns)
      places.push_back(std::lower_bound(known.begin(), known.end(), j) - known.begin());
  }

  std::vector<double> linked(donors.size());
  for (Index a = 0; a < copies.rows() / kCopies; ++a) {
    for (std::size_t d = 0; d < donors.size(); ++d) linked[d] = links.at(donors[d]).log_totals[a];
    normalise_logarithms(linked);
    const double offset = std::fmod(0.5 + static_cast<double>(a) * std::numbers::phi, 1.0);
    for (Index copy = 0; copy < kCopies; ++copy) {
      double position = (static_cast<double>(copy) + offset) / kCopies;
      const Index d = locate(linked, position);
      const Cloud& donor = landscape.clouds[donors[d]];
      const Index b = locate(links.at(donors[d]).probabilities.row(a), position);
      for (std::size_t k = 0; k < columns.size(); ++k)
        copies(a * kCopies + copy, columns[k]) = donor.points(b, sources[d][k]);
    }
  }
}

}  // namespace

Matrix linked_copies(backend::Backend& backend, const Landscape& landscape, Index member) {
  const Matrix& points = landscape.clouds[member].points;
  const auto shared = landscape.frame.members[member].shared_columns();
  Matrix copies(points.rows() * kCopies, landscape.frame.held);
  for (Index i = 0; i < copies.rows(); ++i) {
    for (Index k = 0; k < std::ssize(shared); ++k) copies(i, shared[k]) = points(i / kCopies, k);
  }
  std::map<Index, Links> links;
  for (const auto& [donors, columns] : gaps_by_donors(landscape.frame, member)) {
    for (const Index donor : donors) {
      if (!links.contains(donor)) links.emplace(donor, link(backend, landscape, member, donor));
    }
    fill_gap(landscape, links, donors, columns, copies);
  }
  return copies;
}

}  // namespace hetra::learnware
