#pragma once

#include "mixed/crossproducts/sums.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

/// Collective. The terms that others explain, judged on the columns as `common` centres them on all ranks.
std::vector<Alias> find_aliases(Communicator& ranks, const Sums& sums, const Centring& common);

/// The `dependent` columns of a Gram matrix of so many rows, as sums of the `free` ones. The centring's
/// origin may end before the columns do.
std::vector<Alias> aliases_in(const Dense& gram, Index rows, const std::vector<std::string>& terms,
                              const Centring& centring, const std::vector<Index>& free,
                              const std::vector<Index>& dependent);

}  // namespace hetra::diffs
