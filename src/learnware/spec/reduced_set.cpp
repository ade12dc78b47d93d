#include "learnware/spec/reduced_set.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/operations.hpp"
#include "hetra/spelling.hpp"
#include "numerics/linear_algebra.hpp"
#include "numerics/quadratic_program.hpp"
#include "numerics/quasi_newton.hpp"
#include "support/packet.hpp"

namespace hetra::learnware {
namespace {

// A gradient this small leaves far less to gain than the sampling error of any table's embedding.
constexpr double kTolerance = 1e-8;

// Far below the sampling error of any table, and far enough above rounding that about one run in a thousand
// has a sum that falls on the edge of a step.
constexpr int kClosenessBits = 26;
constexpr int kPointBits = 20;

/// The objective has long flat valleys, so the gradient seldom vanishes. What counts is whether more steps
/// could matter: beside the sampling error of the rows' embedding, whose square is (1 - |embedding|^2) /
/// rows, or for a long table, where that vanishes, beside the embedding itself.
Convergence convergence_of(const Minimum& minimum, Index rows) {
  constexpr std::size_t kRecentSteps = 5;
  if (minimum.stop == Minimum::Stop::SmallGradient) return {true, "the gradient vanished"};
  const double before = minimum.path[minimum.path.size() - std::min(minimum.path.size(), kRecentSteps + 1)];
  // The objective is about -|embedding|^2.
  const double negligible =
      std::max(0.1 * (1 + minimum.value) / static_cast<double>(rows), -1e-3 * minimum.value);
  const bool is_at_limit = minimum.stop == Minimum::Stop::IterationLimit;
  // At a curvature near 1, what is left to gain is about the squared gradient.
  const double left = is_at_limit ? before - minimum.value : minimum.gradient_norm * minimum.gradient_norm;
  if (left < negligible) return {true, "further steps would gain next to nothing"};
  if (!is_at_limit) return {false, "the line search of L-BFGS failed, so the points may not be the best"};
  return {false, "L-BFGS was still improving the points at its last step; raise " + spelt("steps")};
}

bool differs_among(Communicator& ranks, const std::string& text) {
  const auto all = ranks.all_gather(text);
  return std::count(all.begin(), all.end(), text) < std::ssize(all);
}

/// The sum of k(x, y) over two sets of rows in the back end's memory, with these weights on y.
template <class T>
double sum_of_kernels(backend::Backend& backend, backend::Rows<const T> x, backend::Rows<const T> y,
                      const std::vector<T>& weights, double gamma) {
  const Location where = backend.on_host() ? Location::Host : Location::Device;
  const std::vector<T> ones(x.count, 1);
  return kernel_sum<T>(backend, BasicMatrixView<T>::row_major(x.data, x.count, x.width, where),
                       {Input<T>(backend, ones).data(), ones.size()},
                       BasicMatrixView<T>::row_major(y.data, y.count, y.width, where),
                       {Input<T>(backend, weights).data(), weights.size()}, gamma);
}

backend::Buffer<float> in_bandwidths(backend::Backend& backend, backend::Rows<const double> rows,
                                     double gamma) {
  backend::Buffer<float> narrow(backend, rows.count * rows.width);
  backend.run_grid(backend::NarrowCells{rows, std::sqrt(gamma), narrow.data()}, rows.count, rows.width);
  return narrow;
}

/// The sum of k(x, x') with x among this rank's rows and x' among all.
double sum_over_pairs(const ScaledRows& rows, double gamma, Precision precision) {
  backend::Backend& backend = rows.job().backend();
  double total = 0;
  const auto add = [&](backend::Rows<const double> others, Index /*first*/) {
    rows.for_each_part([&](backend::Rows<const double> part, Index /*first*/) {
      total += precision == Precision::Double
                   ? sum_of_kernels(backend, part, others, std::vector<double>(others.count, 1), gamma)
                   : sum_of_kernels(backend, in_bandwidths(backend, part, gamma).rows(part.width),
                                    in_bandwidths(backend, others, gamma).rows(part.width),
                                    std::vector<float>(others.count, 1), 1);
    });
  };
  if (rows.job().ranks().size() == 1) {
    rows.for_each_part(add);
    return total;
  }
  const Matrix own = rows.table().rows_on_host(rows.order().numbers);
  const auto all =
      joined(rows.job().ranks(), std::vector(own.data(), own.data() + own.rows() * own.columns()));
  add(Input<>(backend, MatrixView::row_major(all.data(), rows.order().total, own.columns())).rows(), 0);
  return total;
}

}  // namespace

MmdObjective::MmdObjective(const ScaledRows& rows, double gamma, Weights constraint, double least_share,
                           Precision precision)
    : rows_(rows),
      job_(rows.job()),
      gamma_(gamma),
      constraint_(constraint),
      least_share_(least_share),
      precision_(precision),
      is_hardware_mixed_(differs_among(job_.ranks(), job_.backend().hardware() + job_.host().hardware())) {
  const ColumnStatistics& columns = rows.table().statistics();
  const double bandwidth = 1 / std::sqrt(gamma);
  for (std::size_t j = 0; j < columns.scale.size(); ++j) {
    const double deviation = columns.deviation[j] / columns.scale[j];
    steps_.push_back(step_for(deviation > 0 ? std::min(deviation, bandwidth) : bandwidth, kPointBits));
  }
  if (precision == Precision::Single && rows.is_resident())
    rows.for_each_part([&](backend::Rows<const double> all, Index /*first*/) {
      single_rows_ = in_bandwidths(job_.backend(), all, gamma);
    });
}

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

void MmdObjective::start_moments(backend::Rows<const double> part, const Matrix& points,
                                 backend::Moments moments) const {
  backend::Backend& backend = job_.backend();
  const Index width = part.width;
  const Input<> staged(backend, points);
  if (precision_ == Precision::Double) {
    backend.kernel_moments(part, staged.rows(), gamma_, moments);
  } else if (single_rows_) {
    backend.kernel_moments(single_rows_->rows(width),
                           in_bandwidths(backend, staged.rows(), gamma_).rows(width), 1, moments);
  } else {
    backend.kernel_moments(in_bandwidths(backend, part, gamma_).rows(width),
                           in_bandwidths(backend, staged.rows(), gamma_).rows(width), 1, moments);
  }
}

Matrix MmdObjective::mean_pulls(const Matrix& points) const {
  const Index width = points.columns();
  const Index size = points.rows();
  const double unit = precision_ == Precision::Double ? 1 : 1 / std::sqrt(gamma_);
  Matrix pulls(size, width + 1);
  std::vector<double> found(size * (width + 1));
  const Output<> out(job_.backend(), found);
  rows_.for_each_part(
      [&](backend::Rows<const double> part, Index /*first*/) {
        start_moments(part, points, {out.data(), out.data() + size});
      },
      [&] {
        out.fetch();
        as_dense(pulls).leftCols(width) += unit * Eigen::Map<const Dense>(found.data() + size, size, width);
        as_dense(pulls).col(width) += as_vector(found).head(size);
      });
  job_.ranks().sum(pulls);
  as_dense(pulls) /= static_cast<double>(rows_.order().total);
  for (Index j = 0; j < points.rows(); ++j) {
    const double closeness = pulls(j, width);
    pulls(j, width) = snapped(closeness, step_for(closeness, kClosenessBits));
    for (Index k = 0; k < width; ++k)
      pulls(j, k) = snapped(pulls(j, k) - closeness * points(j, k), pulls(j, width) * steps_[k]);
  }
  return pulls;
}

ReducedSet MmdObjective::at(Matrix points) const {
  const Index size = points.rows();
  backend::Backend& backend = job_.backend_for(size_product(size, size, kernel_operations(points.columns())));
  const Matrix pulls = mean_pulls(points);
  std::vector<double> closeness(size);
  for (Index j = 0; j < size; ++j) closeness[j] = pulls.row(j).back();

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
      set.gradient(j, k) -= push * points(j, k) + pulls(j, k);
      set.gradient(j, k) *= 4 * gamma_ * set.weights[j];
    }
  }
  if (is_hardware_mixed_) {
    for (const std::span<double> part : {std::span(set.weights), std::span(&set.objective, 1),
                                         std::span(set.gradient.data(), size * points.columns())})
      std::ranges::copy(from_first_rank(job_.ranks(), std::vector(part.begin(), part.end())), part.begin());
  }
  set.points = std::move(points);
  return set;
}

Descended MmdObjective::descend(Matrix start, Index steps) const {
  if (steps == 0) return {std::move(start)};
  // A point's curvature grows with its rows, so its variables are its moves in units that shrink with them.
  Eigen::VectorXd unit = Eigen::VectorXd::Zero(start.rows());
  for (const Index point : rows_.nearest_points(start)) ++unit[point];
  job_.ranks().sum(std::span(unit.data(), unit.size()));
  unit.array() += 5;
  unit = 0.3 * (gamma_ / unit.mean() * unit).cwiseSqrt().cwiseInverse();
  for (Index j = 0; j < start.rows(); ++j) {
    for (Index k = 0; k < start.columns(); ++k) start(j, k) = snapped(start(j, k), steps_[k]);
  }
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
  const Minimum minimum = minimise(function, still, kTolerance, static_cast<int>(steps));
  return {moved(minimum.x), convergence_of(minimum, rows_.order().total)};
}

// It is the mean over all pairs of rows of <k(x, .) - embedding, k(x', .) - embedding>, and the sample
// estimates the pairs x != x' and x = x' apart.
double squared_mmd(const ReducedSet& set, double gamma, const ScaledRows& sample, Precision precision) {
  backend::Backend& backend = sample.job().backend();
  const Index rows = sample.table().statistics().rows;
  const auto sampled = static_cast<double>(sample.order().total);
  std::array<double, 2> sums{sum_over_pairs(sample, gamma, precision), 0};
  sample.for_each_part([&](backend::Rows<const double> part, Index /*first*/) {
    sums[1] += sum_of_kernels(backend, part, Input<>(backend, set.points).rows(), set.weights, gamma);
  });
  sample.job().ranks().sum(sums);
  const double own = kernel_sum<double>(backend, set.points, set.weights, set.points, set.weights, gamma);
  const double cross = sums[1] / sampled;
  const double all_pairs = own - 2 * cross + sums[0] / sampled / sampled;
  if (sample.order().total == rows) return std::max(0.0, all_pairs);
  const double equal_pairs = own - 2 * cross + 1;
  const double distinct_pairs = (sampled * all_pairs - equal_pairs) / (sampled - 1);
  return std::max(0.0, distinct_pairs + (equal_pairs - distinct_pairs) / static_cast<double>(rows));
}

}  // namespace hetra::learnware
