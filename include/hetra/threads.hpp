// The threads on which hetra works. Each thread that calls hetra has its own helpers, which start when they
// are first needed, and end with it or before it forks.
#pragma once

#include <functional>

#include "hetra/matrix.hpp"

namespace hetra {

/// Calls task(0) ... task(count - 1) in any order, on this thread and on up to `threads` - 1 helpers, and
/// throws what a task has thrown. Inside another task, or inside an OpenMP region that allows no further
/// nesting, this thread does them all.
HETRA_API void parallel_for(int threads, Index count, const std::function<void(Index)>& task);

/// Lets an idle one of those helpers call `work`, which must not throw. Perhaps none ever will.
HETRA_API void offer_to_helpers(int threads, std::function<void()> work);

}  // namespace hetra
