// From the regressions of each class's 0/1 column to probabilities. With many classes the largest of those
// scores is a poor guide, since some classes mask others. A linear discriminant of all scores (flexible
// discriminant analysis: Hastie, Tibshirani and Buja, 1994) reaches the same accuracy from a smoother fit,
// which tells less of its rows.
#pragma once

#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// The probabilities are the softmax of slope (scores map + shift).
struct Decoder {
  Dense map;
  Eigen::RowVectorXd shift;
  double slope = 0;
  double brier = HUGE_VAL;  ///< on the rows that it was fitted to

  [[nodiscard]] Dense of(const Dense& scores) const { return product(scores, map).rowwise() + shift; }
  /// For each row, against its class.
  [[nodiscard]] std::vector<double> odds_against(const Dense& scores, std::span<const double> classes) const;
};

/// The scores as they are, or their discriminant, whichever is better. They are held-out ones, and the first
/// `fair` rows are a fair sample of the `trained` ones.
Decoder best_decoder(const Dense& scores, std::span<const double> classes, Index fair, double trained);

}  // namespace hetra::learnware
