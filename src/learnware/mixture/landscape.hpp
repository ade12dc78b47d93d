// Specifications in one metric, in which every point stands for the density exp(-|x - point|^2).
// The specifications' own kernels play no part in it.
#pragma once

#include <span>
#include <vector>

#include "backend.hpp"
#include "learnware/mixture/frame.hpp"

namespace hetra::learnware {

/// A specification in the columns that it knows.
struct Cloud {
  Matrix points;
  std::vector<double> shares;
  std::vector<double> variance;  ///< for each column, of a new row about its nearest point
  std::vector<double> breadth;   ///< for each point, a multiple of that
};

struct Landscape {
  Landscape(std::span<const Spec* const> specs, Frame lined_up);

  /// A table's values in the user's columns and this metric; NaN where they are missing.
  [[nodiscard]] Matrix place(TableView table) const;
  /// The same for her specification. If its spread is unknown, its points count as rows.
  [[nodiscard]] Cloud place(const Spec& need) const;

  /// The total weight of the columns that a member shares with the user. With 0 it cannot be compared.
  [[nodiscard]] double shared_weight(Index member) const;
  /// A member's points in those columns.
  [[nodiscard]] MatrixView shared_points(Index member) const;
  /// Minus the log density of a value in a column, for the market as one Gaussian.
  [[nodiscard]] double surprise(double value, Index column) const;

  Frame frame;
  std::vector<Cloud> clouds;
  std::vector<double> centre;   ///< for each column, in its own unit
  std::vector<double> factor;   ///< that multiplies a column about its centre; 0 if it is constant
  std::vector<double> weight;   ///< how much of a dimension a column counts for
  std::vector<double> slack;    ///< the variance that is granted beyond the specifications' own
  std::vector<double> between;  ///< the variance of all points

 private:
  void weigh_columns(const std::vector<double>& variance, double allowance);
};

/// Between each row, in the cells that it has, and each point.
Matrix squared_distances(backend::Backend& backend, const Matrix& rows, MatrixView points);

}  // namespace hetra::learnware
