// A ridge regression that corrects the weighted mean, from each model's output alone and times its share.
// The penalty is the one with the least leave-one-out error, so with nothing to learn the mean remains.
#pragma once

#include <span>

#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {

/// Fits it to these of the labelled rows.
void learn_stack(const ModelOutputs& labelled, std::span<const double> truths, std::span<const Index> rows,
                 Predictor& predictor);

/// For each row its value, or a score for each class.
Matrix stacked_scores(const ModelOutputs& model_outputs, const Predictor& predictor);

}  // namespace hetra::learnware
