#include "learnware/mixture/coverage.hpp"

#include <algorithm>
#include <cmath>

#include "learnware/columns.hpp"
#include "numerics/kmeans.hpp"
#include "numerics/linear_algebra.hpp"
#include "numerics/quadratic_program.hpp"

namespace hetra::learnware {
namespace {

// A row at a larger distance is not covered. About one real row in a hundred is.
constexpr double kFarthestRow = 2;
// A column's spread is a mean over the whole table, so a few wild rows in a column that hardly varied for the
// developer would make every cell look far. One column counts for at most twice the usual deviation.
constexpr double kMostVarianceRatio = 4;
// Of a row's variance: the means of two large samples of one kind may still differ by this much.
constexpr double kHullSlack = 0.02;

/// The mean squared distance from a point to its nearest neighbour; 0 for a single point.
double spacing(backend::Backend& backend, const Matrix& points, std::span<const double> shares) {
  Matrix between = squared_distances(backend, points, points);
  double mean = 0;
  for (Index a = 0; a < points.rows(); ++a) {
    const auto row = between.row(a);
    row[a] = *std::max_element(row.begin(), row.end());
    mean += shares[a] * *std::min_element(row.begin(), row.end());
  }
  return mean;
}

}  // namespace

std::vector<bool> covers(backend::Backend& backend, const CommonMetric& metric, Index member,
                         const Matrix& rows) {
  const auto columns = metric.alignment.members[member].shared_columns();
  const PointMixture& mixture = metric.mixtures[member];
  const Matrix shared = select_columns(rows, columns);
  const Matrix distances = squared_distances(backend, shared, metric.shared_points(member));
  std::vector<bool> covered;
  for (Index i = 0; i < rows.rows(); ++i) {
    const auto row = distances.row(i);
    const Index nearest = std::min_element(row.begin(), row.end()) - row.begin();
    double usual = 0;
    for (Index k = 0; k < shared.columns(); ++k) {
      if (!std::isnan(shared(i, k)))
        usual +=
            std::max(1.0, mixture.breadth[nearest]) * mixture.variance[k] + metric.variance_floor[columns[k]];
    }
    covered.push_back(usual > 0 && row[nearest] <= kFarthestRow * usual);
  }
  return covered;
}

// A cell's rows are at most as far as its point, plus their spread about it. Two things raise that even if
// the rows are the learnware's own kind, and are allowed for. The user's points fall between its points. And
// the fewer they are, the wider their cells are, by about the cost of clustering its points as coarsely.
std::vector<double> cell_distances(const Job& job, const CommonMetric& metric, Index member,
                                   const PointMixture& user, std::span<const Index> points) {
  const auto columns = metric.alignment.members[member].shared_columns();
  const PointMixture& mixture = metric.mixtures[member];
  const Matrix own(metric.shared_points(member));
  double variance = 0;
  double variance_floor = 0;
  double spread = 0;
  for (Index k = 0; k < own.columns(); ++k) {
    variance += mixture.variance[k];
    variance_floor += metric.variance_floor[columns[k]];
    spread += std::min(user.variance[columns[k]],
                       kMostVarianceRatio * (mixture.variance[k] + metric.variance_floor[columns[k]]));
  }
  double usual =
      variance + variance_floor + std::min(variance, spacing(job.backend(), own, mixture.shares)) / 2;
  if (std::ssize(points) < own.rows() && spread > 0) {
    Random random = random_stream(0, 0);
    usual += kmeans(job, own, mixture.shares, std::ssize(points), 1, random).cost;
  }
  const Matrix gaps =
      squared_distances(job.backend(), select_columns(select_rows(user.points, points), columns), own);
  std::vector<double> distances;
  for (Index i = 0; i < gaps.rows(); ++i) {
    const double gap = std::max(0.0, *std::min_element(gaps.row(i).begin(), gaps.row(i).end()));
    distances.push_back((gap + user.breadth[points[i]] * spread) / std::max(usual, 1e-12));
  }
  return distances;
}

double hull_distance(const CommonMetric& metric, std::span<const Index> members, const PointMixture& user,
                     std::span<const Index> points, std::span<const Index> rows) {
  Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(user.points.columns());
  double share = 0;
  for (const Index u : points) {
    mean += user.shares[u] * as_dense(user.points).row(u);
    share += user.shares[u];
  }
  Matrix hull(0, user.points.columns());
  std::vector<double> variances;  // of a row about each point
  std::vector<double> supports;
  for (std::size_t l = 0; l < members.size(); ++l) {
    const PointMixture& mixture = metric.mixtures[members[l]];
    for (Index b = 0; b < mixture.points.rows(); ++b) {
      hull.append_row(mixture.points.row(b).first(hull.columns()));
      variances.push_back(mixture.breadth[b] * as_vector(mixture.variance).head(hull.columns()).sum());
      supports.push_back(std::max(1.0, mixture.shares[b] * static_cast<double>(rows[l])));
    }
  }
  const Dense offsets = as_dense(hull).rowwise() - mean / share;
  const auto weights = minimise_on_simplex(to_matrix(product(offsets, offsets.transpose())),
                                           std::vector<double>(hull.rows()), 0);
  double usual = as_vector(user.variance).sum() / std::max(1.0, share * static_cast<double>(rows.back()));
  for (std::size_t b = 0; b < weights.size(); ++b)
    usual += weights[b] * variances[b] * (weights[b] / supports[b] + kHullSlack);
  return (as_vector(weights).transpose() * offsets).squaredNorm() / std::max(usual, 1e-12);
}

}  // namespace hetra::learnware
