// Fitting a reduced set. With c_j the mean of k(x, z_j) over the rows, the squared MMD is
//   w'K(Z, Z) w - 2 c'w + the mean of k(x, x') over all pairs of rows.
#pragma once

#include <optional>
#include <vector>

#include "core/job.hpp"
#include "core/staging.hpp"
#include "hetra/spec.hpp"

namespace hetra::learnware {

/// Points with their best weights.
struct ReducedSet {
  Matrix points;
  std::vector<double> weights;
  double objective = 0;  ///< the squared MMD without its last term
  Matrix gradient;       ///< in the points
};

class MmdObjective {
 public:
  /// Each weight is at least `least_share` of their sum, as it would be without that bound.
  MmdObjective(const Job& job, backend::Rows<const double> rows, double gamma, Weights constraint,
               double least_share)
      : job_(job), rows_(rows), gamma_(gamma), constraint_(constraint), least_share_(least_share) {}

  /// From now on, sums over the rows take their products in single precision, in half the time. These must
  /// be the same rows, on the host.
  void use_single_precision(const Matrix& rows);

  [[nodiscard]] ReducedSet at(Matrix points) const;
  /// L-BFGS on the points, with the weights solved for at each step.
  [[nodiscard]] Matrix descend(const Matrix& start, Index steps) const;

 private:
  void sum_over_rows(const Matrix& points, std::span<double> sums, Matrix& moments) const;
  [[nodiscard]] std::vector<double> best_weights(const Matrix& kernel, std::vector<double> closeness) const;

  const Job& job_;
  backend::Rows<const double> rows_;
  double gamma_;
  Weights constraint_;
  double least_share_;
  std::optional<backend::Buffer<float>> single_rows_;  ///< in units of the bandwidth
};

/// The squared MMD to `rows` rows, from a sample of them.
double squared_mmd(backend::Backend& backend, const ReducedSet& set, double gamma, const Matrix& sample,
                   Index rows);

}  // namespace hetra::learnware
