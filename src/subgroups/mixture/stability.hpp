#pragma once

#include "subgroups/mixture/mode_merging.hpp"

namespace hetra::diffs {

/// Hubert and Arabie's index from a table of counts: 1 for equal partitions, about 0 for unrelated ones.
double adjusted_rand_index(const Dense& counts);

/// Collective. Searches two random halves of the likelihood's domains, places all the domains by each result,
/// and returns how well the two agree. Each search starts from the single component `start`.
/// `found` is what all the domains gave. If its adoption turns on it, it `decides`, and is
/// measured with more care.
double stability(MixtureLikelihood& likelihood, const MixtureOptions& options, const Mixture& start,
                 const MergedModes& found, bool decides);

}  // namespace hetra::diffs
