// Fitting a reduced set. With c_j the mean of k(x, z_j) over the rows, the squared MMD is
//   w'K(Z, Z) w - 2 c'w + the mean of k(x, x') over all pairs of rows.
#pragma once

#include <optional>
#include <vector>

#include "learnware/spec/scaled_rows.hpp"

namespace hetra::learnware {

/// Points with their best weights.
struct ReducedSet {
  Matrix points;
  std::vector<double> weights;
  double objective = 0;  ///< the squared MMD without its last term
  Matrix gradient;       ///< in the points
};

struct Descended {
  Matrix points;
  std::optional<Convergence> convergence;  ///< none if there were no steps
};

/// Collective. L-BFGS magnifies rounding, so the start and the sums over rows are snapped to a grid: its path
/// is then the same in whatever order, and on whatever ranks, the rows are added up.
class MmdObjective {
 public:
  /// Each weight is at least `least_share` of their sum, as it would be without that bound.
  MmdObjective(const ScaledRows& rows, double gamma, Weights constraint, double least_share,
               Precision precision = Precision::Double);

  [[nodiscard]] ReducedSet at(Matrix points) const;
  /// L-BFGS on the points, with the weights solved for at each step.
  [[nodiscard]] Descended descend(Matrix start, Index steps) const;

 private:
  /// For each point z, the means over the rows of k(x, z) (x - z), and then of k(x, z).
  [[nodiscard]] Matrix mean_pulls(const Matrix& points) const;
  void start_moments(backend::Rows<const double> part, const Matrix& points, backend::Moments moments) const;
  [[nodiscard]] std::vector<double> best_weights(const Matrix& kernel, std::vector<double> closeness) const;

  const ScaledRows& rows_;
  const Job& job_;
  double gamma_;
  Weights constraint_;
  double least_share_;
  Precision precision_;
  std::vector<double> steps_;  ///< of each column's grid
  bool is_hardware_mixed_;     ///< among the ranks, whose arithmetic then differs
  std::optional<backend::Buffer<float>> single_rows_;
};

/// The squared MMD to all the table's rows, from a sample of them. Collective.
double squared_mmd(const ReducedSet& set, double gamma, const ScaledRows& sample, Precision precision);

}  // namespace hetra::learnware
