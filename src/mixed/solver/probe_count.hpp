// How many probes the Krylov solver needs. The search for the optimum takes few, and its last steps as many
// as keep their noise far below the estimates' standard errors.
#pragma once

#include "mixed/solver/optimiser.hpp"

namespace hetra::diffs {

/// Collective. From the optimum with few probes, near which the likelihood still is, that with enough. The
/// likelihood is left with the few, which suffice for its curvature. An exact one's estimate stays as it is.
Estimate with_enough_probes(MixedLikelihood& likelihood, Estimand estimand, Estimate rough);

}  // namespace hetra::diffs
