// What labelled rows add to the blend. Let f(x) be its value, or the logarithms of its classes'
// probabilities. The corrected answer on that scale is b(x) + g(x). The baseline b is
//   mean f + t (f(x) - mean f),   with the trust t at 1, 1/2 or 0,
// or one model's own answer. g is a Gaussian process with six parts: other shares of the models, an offset, a
// slope on f, a line in the user's numbers, one in her categories, and a smooth function of both.
// The prior favours t = 1 and g = 0, so few labels change little. Many can replace the market altogether.
#pragma once

#include "learnware/reuse/correction_features.hpp"

namespace hetra::learnware {

/// Adds the correction to the predictor, whose classes must be those of the models' outputs. `sample` is some
/// of the table. Returns each labelled row's value or probabilities, from a fit to the others.
Dense learn_correction(const Job& job, const Consulted& labelled, std::span<const double> truths,
                       const Consulted& sample, Predictor& predictor);

/// Each row's value, or its classes' scores. Without a correction they are the blend's own.
Matrix corrected_scores(const Job& job, const Consulted& consulted, const Predictor& predictor);

/// The same process on the user's columns alone: what she could do without the market. Returns what
/// `learn_correction` does.
Dense from_scratch(const Job& job, TableView labelled, std::span<const double> truths, TableView sample,
                   const Predictor& predictor);

}  // namespace hetra::learnware
