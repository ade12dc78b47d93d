#pragma once

#include "mixed/inference/fit_result.hpp"
#include "mixed/solver/optimiser.hpp"

namespace hetra::diffs {

/// Collective. Gives the estimates their factors, and the errors of the domains' effects among those. The
/// likelihood has all domains, and is at the estimate's modes.
void add_factor_effects(MixedLikelihood& likelihood, const Estimate& estimate, Estimates& estimates);

}  // namespace hetra::diffs
