// What the variances' own errors mean for a fit's results. All are collective.
#pragma once

#include "mixed/inference/fit_result.hpp"
#include "mixed/solver/sensitivity.hpp"

namespace hetra::diffs {

/// At the optimum that the likelihood has reached. Under the Laplace
/// approximation this also settles the estimate's covariance.
Uncertainty measure_uncertainty(MixedLikelihood& likelihood, const Estimand& estimand, Estimate& estimate);

/// Once the estimate has its excess.
void add_excesses(const MixedLikelihood& likelihood, const Estimate& estimate, Uncertainty& uncertainty);

/// The Gram matrix of the sums' centred terms, then those of the sparse categories, and last the response,
/// with the rows' weights. `of_dense` is that without the sparse ones.
Dense design_gram(Communicator& ranks, const Sums& sums, const Dense& of_dense);

/// For one subgroup. `gram` is the design's, with the response's column last, and gives the origin.
FixedEffects fixed_effects(const Sums& sums, const Estimates& estimates, Index subgroup, const Dense& gram);

/// From the fit's variances. It adds a note if some have no estimate.
void list_variances(const Sums& sums, const Uncertainty& uncertainty, Fit& fit);

}  // namespace hetra::diffs
