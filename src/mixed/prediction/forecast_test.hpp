// Forecasts reach where no row has tested the model: trends bend, and noise grows. So their intervals are
// tested on each domain's last rows.
#pragma once

#include "mixed/crossproducts/domain_set.hpp"

namespace hetra::diffs {

/// Collective. The factor by which the intervals must widen to cover 95% of the last fifth of these domains'
/// rows, when those are forecast from the rest. It is 1 unless they cover less than chance can explain.
double forecast_widening(Communicator& ranks, const DomainSet& domains, const Fit& fit);

}  // namespace hetra::diffs
