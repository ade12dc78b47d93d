// What labelled rows add to the blend. With the blend's answer f(x), a value or the classes' probabilities,
//   y = mean f + t (f(x) - mean f) + g(x) + noise,
// where the trust t is 1, 1/2 or 0, and g is a Gaussian process (gaussian_process.hpp) with six parts: other
// shares of the models, an offset, a slope on f, a line in the user's numbers, one in her categories, and a
// smooth function of both.
// The prior favours t = 1 and g = 0, so few labels change little. Many can replace the market altogether.
#pragma once

#include "learnware/reuse/model_outputs.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// Rows with what the blend's models say about them.
struct Consulted {
  TableView rows;
  ModelOutputs model_outputs;
};

/// Adds the correction to the predictor, whose classes must be those of the models' outputs. `sample` is some
/// of the table. Returns each labelled row's outcome from a fit to the others.
std::vector<double> learn_correction(const Job& job, const Consulted& labelled,
                                     std::span<const double> truths, const Consulted& sample,
                                     Predictor& predictor);

/// Each row's value, or its classes' scores. Without a correction they are the blend's own.
Matrix corrected_scores(const Job& job, const Consulted& consulted, const Predictor& predictor);

/// The same process on the user's columns alone: what she could do without the market. Returns each labelled
/// row's outcome from a fit to the others.
std::vector<double> from_scratch(const Job& job, TableView labelled, std::span<const double> truths,
                                 TableView sample, const Predictor& predictor);

}  // namespace hetra::learnware
