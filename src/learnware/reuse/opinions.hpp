// What every recommended model says about some rows, and the ways to combine that without labels.
// An outcome is a regression's value, or the number of a class.
#pragma once

#include <vector>

#include "learnware/reuse/router.hpp"

namespace hetra::learnware {

struct Opinion {
  std::vector<double> outcomes;  ///< for each row
  std::vector<Index> classes;    ///< the numbers of the model's own; empty for a regression
  Matrix probabilities;          ///< rows x those; all on the outcome if the model gives none
};

struct Opinions {
  Routing routing;
  Matrix shares;  ///< rows x matches, with sum one
  std::vector<Opinion> of;
  Index classes = 0;  ///< how many have numbers; 0 for a regression

  [[nodiscard]] Index rows() const { return shares.rows(); }
  /// The match that a row goes to, among those that are allowed.
  [[nodiscard]] Index route(Index row, const std::vector<bool>& allowed) const;
  /// The weighted mean: one value, or each class's probability.
  [[nodiscard]] std::vector<double> mean(Index row) const;
  [[nodiscard]] double average(Index row) const;
  [[nodiscard]] double vote(Index row) const;
  [[nodiscard]] double loss(double outcome, double truth) const;
};

/// The place of the largest; of equals, the first.
double largest_of(std::span<const double> scores);

}  // namespace hetra::learnware
