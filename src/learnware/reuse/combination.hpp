// The combinations other than the blend. Their shares are the matcher's own.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {

constexpr std::array kSimpleCombinations{Combination::Route, Combination::Average, Combination::Vote,
                                         Combination::Prune, Combination::Stack};

struct Combined {
  Matrix scores;               ///< for each row its value, or a score for each class
  std::vector<Index> choices;  ///< for each row, the match that answers for it
};

/// Adds what the predictor's combination learns from labelled rows, which are all but those of `fold`.
void learn_combination(const ModelOutputs& labelled, std::span<const double> truths, Predictor& predictor,
                       Index fold = -1);

Combined combine_simply(const ModelOutputs& model_outputs, const Predictor& predictor);

/// Each labelled row's scores, from what the rows of the other folds teach.
Matrix cross_validate(Combination combination, const ModelOutputs& labelled, std::span<const double> truths);

}  // namespace hetra::learnware
