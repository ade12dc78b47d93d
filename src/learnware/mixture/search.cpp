// The default matcher: the user's points as a mixture of the shortlisted learnwares' portraits.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/linear_algebra.hpp"
#include "learnware/learnwares.hpp"
#include "learnware/mixture/coverage.hpp"
#include "learnware/mixture/portrait.hpp"
#include "learnware/mixture/shortlist.hpp"

namespace hetra::learnware {
namespace {

constexpr int kEmSteps = 200;
// Of an equal share among as many learnwares as the task mixes.
constexpr double kLeastRelativeWeight = 0.1;
// The table's distance is the one that this share of its rows are within.
constexpr double kMatchingShare = 0.4;
// A point is plainly foreign at this multiple of the largest distance that is a match.
constexpr double kForeign = 2;

/// docs/learnware.md has the rates of wrong verdicts at this limit. Few rows give a noisy distance.
double calibrated_limit(const Spec& need) {
  return 1.3 * (1 + 1.5 / std::sqrt(static_cast<double>(std::max(need.rows, need.points.rows()))));
}

/// Some learnwares fitted to the user's points.
struct Mixture {
  std::vector<Index> members;
  std::vector<double> weights;
  Matrix responsibilities;        ///< points x members
  std::vector<double> distances;  ///< for each point, from its most responsible member
};

class Fitting {
 public:
  Fitting(const Job& job, const Landscape& landscape, const Spec& need, std::span<const Index> candidates,
          double limit)
      : job_(job),
        landscape_(landscape),
        user_(landscape.place(need)),
        limit_(limit),
        evidence_(need.points.rows(), std::ssize(landscape.clouds)) {
    for (const Index member : candidates) {
      job.pulse();
      as_dense(evidence_).col(member) = Portrait(job.backend(), landscape, member).log_evidence(user_.points);
    }
  }

  /// Points that are plainly foreign are left out of the weights, or they would recommend whatever is
  /// nearest.
  [[nodiscard]] Mixture fit(std::vector<Index> members) const {
    Mixture mixture{std::move(members)};
    estimate(mixture, user_.shares);
    std::vector<double> masses = user_.shares;
    for (std::size_t u = 0; u < masses.size(); ++u)
      masses[u] *= static_cast<double>(is_covered(mixture.distances[u]));
    if (masses != user_.shares && as_vector(masses).sum() > 0) estimate(mixture, masses);
    return mixture;
  }

  [[nodiscard]] std::vector<Index> needed(const Mixture& mixture, std::optional<double> threshold) const {
    const double least = threshold.value_or(kLeastRelativeWeight / effective_count(mixture.weights));
    const double heaviest = as_vector(mixture.weights).maxCoeff();
    std::vector<Index> members;
    for (Index l = 0; l < std::ssize(mixture.members); ++l) {
      bool stays = mixture.weights[l] > least || mixture.weights[l] == heaviest;
      for (Index u = 0; !threshold && u < user_.points.rows(); ++u)
        stays = stays || (mixture.responsibilities(u, l) > 0.5 && is_covered(mixture.distances[u]));
      if (stays) members.push_back(mixture.members[l]);
    }
    return members;
  }

  void judge(const Mixture& mixture, Recommendation& found) const {
    std::vector<Index> order(mixture.distances.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return mixture.distances[a] < mixture.distances[b]; });
    double nearer = 0;
    for (const Index u : order) {
      if (nearer < kMatchingShare) found.distance = mixture.distances[u];
      nearer += user_.shares[u];
      if (is_covered(mixture.distances[u])) found.coverage = std::min(nearer, 1.0);
    }
    found.match = found.distance <= limit_;
    if (!found.match) found.coverage = 0;
  }

 private:
  [[nodiscard]] bool is_covered(double distance) const { return distance <= kForeign * limit_; }

  void estimate(Mixture& mixture, std::span<const double> masses) const {
    const Index count = std::ssize(mixture.members);
    Matrix likelihoods(user_.points.rows(), count);
    for (Index u = 0; u < likelihoods.rows(); ++u) {
      for (Index l = 0; l < count; ++l) likelihoods(u, l) = evidence_(u, mixture.members[l]);
      normalise_logarithms(likelihoods.row(u));
    }
    const auto table = as_dense(likelihoods);
    Eigen::VectorXd weights = Eigen::VectorXd::Ones(count);
    for (int step = 0; step < kEmSteps; ++step) {
      weights.array() *= (table.transpose() * as_vector(masses).cwiseQuotient(table * weights)).array();
      weights = (weights / weights.sum()).cwiseMax(1e-100);
    }
    mixture.weights.assign(weights.begin(), weights.end());

    std::vector<std::vector<Index>> routed(count);
    for (Index u = 0; u < likelihoods.rows(); ++u) {
      auto row = as_dense(likelihoods).row(u);
      row = row.cwiseProduct(weights.transpose()) / row.dot(weights);
      Index best = 0;
      row.maxCoeff(&best);
      routed[best].push_back(u);
    }
    mixture.responsibilities = std::move(likelihoods);
    mixture.distances.resize(masses.size());
    for (Index l = 0; l < count; ++l) {
      if (routed[l].empty()) continue;
      const auto distances = cell_distances(job_, landscape_, mixture.members[l], user_, routed[l]);
      for (std::size_t i = 0; i < distances.size(); ++i) mixture.distances[routed[l][i]] = distances[i];
    }
  }

  const Job& job_;
  const Landscape& landscape_;
  Cloud user_;
  double limit_;
  Matrix evidence_;  ///< logarithms, points x the landscape's members
};

std::string explain(const Recommendation& found, Index searched) {
  if (!found.match) {
    return fmt::format(
        "the rows are unlike any learnware's in the columns that they share: their distance is {:.3g}, and a "
        "match needs at most {:.3g}",
        found.distance, found.limit);
  }
  return fmt::format("{} of {} learnwares cover{} about {:.0f}% of the rows", found.matches.size(), searched,
                     found.matches.size() == 1 ? "s" : "", 100 * found.coverage);
}

Recommendation recommend(const Context& context, std::span<const Learnware> learnwares, const Spec& need,
                         const SearchOptions& options) {
  double values = 0;
  for (const Learnware& learnware : learnwares)
    values += size_product(learnware.spec.points.rows(), kernel_operations(learnware.spec.points.columns()));
  // Each shortlisted learnware is linked to each other.
  const Index compared = std::min(options.shortlist, std::ssize(learnwares));
  Job job(context, {WorkKind::Distances, values * size_product(need.points.rows()), values * sizeof(double),
                    size_product(compared, compared)});

  job.stage("shortlist");
  Recommendation found{.limit = options.tolerance * calibrated_limit(need),
                       .shortlist = shortlist(job, learnwares, need, options.shortlist)};
  const auto specs = specs_of(learnwares, found.shortlist);
  const Landscape landscape(specs, Frame(specs, need.columns, need.categories, Frame::Extent::Linked));
  std::vector<Index> members;
  for (Index l = 0; l < std::ssize(specs); ++l) {
    if (!learnwares[found.shortlist[l]].donor && landscape.shared_weight(l) > 0) members.push_back(l);
  }
  if (members.empty()) {
    found.reason = specs.empty() ? "no learnware takes any of these columns"
                                 : "the learnwares share no column with the table, other than constant ones";
    found.report = job.finish();
    return found;
  }

  job.stage("mixture weights");
  const Fitting fitting(job, landscape, need, members, found.limit);
  Mixture mixture;
  while (mixture.members != members) {
    mixture = fitting.fit(members);
    members = fitting.needed(mixture, options.threshold);
  }
  for (Index& member : members) member = found.shortlist[member];
  found.matches = ranked_matches(learnwares, members, mixture.weights, need);
  fitting.judge(mixture, found);
  found.reason = explain(
      found, std::count_if(learnwares.begin(), learnwares.end(), [](const auto& l) { return !l.donor; }));
  found.report = job.finish();
  return found;
}

}  // namespace

void SearchOptions::validate() const {
  require(!threshold || (*threshold >= 0 && *threshold <= 1), "the threshold must lie between 0 and 1");
  require(is_positive(tolerance), "the tolerance must be positive");
  require(shortlist >= 1, "the shortlist must have room for a learnware");
  require(!gamma || is_positive(*gamma), "gamma must be positive");
}

Recommendation search(const Context& context, std::span<const Learnware> learnwares, const Spec& need,
                      const SearchOptions& options) {
  options.validate();
  require_valid(learnwares);
  need.validate();
  if (need.columns.empty()) throw DataError("the specification has no column names");
  return with_fallback(context, [&] { return recommend(context, learnwares, need, options); });
}

}  // namespace hetra::learnware
