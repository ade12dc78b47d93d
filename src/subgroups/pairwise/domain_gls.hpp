#pragma once

#include "core/job.hpp"
#include "mixed/crossproducts/sums.hpp"

namespace hetra::diffs {

DomainEstimates domain_gls(const Job& job, const Sums& sums, const Variances& variances);

/// Throws a DataError that names the singular domains, and says why for the first.
void require_full_rank(const Sums& sums, const DomainEstimates& estimates);

}  // namespace hetra::diffs
