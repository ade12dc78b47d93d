#include "diffs/methods.hpp"

#include <limits>
#include <numeric>
#include <utility>

#include "support/random.hpp"

namespace hetra::experiments {
namespace {

using Eigen::VectorXd;

constexpr int kStarts = 5;
// Values of k in a row that may fail to lower the BIC before the search ends.
constexpr Index kPatience = 5;

Dense seed_centres(const Dense& points, Index clusters, Random& random) {
  Dense centres(clusters, points.cols());
  VectorXd chances = VectorXd::Constant(points.rows(), 1e100);
  for (Index c = 0; c < clusters; ++c) {
    centres.row(c) = points.row(Categorical(std::span(chances.data(), chances.size()))(random));
    chances = chances.cwiseMin((points.rowwise() - centres.row(c)).rowwise().squaredNorm()).cwiseMax(1e-300);
  }
  return centres;
}

/// Lloyd's algorithm. Returns the cost.
double settle(const Dense& points, Dense centres, std::vector<Index>& labels) {
  double cost = std::numeric_limits<double>::infinity();
  while (true) {
    const Dense distances =
        (-2 * points * centres.transpose()).rowwise() + centres.rowwise().squaredNorm().transpose();
    const double previous = std::exchange(cost, 0);
    VectorXd sizes = VectorXd::Zero(centres.rows());
    for (Index i = 0; i < points.rows(); ++i) {
      cost += distances.row(i).minCoeff(&labels[i]) + points.row(i).squaredNorm();
      centres.row(labels[i]) += (points.row(i) - centres.row(labels[i])) / ++sizes[labels[i]];
    }
    if (cost >= (1 - 1e-4) * previous || cost <= 0) return cost;
  }
}

Solution kmeans_by_bic(const Problem& problem) {
  const Dense estimates = problem.estimates();
  Solution best = pooled_kmeans(problem, estimates, 1);
  double least = problem.bic(best);
  const Index most = problem.most_subgroups > 0 ? problem.most_subgroups : estimates.rows();
  for (Index k = 2; k <= std::min(most, best.coefficients.rows() + kPatience); ++k) {
    Solution next = pooled_kmeans(problem, estimates, k);
    const double bic = problem.bic(next);
    if (bic >= least) continue;
    least = bic;
    best = std::move(next);
  }
  return best;
}

Solution told_the_count(const Problem& problem) {
  return pooled_kmeans(problem, problem.estimates(), problem.true_subgroups);
}

Solution plain_gls(const Problem& problem) {
  Solution solution{problem.estimates(), std::vector<Index>(problem.training.domains())};
  std::iota(solution.labels.begin(), solution.labels.end(), 0);
  return solution;
}

Solution pairwise(const Problem& problem, const diffs::PairwiseOptions& options) {
  return solution_of(fit_pairwise(problem.context, problem.training, problem.variances, options));
}

/// Unlike the others, it is not told the variances.
Solution mixture(const Problem& problem) {
  return solution_of(fit_mixture(problem.context, problem.training,
                                 {.covariance = diffs::Covariance::Isotropic, .seed = problem.seed}));
}

}  // namespace

Solution pooled_kmeans(const Problem& problem, const Dense& estimates, Index clusters) {
  const Dense points = estimates.rightCols(problem.varying());
  Random random(problem.seed);
  std::vector<Index> best;
  double least = std::numeric_limits<double>::infinity();
  for (int start = 0; start < kStarts; ++start) {
    std::vector<Index> labels(points.rows());
    const double cost = settle(points, seed_centres(points, clusters, random), labels);
    if (cost < least) best = std::move(labels);
    least = std::min(least, cost);
  }
  return solution_of(
      fit_given_partition(problem.context, problem.training, {.variances = problem.variances}, best));
}

std::vector<Method> methods() {
  return {
      {"pairwise", [](const Problem& problem) { return pairwise(problem, {problem.significance}); }, 10'000},
      {"pairwise-bonferroni",
       [](const Problem& problem) {
         return pairwise(problem, {.correction = diffs::Correction::Bonferroni});
       },
       10'000},
      {"unstandardized",
       [](const Problem& problem) {
         return pairwise(problem, {problem.significance, {}, false});
       },
       1000},
      {"mixture", mixture, 1'000'000, true},
      {"kmeans-bic", kmeans_by_bic, 10'000},
      {"s-means", told_the_count},
      {"cd-fusion", cd_fusion, 1000, true},
      {"metag", metag, 300, true},
      {"gls", plain_gls, 300}};
}

}  // namespace hetra::experiments
