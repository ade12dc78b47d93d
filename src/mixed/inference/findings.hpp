// What a fit of rows reports beyond the domains' linear model.
#pragma once

#include "mixed/solver/estimation.hpp"

namespace hetra::diffs {

/// A model at its estimates. The likelihood has all rows, and is at the estimate's modes.
struct FittedRows {
  const Observations& observations;
  MixedLikelihood& likelihood;
  const MixedEstimate& estimate;
};

/// Sets the other factors' variances that are negligible to zero, with a note.
void settle_factors(const Observations& observations, const MixedLikelihood& likelihood, Factors& factors,
                    Notes& notes);

/// The effects of the other factors and the sparse terms, all degrees of freedom, the dispersion, and the
/// notes on those and on separation.
void add_findings(const Job& job, const FittedRows& fitted, Fit& fit);

}  // namespace hetra::diffs
