// Variance components by restricted maximum likelihood, with the noise variance profiled out.
//
// The deviance has this gradient in G, where H_i = Z_i'W_i [X Z y], r_s = [-beta; -alpha_s; 1], and C_s is
// the covariance of those coefficients:
//   sum_i Z_i'W_i Z_i  -  sum_i H_i (C_s + r_s r_s' / noise) H_i'
// L-BFGS runs on a triangular factor of G, so every step is a valid covariance and zero can be reached.
#pragma once

#include "core/job.hpp"
#include "mixed/solver/pooling.hpp"

namespace hetra::diffs {

/// Throws a DataError unless the terms leave a noise variance to estimate.
void require_noise(const ReducedDomains& domains);

/// From scratch. Auto compares `isotropic`, Diagonal and Unstructured by BIC.
VarianceComponents estimate_components(const Job& job, const ReducedDomains& domains,
                                       const Partition& partition, Covariance form, Covariance isotropic);

/// The form itself, or for Auto the widest that so many domains can support.
inline Covariance widest_form(Covariance form, Index domains, Index varying_terms) {
  if (form != Covariance::Auto) return form;
  return domains - 1 > varying_terms ? Covariance::Unstructured : Covariance::Diagonal;
}

/// An unstructured G from multiplicative steps alone: near enough for beta and the noise, at a tenth of the
/// cost.
Dense rough_ratio(const Job& job, const ReducedDomains& domains, const Partition& partition);

/// From a start that is near the answer, such as a sample's estimate.
VarianceComponents refine_components(const Job& job, const ReducedDomains& domains,
                                     const Partition& partition, const VarianceComponents& start);

/// Sets variances that are negligible to zero, and adds a note for each way in which the fit is on the
/// boundary.
void settle_boundary(const ReducedDomains& domains, VarianceComponents& components);

}  // namespace hetra::diffs
