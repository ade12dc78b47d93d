#pragma once

#include "hetra/diffs.hpp"

namespace hetra::diffs {

/// Collective. The mixture of the paper's model as it stands, with normal effects and one noise variance,
/// whose components are the subgroups. The pairwise search takes its variances.
Fit fit_paper_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options);

}  // namespace hetra::diffs
