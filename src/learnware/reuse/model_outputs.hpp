// What every recommended model says about some rows, and the ways to combine that without labels.
// An outcome is a regression's value, or the number of a class.
#pragma once

#include <vector>

#include "learnware/reuse/router.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

// Bounds the memory of the rows' distances to every point.
constexpr Index kBatchRows = 4096;

struct ModelOutput {
  std::vector<double> outcomes;  ///< for each row
  std::vector<Index> classes;    ///< the numbers of the model's own; empty for a regression
  Matrix probabilities;          ///< rows x those; all on the outcome if the model gives none
  bool is_certain = false;       ///< whether it gives none

  /// Adds a row's probabilities, times a weight, to the scores of all classes.
  void add_to(std::span<double> scores, Index row, double weight) const;
  /// Its values as one column, or its probabilities of the first so many classes.
  [[nodiscard]] Dense scores(Index outputs) const;
};

struct ModelOutputs {
  Routing routing;
  Matrix shares;  ///< rows x matches, with sum one
  std::vector<ModelOutput> of;
  Index classes = 0;  ///< how many have numbers; 0 for a regression

  [[nodiscard]] Index rows() const { return shares.rows(); }
  /// The match that a row goes to, among those that are allowed.
  [[nodiscard]] Index route(Index row, const std::vector<bool>& allowed) const;
  /// The weighted mean: one value, or each class's probability.
  [[nodiscard]] std::vector<double> mean(Index row) const;
  /// That for all rows, in the first so many outputs.
  [[nodiscard]] Dense means(Index outputs) const;
  /// The weighted median, or each class's share of the votes.
  [[nodiscard]] std::vector<double> vote(Index row) const;
  /// The value, or the class with the highest score.
  [[nodiscard]] double outcome(std::span<const double> scores) const;
  [[nodiscard]] double loss(double outcome, double truth) const;
};

/// The place of the largest; of equals, the first.
double largest_of(std::span<const double> scores);

/// Gives the score minus infinity to the classes that the predictor may not predict.
Matrix only_allowed_classes(Dense scores, const Predictor& predictor);

}  // namespace hetra::learnware
