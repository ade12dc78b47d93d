#include "mixed/solver/conjugate_gradients.hpp"

#include <fmt/core.h>

#include <cmath>

#include "hetra/spelling.hpp"

namespace hetra::diffs {
namespace {

// Enough for a condition number of a few million.
constexpr int kMostGradientSteps = 20'000;

Eigen::ArrayXd column_products(backend::Backend& backend, backend::Rows<const double> left,
                               const double* right) {
  const backend::Chunks chunks{left.count};
  const Buffer<double> parts(backend, chunks.size() * left.width);
  run(backend, backend::SumProducts{left, right, chunks, parts.data()}, chunks.size(), left.width);
  return column_sums(backend, parts.rows(left.width));
}

}  // namespace

// log t is the integral of 1 / (1 + s) - 1 / (t + s) over s > 0, and the corner of (T + s I)^-1 is a
// continued fraction. In log s the integrand is so smooth that the trapezoid rule is right to 1e-12.
double Tridiagonal::log_beyond_linear() const {
  constexpr double kWidth = 0.7;
  constexpr int kLeastNode = -80;
  constexpr int kMostNode = 40;
  if (!is_definite) return NAN;
  if (diagonal.empty()) return 0;
  double sum = 0;
  for (int node = kLeastNode; node <= kMostNode; ++node) {
    const double shift = std::exp(kWidth * node);
    double pivot = diagonal.back();
    for (Index k = std::ssize(diagonal) - 2; k >= 0; --k) pivot = diagonal[k] - squares[k] / (pivot + shift);
    sum += shift * (pivot - 1) / ((1 + shift) * (pivot + shift));
  }
  return norm * (kWidth * sum - (diagonal[0] - 1));
}

BlockSolution solve_by_gradients(const Job& job, backend::Backend& backend, const LinearSystem& system,
                                 backend::Rows<const double> right, double tolerance) {
  const Index width = right.width;
  const auto step = [&](const double* start, const Eigen::ArrayXd& lengths, const double* along,
                        double* out) {
    backend::StepColumns task{{start, right.count, width}, along, out, {}};
    std::ranges::copy(lengths, task.lengths);
    run(backend, task, right.count, width);
  };
  BlockSolution found{zeros(backend, right.count * width), std::vector<Tridiagonal>(width)};
  const Buffer<double> residual = plus(backend, right.data, 0, right.data, right.count * width);
  const Buffer<double> direction = system.precondition(right);
  const Eigen::ArrayXd starts = column_products(backend, right, direction.data());
  Eigen::ArrayXd norms = starts;
  Eigen::ArrayXd carried = Eigen::ArrayXd::Zero(width);  // into the next entry of the diagonal
  Eigen::ArrayX<bool> is_active = starts > 0;
  for (Index j = 0; j < width; ++j)
    found.columns[j] = {.norm = starts[j], .is_definite = std::isfinite(starts[j])};
  for (int steps = 0; is_active.any(); ++steps) {
    if (steps == kMostGradientSteps)
      throw DataError(fmt::format("the crossed factors are too loosely linked for the Krylov solver; try {}",
                                  spelt("solver", "cholesky")));
    job.pulse();
    const Buffer<double> image = system.times(direction.rows(width));
    const Eigen::ArrayXd curvatures = column_products(backend, direction.rows(width), image.data());
    for (Index j = 0; j < width; ++j) found.columns[j].is_definite &= !is_active[j] || curvatures[j] > 0;
    const Eigen::ArrayXd lengths =
        is_active.select((curvatures > 0).select(norms / curvatures, steps == 0 ? 1.0 : 0.0), 0);
    is_active = is_active && curvatures > 0;
    step(found.values.data(), lengths, direction.data(), found.values.data());
    step(residual.data(), -lengths, image.data(), residual.data());
    const Buffer<double> preferred = system.precondition(residual.rows(width));
    const Eigen::ArrayXd reached = column_products(backend, residual.rows(width), preferred.data());
    const Eigen::ArrayXd turns = is_active.select(reached / norms, 0);
    for (Index j = 0; j < width; ++j) {
      if (!is_active[j]) continue;
      found.columns[j].diagonal.push_back(1 / lengths[j] + std::exchange(carried[j], turns[j] / lengths[j]));
      found.columns[j].squares.push_back(carried[j] / lengths[j]);
    }
    norms = reached;
    is_active = is_active && norms > tolerance * tolerance * starts;
    if (is_active.any()) {
      step(preferred.data(), turns, direction.data(), direction.data());
    } else {
      // This makes the solution exact wherever the preconditioner is, as along a variance that has collapsed.
      // The gradient divides by that variance, and would blow up any error there.
      step(found.values.data(), Eigen::ArrayXd::Ones(width), preferred.data(), found.values.data());
    }
  }
  return found;
}

}  // namespace hetra::diffs
