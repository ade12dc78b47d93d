// Forecasts reach where no row has tested the model: trends bend, and noise grows. So their intervals are
// tested on each domain's last rows.
#pragma once

#include "mixed/crossproducts/domain_set.hpp"

namespace hetra::diffs {

/// Collective. How much the intervals must widen to cover 95% of the last third of some domains' rows, when
/// those are forecast from the rest: not at all, unless they cover less than chance can explain. Under serial
/// correlation these are the domains, in the order of their times. Otherwise a sample's rows go by the term
/// along which their residuals change the least.
Forecasts test_forecasts(Communicator& ranks, const DomainSet& domains, const Fit& fit);

}  // namespace hetra::diffs
