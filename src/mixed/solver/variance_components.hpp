// Where the optimiser starts, and which form of covariance is taken. All are collective.
#pragma once

#include "mixed/solver/optimiser.hpp"

namespace hetra::diffs {

/// Domains, and a sample of them on which everything that needs many passes is done first.
struct Sampled {
  ReducedDomains sample, all;

  Sampled(const Job& job, const DomainSet& set, const MixtureOptions& options)
      : sample(job, set.sample(job.ranks(), options.sample, options.seed)), all(job, job.backend(), set) {}
};

/// From scratch. Auto compares the isotropic, diagonal and unstructured forms by BIC.
Estimate estimate_components(MixedLikelihood& likelihood, Estimand estimand);

/// The same with a start on the sample, where that is worth it. `likelihood` is that of all, and `labels` are
/// for all the sums' domains.
Estimate estimate_components(MixedLikelihood& likelihood, const ReducedDomains& sample,
                             std::span<const Index> labels, Estimand estimand);

/// Whether the likelihood is not exact, and quadrature can take the Laplace approximation's place.
bool takes_quadrature(const MixedLikelihood& likelihood);

/// From the Laplace approximation's estimate, that with so many nodes. With 0 it adds nodes for as long as
/// they move some estimate by a tenth of its standard error. The likelihood is left with the result's nodes.
Estimate integrate(MixedLikelihood& likelihood, Estimand estimand, Estimate laplace, Index nodes);

/// An unstructured G of one subgroup from multiplicative steps alone: near enough for beta and the noise, at
/// a tenth of the cost.
Dense rough_ratio(const ReducedDomains& domains);

}  // namespace hetra::diffs
