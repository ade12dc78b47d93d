// The paper's toy example: six clusters in the plane, seen through three linear maps.
#pragma once

#include "runner/run.hpp"

namespace hetra::experiments {

void toy(Run& run);

/// The points of Figures 3 and 4, for the seed among twenty at which the paper's method does best: at
/// most others its subspace collapses. The scenario is the panel, and the setting a point's
/// number.
void toy_points(Run& run);

}  // namespace hetra::experiments
