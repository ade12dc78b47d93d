#include "learnware/spec/reduced_set.hpp"

#include <algorithm>
#include <numeric>

#include "core/linear_algebra.hpp"
#include "core/operations.hpp"
#include "core/quadratic_program.hpp"
#include "core/quasi_newton.hpp"

namespace hetra::learnware {
namespace {

// A gradient this small leaves far less to gain than the sampling error of any table's embedding.
constexpr double kTolerance = 1e-8;

/// An outlier is pulled in far enough for its square to be finite, and stays out of the kernel's reach.
std::vector<float> in_bandwidths(const Matrix& rows, double gamma) {
  std::vector<float> values(rows.rows() * rows.columns());
  std::transform(rows.data(), rows.data() + values.size(), values.begin(),
                 [factor = std::sqrt(gamma)](double value) {
                   return static_cast<float>(std::clamp(value * factor, -1e6, 1e6));
                 });
  return values;
}

}  // namespace

std::vector<double> MmdObjective::best_weights(const Matrix& kernel, std::vector<double> closeness) const {
  const bool on_simplex = constraint_ == Weights::Simplex;
  // The rows' embedding has squared norm at most k(x, x) = 1.
  auto weights =
      on_simplex ? minimise_on_simplex(kernel, closeness, 1) : minimise_nonnegative(kernel, closeness);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto size = static_cast<double>(weights.size());
  const double floor = std::min(least_share_, 1 / size) * total;
  if (*std::min_element(weights.begin(), weights.end()) >= floor) return weights;

  // With w = floor + rest * v it is the same problem in v, for a target whose norm is at most 2 / rest.
  const double rest = on_simplex ? std::max(1 - size * floor, 1e-3) : 1;
  for (Index j = 0; j < kernel.rows(); ++j)
    closeness[j] = (closeness[j] - floor * as_vector(kernel.row(j)).sum()) / rest;
  weights = on_simplex ? minimise_on_simplex(kernel, closeness, 4 / (rest * rest))
                       : minimise_nonnegative(kernel, closeness);
  for (double& weight : weights) weight = floor + (on_simplex ? 1 - size * floor : 1) * weight;
  return weights;
}

void MmdObjective::use_single_precision(const Matrix& rows) {
  single_rows_.emplace(job_.backend(), in_bandwidths(rows, gamma_));
}

void MmdObjective::sum_over_rows(const Matrix& points, std::span<double> sums, Matrix& moments) const {
  backend::Backend& backend = job_.backend();
  const Output<> sums_out(backend, sums);
  const Output<> moments_out(backend, moments);
  const backend::Moments out{sums_out.data(), moments_out.data()};
  if (single_rows_) {
    backend.kernel_moments(single_rows_->rows(rows_.width),
                           backend::Buffer(backend, in_bandwidths(points, gamma_)).rows(rows_.width), 1, out);
  } else {
    backend.kernel_moments(rows_, Input<>(backend, points).rows(), gamma_, out);
  }
  sums_out.fetch();
  moments_out.fetch();
  if (single_rows_) as_dense(moments) /= std::sqrt(gamma_);
}

ReducedSet MmdObjective::at(Matrix points) const {
  backend::Backend& backend = job_.backend();
  const Index size = points.rows();
  const auto count = static_cast<double>(rows_.count);
  std::vector<double> closeness(size);
  Matrix moments(size, points.columns());
  sum_over_rows(points, closeness, moments);
  for (double& sum : closeness) sum /= count;

  Matrix kernel = kernel_matrix(backend, points, points, gamma_);
  ReducedSet set{.weights = best_weights(kernel, closeness)};
  // Point j is drawn towards the rows and pushed from the other points. Its gradient is
  //   4 gamma w_j (sum_l w_l k(z_l, z_j) (z_l - z_j) - mean of k(x, z_j) (x - z_j)).
  as_dense(kernel).array().rowwise() *= as_vector(set.weights).transpose().array();
  set.gradient = apply_map(backend, kernel, points);
  for (Index j = 0; j < size; ++j) {
    const double push = as_vector(kernel.row(j)).sum();
    set.objective += set.weights[j] * (push - 2 * closeness[j]);
    for (Index k = 0; k < points.columns(); ++k) {
      set.gradient(j, k) += (closeness[j] - push) * points(j, k) - moments(j, k) / count;
      set.gradient(j, k) *= 4 * gamma_ * set.weights[j];
    }
  }
  set.points = std::move(points);
  return set;
}

Matrix MmdObjective::descend(const Matrix& start, Index steps) const {
  if (steps == 0) return start;
  // A point's curvature grows with its rows, so its variables are its moves in units that shrink with them.
  Eigen::VectorXd unit = Eigen::VectorXd::Constant(start.rows(), 5);
  for (const Index point : nearest(job_.backend(), rows_, start).centres) ++unit[point];
  unit = 0.3 * (gamma_ / unit.mean() * unit).cwiseSqrt().cwiseInverse();
  const auto moved = [&](std::span<const double> moves) {
    Matrix points = start;
    as_dense(points) +=
        unit.asDiagonal() * Eigen::Map<const Dense>(moves.data(), start.rows(), start.columns());
    return points;
  };
  const auto function = [&](std::span<const double> moves, std::span<double> gradient) {
    job_.pulse();
    const ReducedSet set = at(moved(moves));
    Eigen::Map<Dense>(gradient.data(), start.rows(), start.columns()) =
        unit.asDiagonal() * as_dense(set.gradient);
    return set.objective;
  };
  const std::vector<double> still(start.rows() * start.columns());
  return moved(minimise(function, still, kTolerance, static_cast<int>(steps)).x);
}

// It is the mean over all pairs of rows of <k(x, .) - embedding, k(x', .) - embedding>, and the sample
// estimates the pairs x != x' and x = x' apart.
double squared_mmd(backend::Backend& backend, const ReducedSet& set, double gamma, const Matrix& sample,
                   Index rows) {
  const auto sampled = static_cast<double>(sample.rows());
  const std::vector<double> uniform(sample.rows(), 1 / sampled);
  const double own = kernel_sum<double>(backend, set.points, set.weights, set.points, set.weights, gamma);
  const double cross = kernel_sum<double>(backend, sample, uniform, set.points, set.weights, gamma);
  const double all_pairs =
      own - 2 * cross + kernel_sum<double>(backend, sample, uniform, sample, uniform, gamma);
  if (sample.rows() == rows) return std::max(0.0, all_pairs);
  const double equal_pairs = own - 2 * cross + 1;
  const double distinct_pairs = (sampled * all_pairs - equal_pairs) / (sampled - 1);
  return std::max(0.0, distinct_pairs + (equal_pairs - distinct_pairs) / static_cast<double>(rows));
}

}  // namespace hetra::learnware
