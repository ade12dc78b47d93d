// The default matcher: the user's data as a mixture of the shortlisted learnwares' densities.
//
// The user's specification has points u_i with shares m_i. Learnware l has the density p_l over the user's
// columns (imputed_density.hpp), in one metric for all (metric.hpp). The mixing weights w maximise
//   L(w) = sum_i m_i log sum_l w_l p_l(u_i)
// by EM:
//   r_il = w_l p_l(u_i) / sum_k w_k p_k(u_i),      w_l <- sum_i m_i r_il.
// Learnwares of negligible weight are then removed and the rest fitted again. Whether the mixture is a match
// is decided from distances (coverage.hpp) and single columns (far_columns.hpp), since the weights sum to one
// however badly all learnwares fit. A learnware takes part only if the table has enough of its inputs
// (filled_inputs.hpp).
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "learnware/mixture/coverage.hpp"
#include "learnware/mixture/far_columns.hpp"
#include "learnware/mixture/filled_inputs.hpp"
#include "learnware/mixture/imputed_density.hpp"
#include "learnware/mixture/shortlist.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {
namespace {

// A step costs one product of points by learnwares, so a fixed number is cheap, and keeps the weights a
// smooth function of the data.
constexpr int kEmSteps = 200;
// L is concave, so it is within log max_l (dL/dw_l) of its maximum. EM has converged if that bound is below
// this, at which a step moves no weight by more than 1% of itself.
constexpr double kLikelihoodGap = 0.01;
// A learnware is kept if its weight is above this / k, where k is the effective number of learnwares in the
// mixture. A fixed threshold would drop every one of a task that mixes many.
constexpr double kLeastRelativeWeight = 0.1;
// The table's distance is the quantile of its rows' distances at this share. It is below the median so that
// a table still matches if the market covers only half of it.
constexpr double kMatchingShare = 0.4;
// A point is an outlier at this multiple of the largest distance that is a match. One point's distance is
// noisier than the table's, so it gets more room.
constexpr double kOutlying = 2;
// The hull distance of embeddings that is as far as the calibrated limit.
constexpr double kFarthestHull = 1.2;
constexpr std::size_t kMostFindings = 3;

/// As hetra.embed names them: a kind, the encoder's checksum, '#' and a number.
bool is_embedding(const std::string& column) {
  const std::size_t dash = column.find('-');
  return (column.starts_with("text-") || column.starts_with("images-")) && column.find('#') == dash + 13;
}

/// Data of a learnware's own kind have a distance near 1, and the limit leaves a margin above that. Its
/// second term is the sampling error of few rows. docs/methods/search.md counts the wrong verdicts.
double calibrated_limit(const Spec& user_spec) {
  return 1.3 * (1 + 1.5 / std::sqrt(static_cast<double>(std::max(user_spec.rows, user_spec.points.rows()))));
}

/// The points that have each member as their most responsible one.
std::vector<std::vector<Index>> routed_points(const Matrix& responsibilities) {
  std::vector<std::vector<Index>> routed(responsibilities.columns());
  for (Index u = 0; u < responsibilities.rows(); ++u) {
    const auto row = responsibilities.row(u);
    routed[std::ranges::max_element(row) - row.begin()].push_back(u);
  }
  return routed;
}

/// Some learnwares fitted to the user's points.
struct Mixture {
  std::vector<Index> members;
  std::vector<double> weights;
  Matrix responsibilities;        ///< points x members
  std::vector<double> distances;  ///< for each point, from its most responsible member
  double gap = 0;                 ///< bounds what more steps could add to L
};

class Fitting {
 public:
  Fitting(const Job& job, const CommonMetric& metric, const Spec& user_spec,
          std::span<const Index> candidates, double limit)
      : job_(job),
        metric_(metric),
        user_(metric.transform(user_spec)),
        limit_(limit),
        log_likelihoods_(user_spec.points.rows(), std::ssize(metric.mixtures)) {
    for (const Index member : candidates) {
      job.pulse();
      as_dense(log_likelihoods_).col(member) =
          ImputedDensity(job.backend(), metric, member).log_likelihood(user_.points);
    }
  }

  /// Outlying points are left out of the weights, or they would recommend whatever is nearest.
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

  /// Raises each point's distance to the hull distance of all that go to its member.
  void add_hull_distances(Mixture& mixture, std::span<const Spec* const> specs, const Spec& user_spec) const {
    std::vector<Index> rows;
    for (const Index member : mixture.members) {
      if (metric_.alignment.members[member].shared < metric_.alignment.user_columns) return;
      rows.push_back(specs[member]->rows);
    }
    rows.push_back(user_spec.rows);
    for (const auto& points : routed_points(mixture.responsibilities)) {
      if (points.empty()) continue;
      const double distance = hull_distance(metric_, mixture.members, user_, points, rows) *
                              calibrated_limit(user_spec) / kFarthestHull;
      for (const Index u : points) mixture.distances[u] = std::max(mixture.distances[u], distance);
    }
  }

  void judge(std::span<const double> distances, Recommendation& found) const {
    std::vector<Index> order(distances.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](Index a, Index b) { return distances[a] < distances[b]; });
    double nearer = 0;
    for (const Index u : order) {
      if (nearer < kMatchingShare) found.distance = distances[u];
      nearer += user_.shares[u];
      if (is_covered(distances[u])) found.coverage = std::min(nearer, 1.0);
    }
    found.match = found.distance <= limit_;
  }

  /// Those of these members that would each be a match alone, the likeliest first.
  [[nodiscard]] std::vector<Index> matching_alone(std::vector<Index> members) const {
    const auto points = spaced_rows(user_.points.rows(), user_.points.rows());
    std::erase_if(members, [&](Index member) {
      Recommendation alone;
      judge(cell_distances(job_, metric_, member, user_, points), alone);
      return !alone.match;
    });
    const Eigen::RowVectorXd likelihoods = as_vector(user_.shares).transpose() * as_dense(log_likelihoods_);
    std::ranges::stable_sort(members, std::greater(), [&](Index member) { return likelihoods[member]; });
    return members;
  }

 private:
  [[nodiscard]] bool is_covered(double distance) const { return distance <= kOutlying * limit_; }

  void estimate(Mixture& mixture, std::span<const double> masses) const {
    const Index count = std::ssize(mixture.members);
    Matrix likelihoods(user_.points.rows(), count);
    for (Index u = 0; u < likelihoods.rows(); ++u) {
      for (Index l = 0; l < count; ++l) likelihoods(u, l) = log_likelihoods_(u, mixture.members[l]);
      normalise_logarithms(likelihoods.row(u));
    }
    const auto table = as_dense(likelihoods);
    Eigen::VectorXd weights = Eigen::VectorXd::Ones(count);
    // dL/dw_l = sum_i m_i p_l(u_i) / sum_k w_k p_k(u_i), and an EM step multiplies w_l by it.
    const auto gradient = [&]() -> Eigen::VectorXd {
      return table.transpose() * as_vector(masses).cwiseQuotient(table * weights);
    };
    for (int step = 0; step < kEmSteps; ++step) {
      weights.array() *= gradient().array();
      weights = (weights / weights.sum()).cwiseMax(1e-100);
    }
    mixture.gap = std::log(gradient().maxCoeff() / as_vector(masses).sum());
    mixture.weights.assign(weights.begin(), weights.end());

    for (Index u = 0; u < likelihoods.rows(); ++u) {
      auto row = as_dense(likelihoods).row(u);
      row = row.cwiseProduct(weights.transpose()) / row.dot(weights);
    }
    const auto routed = routed_points(likelihoods);
    mixture.responsibilities = std::move(likelihoods);
    mixture.distances.resize(masses.size());
    for (Index l = 0; l < count; ++l) {
      if (routed[l].empty()) continue;
      const auto distances = cell_distances(job_, metric_, mixture.members[l], user_, routed[l]);
      for (std::size_t i = 0; i < distances.size(); ++i) mixture.distances[routed[l][i]] = distances[i];
    }
  }

  const Job& job_;
  const CommonMetric& metric_;
  PointMixture user_;
  double limit_;
  Matrix log_likelihoods_;  ///< logarithms, points x the metric's members
};

Convergence convergence_of(const Mixture& mixture) {
  if (mixture.gap <= kLikelihoodGap) return {true, "EM reached the most likely weights"};
  return {false,
          fmt::format("EM stopped at its limit of {} steps, so the weights are approximate", kEmSteps)};
}

/// Takes away the members that lack too many inputs, unless all do. It then says why, of the one that shares
/// most.
std::string keep_answerable(std::span<const Learnware> learnwares, const Recommendation& found,
                            const CommonMetric& metric, const Spec& user_spec, std::vector<Index>& members) {
  const auto lack_of = [&](Index member) {
    return lack_of_inputs(learnwares[found.shortlist[member]], user_spec);
  };
  auto kept = members;
  std::erase_if(kept, [&](Index member) { return !lack_of(member).empty(); });
  if (kept.empty())
    return lack_of(std::ranges::max(members, {}, [&](Index member) { return metric.shared_weight(member); }));
  members = std::move(kept);
  return "";
}

/// Settles the verdict, which so far rests on the distance alone.
void conclude(const std::string& lack, std::span<const FarColumn> far, Index searched,
              Recommendation& found) {
  std::vector<std::string> findings;
  for (const FarColumn& column : far) {
    found.far_columns.push_back(column.name);
    if (findings.size() < kMostFindings) findings.push_back(column.finding);
  }
  if (!lack.empty()) {
    found.reason = "the table lacks too much of what each learnware takes: " + lack;
  } else if (!found.match) {
    found.reason = fmt::format(
        "the rows are unlike any learnware's in the columns that they share: their distance is {:.3g}, and a "
        "match needs at most {:.3g}{}{}",
        found.distance, found.limit, far.empty() ? "" : "; ", fmt::join(findings, "; "));
  } else if (!far.empty()) {
    found.reason = fmt::format("{} far from every learnware's: {}",
                               far.size() == 1 ? "a column is" : fmt::format("{} columns are", far.size()),
                               fmt::join(findings, "; "));
  } else {
    found.reason = fmt::format("{} of {} learnwares cover{} about {:.0f}% of the rows", found.matches.size(),
                               searched, found.matches.size() == 1 ? "s" : "", 100 * found.coverage);
    return;
  }
  found.match = false;
  found.coverage = 0;
}

Recommendation recommend(const Context& context, std::span<const Learnware> learnwares,
                         std::span<const Index> candidates, const Spec& user_spec,
                         const SearchOptions& options) {
  double values = 0;
  for (const Spec* spec : specs_of(learnwares, candidates))
    values += size_product(spec->points.rows(), kernel_operations(spec->points.columns()));
  // Each shortlisted learnware is matched with each other, for the imputations.
  const Index compared = std::min(options.shortlist, std::ssize(learnwares));
  Job job(context, {WorkKind::Distances, values * size_product(user_spec.points.rows()),
                    values * sizeof(double), size_product(compared, compared)});

  job.stage("shortlist");
  Recommendation found{.limit = options.tolerance * calibrated_limit(user_spec),
                       .shortlist = shortlist(job, learnwares, candidates, user_spec, options.shortlist)};
  const auto specs = specs_of(learnwares, found.shortlist);
  const CommonMetric metric(specs, ColumnAlignment(specs, user_spec.columns, user_spec.categories,
                                                   ColumnAlignment::Extent::Overlapping));
  std::vector<Index> members;
  for (Index l = 0; l < std::ssize(specs); ++l) {
    if (!learnwares[found.shortlist[l]].donor && metric.shared_weight(l) > 0) members.push_back(l);
  }
  if (members.empty()) {
    found.reason = specs.empty() ? "no learnware takes any of these columns"
                                 : "the learnwares share no column with the table, other than constant ones";
    found.report = job.finish();
    return found;
  }

  job.stage("mixture weights");
  const std::string lack = keep_answerable(learnwares, found, metric, user_spec, members);
  std::vector<Index> others = members;
  const Fitting fitting(job, metric, user_spec, members, found.limit);
  // Under noise a small weight may be chance. Reuse weighs the learnwares again, on the rows themselves.
  const auto threshold = user_spec.guarantee ? options.threshold.value_or(0) : options.threshold;
  Mixture mixture;
  while (mixture.members != members) {
    mixture = fitting.fit(members);
    members = fitting.needed(mixture, threshold);
  }
  job.stopped(convergence_of(mixture));

  std::erase_if(others, [&](Index member) { return std::ranges::count(members, member) > 0; });
  for (const Index member : fitting.matching_alone(others))
    found.alternatives.push_back(found.shortlist[member]);
  Matrix responsibilities(user_spec.points.rows(), std::ssize(specs));
  as_dense(responsibilities)(Eigen::all, members) = as_dense(mixture.responsibilities);
  for (Index& member : members) member = found.shortlist[member];
  found.matches = ranked_matches(learnwares, members, mixture.weights, user_spec);
  // An embedding's single columns mean nothing.
  const bool are_embeddings = std::ranges::all_of(user_spec.columns, is_embedding);
  if (are_embeddings) fitting.add_hull_distances(mixture, specs, user_spec);
  fitting.judge(mixture.distances, found);
  conclude(lack,
           are_embeddings ? std::vector<FarColumn>()
                          : far_columns(specs, user_spec, responsibilities, options.tolerance),
           std::ranges::count(learnwares, false, &Learnware::donor) + options.passed_over, found);
  found.report = job.finish();
  return found;
}

Recommendation search_with(const Context& context, std::span<const Learnware> learnwares, const Sieve* sieve,
                           const Spec& user_spec, const SearchOptions& options) {
  user_spec.validate();
  if (user_spec.columns.empty()) throw DataError("the specification has no column names");
  std::vector<Index> candidates(learnwares.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  if (sieve != nullptr) candidates = sieve->passing(user_spec, options, context.threads());
  return with_fallback(context,
                       [&] { return recommend(context, learnwares, candidates, user_spec, options); });
}

}  // namespace

void SearchOptions::validate() const {
  require(!threshold || (*threshold >= 0 && *threshold <= 1), "the threshold must lie between 0 and 1");
  require(is_positive(tolerance), "the tolerance must be positive");
  require(shortlist >= 1, "the shortlist must have room for a learnware");
  require(!gamma || is_positive(*gamma), "gamma must be positive");
}

Recommendation search(const Context& context, std::span<const Learnware> learnwares, const Spec& user_spec,
                      const SearchOptions& options) {
  options.validate();
  if (std::ssize(learnwares) > Sieve::kLeastLearnwares)
    return search(context, learnwares, Sieve(learnwares), user_spec, options);
  require_valid(learnwares);
  return search_with(context, learnwares, nullptr, user_spec, options);
}

Recommendation search(const Context& context, std::span<const Learnware> learnwares, const Sieve& sieve,
                      const Spec& user_spec, const SearchOptions& options) {
  options.validate();
  require(sieve.size() == std::ssize(learnwares), "the sieve was made of other learnwares");
  return search_with(context, learnwares, &sieve, user_spec, options);
}

}  // namespace hetra::learnware
