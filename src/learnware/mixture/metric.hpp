// Specifications as Gaussian mixtures with one diagonal covariance. Their own kernels play no part in it.
//
// Column j has the pooled variance v_j of a row about its nearest point, and a weight a_j <= 1 that tempers
// the likelihood of correlated columns. Values are whitened to
//   x'_j = (x_j - centre_j) sqrt(a_j / 2 v_j),
// so that a specification with points z_b and shares s_b has, up to a constant, the density
//   p(x) = sum_b s_b exp(-|x' - z'_b|^2).
// The background model is the whole market as one Gaussian. If the whitened points have the variance t_j,
//   -log q_j(x) = x'_j^2 / (1 + 2 t_j) + log(1 + 2 t_j) / 2.
#pragma once

#include <span>
#include <vector>

#include "backend.hpp"
#include "learnware/mixture/alignment.hpp"

namespace hetra::learnware {

/// A specification as a Gaussian mixture, in the columns that it knows.
struct PointMixture {
  Matrix points;
  std::vector<double> shares;
  std::vector<double> variance;  ///< for each column, of a new row about its nearest point
  std::vector<double> breadth;   ///< for each point, a multiple of that
};

struct CommonMetric {
  /// `precision` divides every variance v_j.
  CommonMetric(std::span<const Spec* const> specs, ColumnAlignment lined_up, double precision = 1);

  /// A table's values in the user's columns and this metric; NaN where they are missing.
  [[nodiscard]] Matrix transform(TableView table) const;
  /// The same for the user's specification. If its spread is unknown, its points count as rows.
  [[nodiscard]] PointMixture transform(const Spec& user_spec) const;

  /// The total weight of the columns that a member shares with the user. With 0 it cannot be compared.
  [[nodiscard]] double shared_weight(Index member) const;
  /// A member's points in those columns.
  [[nodiscard]] MatrixView shared_points(Index member) const;
  /// -log q_j of a whitened value.
  [[nodiscard]] double minus_log_background(double value, Index column) const;

  ColumnAlignment alignment;
  std::vector<PointMixture> mixtures;
  std::vector<double> centre;          ///< for each column, in its own unit
  std::vector<double> whitening;       ///< that multiplies a column about its centre; 0 if it is constant
  std::vector<double> weight;          ///< a_j: how much of a dimension a column counts for
  std::vector<double> variance_floor;  ///< the variance that is granted beyond the specifications' own
  std::vector<double> between;         ///< t_j: the variance of all points

 private:
  void weigh_columns(const std::vector<double>& variance, double allowance);
};

/// Between each row, in the cells that it has, and each point.
Matrix squared_distances(backend::Backend& backend, const Matrix& rows, MatrixView points);

}  // namespace hetra::learnware
