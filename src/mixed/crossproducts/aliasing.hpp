#pragma once

#include "mixed/crossproducts/sums.hpp"

namespace hetra::diffs {

/// Collective. The terms that no others explain, judged on the columns as `common` centres them on all ranks.
Terms independent_terms(Communicator& ranks, const Sums& sums, const Centring& common);

}  // namespace hetra::diffs
