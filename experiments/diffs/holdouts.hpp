#pragma once

#include "runner/run.hpp"

namespace hetra::experiments {

/// Errors on rows that played no part in a fit, nor in placing their domain.
void holdouts(Run& run);

}  // namespace hetra::experiments
