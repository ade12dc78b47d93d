#pragma once

#include "core/job.hpp"
#include "hetra/diffs.hpp"

namespace hetra::diffs {

DomainEstimates domain_gls(const Job& job, const Summaries& summaries, const Variances& variances);

/// Throws a DataError that names the singular domains, and says why for the first.
void require_full_rank(const Summaries& summaries, const DomainEstimates& estimates);

}  // namespace hetra::diffs
