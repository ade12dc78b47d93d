// Experiments on the paper's generator.
#pragma once

#include "diffs/methods.hpp"
#include "runner/run.hpp"

namespace hetra::experiments {

/// One replicate, with the true variances given. NMI is over all domains, and the parameters' error, for each
/// coefficient, over the training ones.
Measurements score_replicate(const Context& context, const diffs::SimulationOptions& options,
                             std::span<const Method> contenders);

void table1(Run& run);
/// Figures 2 to 5: time, parameter error and prediction error in the paper's 18 settings.
void figures(Run& run);
/// From 300 to 100,000 training domains.
void growth(Run& run);

}  // namespace hetra::experiments
