// `backend::WhitenRows` makes rows with AR(1) noise independent, and the optimiser estimates the time of that
// correlation with the variances.
#pragma once

#include "mixed/solver/variance_components.hpp"

namespace hetra::diffs {

/// Collective. About the median time from one row of a domain to its next, in this sample of the sums'
/// domains. It is 0 if none has two rows and `errors` allows that.
double typical_gap(const ReducedDomains& sample, Errors errors);

/// Collective. The estimate with a correlation, or without if BIC prefers that and `errors` lets it choose.
/// Only evenly spaced rows, of which some may be missing, can have a negative one.
Estimate estimate_serial(const std::function<Estimate(const Estimand&)>& estimate, Estimand estimand,
                         Errors errors, const ReducedDomains& domains);

}  // namespace hetra::diffs
