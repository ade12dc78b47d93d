// A learnware's rows as the user would see them. Where it lacks her columns, each of its points is copied
// several times, and each copy takes those columns from a point of another learnware that is like it.
#pragma once

#include <vector>

#include "core/linear_algebra.hpp"
#include "learnware/mixture/landscape.hpp"

namespace hetra::learnware {

/// Its functions take rows in the landscape's metric, and use the cells that each row has.
class Portrait {
 public:
  Portrait(backend::Backend& backend, const Landscape& landscape, Index member);

  /// Each row's log density.
  [[nodiscard]] Eigen::VectorXd log_evidence(const Matrix& rows) const;
  /// For each row, the probability of each of the learnware's own points.
  [[nodiscard]] Matrix point_probabilities(const Matrix& rows) const;

 private:
  [[nodiscard]] Eigen::ArrayXd log_unlinked(const Matrix& rows) const;

  backend::Backend& backend_;
  const Landscape& landscape_;
  std::span<const Index> shared_;
  Matrix points_;  ///< in the shared columns
  Eigen::ArrayXd log_shares_;
  Matrix copies_;  ///< in all the user's columns; none if those are all shared
};

}  // namespace hetra::learnware
