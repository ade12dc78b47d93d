// Under AR(1) noise two rows of a domain have the correlation exp(-gap / correlation_time).
// `backend::WhitenRows` makes them independent, and the optimiser estimates that time with the variances.
#pragma once

#include "mixed/solver/variance_components.hpp"

namespace hetra::diffs {

/// Collective. About the median time from one row of a domain to its next, in this sample of the sums'
/// domains. It is 0 if none has two rows and `errors` allows that.
double typical_gap(const ReducedDomains& sample, Errors errors);

/// Collective. The estimate with a correlation, or without if BIC prefers that and `errors` lets it choose.
Estimate estimate_serial(const std::function<Estimate(const Estimand&)>& estimate, Estimand estimand,
                         Errors errors, Index rows);

}  // namespace hetra::diffs
