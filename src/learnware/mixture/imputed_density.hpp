// A learnware's density over all the user's columns, of which it may lack some.
//
// Let S be the columns that the two share and M those that the learnware lacks. Each of its points z_b gets D
// imputations y_bd of the columns M (hot_deck.hpp). With the background model q of metric.hpp,
//   p(x) = sum_b s_b exp(-|x_S - z_b|^2) [(1 - e) / D sum_d exp(-|x_M - y_bd|^2) + e prod_{j in M} q_j(x)].
// The matcher uses p raised to an inverse temperature. A missing cell of x is left out of the sums.
#pragma once

#include <vector>

#include "learnware/mixture/hot_deck.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// Its functions take rows in the common metric, and use the cells that each row has.
class ImputedDensity {
 public:
  ImputedDensity(backend::Backend& backend, const CommonMetric& metric, Index member,
                 Index draws = kImputations);

  /// Each row's log density.
  [[nodiscard]] Eigen::VectorXd log_likelihood(const Matrix& rows) const;
  /// For each row, the probability of each of the learnware's own points.
  [[nodiscard]] Matrix point_probabilities(const Matrix& rows) const;
  /// For each row and each of those points b, the logarithm of b's term in p(x). It is not tempered.
  [[nodiscard]] Matrix log_joint(const Matrix& rows) const;

 private:
  [[nodiscard]] Eigen::ArrayXd log_background(const Matrix& rows) const;

  backend::Backend& backend_;
  const CommonMetric& metric_;
  std::span<const Index> shared_;
  Index draws_;    ///< D
  Matrix points_;  ///< in the shared columns
  Eigen::ArrayXd log_shares_;
  Matrix imputations_;  ///< in all the user's columns; none if those are all shared
};

}  // namespace hetra::learnware
