#pragma once

#include "runner/run.hpp"

namespace hetra::experiments {

/// The time to reduce 100,000 rows and ten times that, of 64 columns, to 100 points.
void time_reduction(Run& run);

/// The time to open and search markets of up to 10,000 learnwares, and whether the right ones are found.
void time_search(Run& run);

}  // namespace hetra::experiments
