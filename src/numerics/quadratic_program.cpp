#include "numerics/quadratic_program.hpp"

#include <algorithm>
#include <numeric>

#include "hetra/error.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra {
namespace {

using Eigen::VectorXd;

/// The minimiser when only the `free` variables may differ from zero.
VectorXd minimise_over(const Dense& h, const VectorXd& c, const std::vector<Index>& free) {
  VectorXd w = VectorXd::Zero(c.size());
  if (free.empty()) return w;
  const Index count = std::ssize(free);
  Dense block(count, count);
  Dense right(count, 1);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < count; ++j) block(i, j) = h(free[i], free[j]);
    right(i, 0) = c[free[i]];
  }
  const Dense solution = solve_definite(block, right);
  if (solution.size() == 0)
    throw DataError("the kernel values are too inexact to solve for weights; scale the columns");
  for (Index i = 0; i < count; ++i) w[free[i]] = solution(i, 0);
  return w;
}

/// Moves w to the minimiser over `free`, stopping at each bound on the way and fixing that variable at zero.
void descend(const Dense& h, const VectorXd& c, std::vector<Index>& free, VectorXd& w) {
  while (true) {
    const VectorXd target = minimise_over(h, c, free);
    double share = 1;
    Index blocking = -1;
    for (const Index j : free) {
      if (target[j] >= 0 || w[j] / (w[j] - target[j]) >= share) continue;
      share = w[j] / (w[j] - target[j]);
      blocking = j;
    }
    w = (w + share * (target - w)).cwiseMax(0.0);
    if (blocking < 0) return;
    w[blocking] = 0;
    std::erase(free, blocking);
  }
}

/// Lawson and Hanson's active-set method.
std::vector<double> active_set(Dense h, const VectorXd& c) {
  const Index size = c.size();
  h.diagonal().array() += 1e-10 * h.diagonal().maxCoeff();
  // Dropping all negative variables at once soon gives a feasible start with nearly the right support.
  std::vector<Index> free(size);
  std::iota(free.begin(), free.end(), 0);
  VectorXd w = minimise_over(h, c, free);
  while (std::erase_if(free, [&](Index j) { return w[j] <= 0; }) > 0) w = minimise_over(h, c, free);

  const double tolerance = 1e-12 * c.cwiseAbs().maxCoeff();
  for (Index round = 0; round < 10 * size; ++round) {
    VectorXd gain = c - h * w;
    for (const Index j : free) gain[j] = 0;
    Index entering = 0;
    if (gain.maxCoeff(&entering) <= tolerance) break;
    free.push_back(entering);
    descend(h, c, free, w);
    // In exact arithmetic the entering variable stays; if it left at once, only rounding remains.
    if (w[entering] == 0) break;
  }
  return {w.begin(), w.end()};
}

}  // namespace

std::vector<double> minimise_nonnegative(const Matrix& h, std::span<const double> c) {
  return active_set(as_dense(h), as_vector(c));
}

std::vector<double> minimise_on_simplex(const Matrix& h, std::span<const double> c, double target_norm) {
  // On the simplex the objective is w'M w - target_norm, with M = H - c1' - 1c' + target_norm 11'. The
  // non-negative minimiser of w'M w + (1'w - 1)^2 is a multiple of the answer.
  Dense m = as_dense(h).array() + target_norm;
  m.colwise() -= as_vector(c);
  m.rowwise() -= as_vector(c).transpose();
  // Where M is little more than the rounding of H, magnifying it would make it indefinite.
  m /= std::max(m.diagonal().maxCoeff(), 1e-3 * as_dense(h).diagonal().maxCoeff());
  auto w = active_set(m.array() + 1, VectorXd::Ones(h.rows()));
  const double total = std::accumulate(w.begin(), w.end(), 0.0);
  for (double& weight : w) weight /= total;
  return w;
}

}  // namespace hetra
