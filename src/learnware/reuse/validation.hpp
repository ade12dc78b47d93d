// How well scores fit labelled rows. The scores are a regression's values, in one column, or each class's
// probability. `classes` is 0 for a regression.
#pragma once

#include "hetra/reuse.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// The mean squared error, or the share of rows whose most probable class is wrong.
double error_of(const Dense& scores, std::span<const double> truths, Index classes);

/// Empty for a regression.
std::optional<ClassScores> class_scores_of(const Dense& scores, std::span<const double> truths,
                                           Index classes);

/// Up to a constant. A regression's errors count as normal about their own mean, which labels soon correct.
double log_likelihood(const Dense& scores, std::span<const double> truths, Index classes);

/// What is added to each class's probability before its logarithm is taken, since a model may be certain and
/// wrong. It is far below the class's mean probability, however rare the class is.
Eigen::RowVectorXd probability_floors(const Eigen::RowVectorXd& mean_probabilities);

}  // namespace hetra::learnware
