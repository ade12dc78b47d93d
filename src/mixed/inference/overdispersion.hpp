// Binomial or Poisson rows that vary more than their family allows. A score that should have the variance w
// then has w (1 + e), with e = linear + quadratic w as the squared Pearson residuals suggest. The
// coefficients' covariance C gains the sandwich
//   C X'R'R' W diag(e) R R X C,   R = I - A H^-1 A'W.
// R X is what the effects leave of the columns. The estimated variances have already taken in the part of the
// excess that lies between levels, which the second R takes out.
#pragma once

#include "mixed/inference/fit_result.hpp"
#include "mixed/solver/optimiser.hpp"

namespace hetra::diffs {

/// Beyond chance, by the sums of `backend::PearsonSquares` over all rows.
bool is_overdispersed(const double* sums, Index coefficients);

/// Collective, at the modes. Where the family can have it, this sets the estimates' dispersion, and if that
/// is high beyond chance their overdispersion and the estimate's excess.
void measure_overdispersion(MixedLikelihood& likelihood, Estimate& estimate, Estimates& estimates);

}  // namespace hetra::diffs
