// Could the valley between subgroups be chance? Of all densities with one peak, the flat one leaves valleys
// most easily, as in Hartigan's dip test. So the deepest valley along the line through two centres is
// compared with those of as many domains that are spread evenly.
#pragma once

#include "subgroups/mixture/mode_merging.hpp"

namespace hetra::diffs {

/// A normal density, which is not flat, passes this level far more rarely still.
constexpr double kSignificantValley = 0.02;

/// Collective. The p value of one peak, for at least two modes. It is never below 0.001.
double valley_p_value(MixtureLikelihood& likelihood, const MergedModes& modes);

}  // namespace hetra::diffs
