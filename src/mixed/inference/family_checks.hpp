#pragma once

#include "mixed/solver/likelihood.hpp"

namespace hetra::diffs {

/// Collective. For a family without noise: the dispersion, and the notes on it, on a poor approximation and
/// on separation. The likelihood has all domains, and is at the fit's modes. `infinite` is as it gives them.
void check_family(MixedLikelihood& likelihood, const ReducedDomains& given, Index asked_nodes,
                  std::span<const std::pair<Index, double>> infinite, Fit& fit);

}  // namespace hetra::diffs
