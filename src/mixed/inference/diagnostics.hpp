#pragma once

#include "mixed/crossproducts/reduced_domains.hpp"

namespace hetra::diffs {

/// Collective. Notes the global terms for which a coefficient for each domain would plainly fit better.
void note_varying_globals(const ReducedDomains& domains, const Eigen::VectorXd& global, Notes& notes);

}  // namespace hetra::diffs
