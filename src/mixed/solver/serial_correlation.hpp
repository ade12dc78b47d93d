// Under AR(1) noise two rows of a domain have the correlation exp(-gap / correlation_time).
// `backend::WhitenRows` makes them independent, and the optimiser estimates that time with the variances.
#pragma once

#include "mixed/solver/variance_components.hpp"

namespace hetra::diffs {

/// Collective. That time in the model of these labels, or 0 if BIC prefers independent noise and `errors`
/// lets it choose.
double estimate_correlation_time(const Sampled& domains, std::span<const Index> labels,
                                 const Criterion& criterion, Estimand estimand, Errors errors, Notes& notes);

}  // namespace hetra::diffs
