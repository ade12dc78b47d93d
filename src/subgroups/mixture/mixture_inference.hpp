// Estimates and standard errors that allow for doubt about the domains' subgroups.
//
// Pooling each domain with its most probable subgroup treats a guess as known. The guess has absorbed some of
// the effects, so the centres come out too far apart and all errors too small. Here Newton's method instead
// takes the mixture's own likelihood to its maximum over beta, the centres, the shares and the effects'
// variances. The covariance is the sandwich J^-1 K J^-1 of the observed information J and the products K of
// the domains' scores, raised to J^-1 in any direction in which it is smaller.
#pragma once

#include "mixed/solver/working_model.hpp"
#include "subgroups/mixture/mode_merging.hpp"

namespace hetra::diffs {

/// A mixture in a basis and in units of a noise variance, with the global coefficients.
struct MixturePoint {
  Dense basis;
  Eigen::VectorXd global;
  double noise = 1;
  MergedModes modes;
};

struct MixtureEstimates {
  Regression regression;  ///< without its variances
  Convergence convergence;
  /// At the maximum, in the start's basis. Its log-likelihood, and the probabilities of its components for
  /// each own domain, are there only under the Laplace approximation.
  Mixture mixture;
  Matrix probabilities;
};

/// Collective. `weighed` has the domains that are no outliers, with the search's weights.
/// `degrees_of_freedom` is how many of them there are beyond the coefficients that only differences between
/// domains determine. `laplace` is null unless their sums only approximate their likelihood.
MixtureEstimates estimate_mixture(const ReducedDomains& weighed, const MixturePoint& start,
                                  double degrees_of_freedom, DomainLikelihood* laplace,
                                  double bar = -HUGE_VAL);

/// Estimates that rest on unstable subgroups are as doubtful as those. This widens the global coefficients'
/// errors until two of them reach the plain model's estimates, and carries that on to the centres.
void allow_for_plain_model(Regression& regression, const Regression& plain, Index global_terms);

/// Collective. The effects' covariance over the noise variance, about the regression's centres, when each
/// domain belongs to each subgroup with its probability. `start` is that of a partition, and gives the form
/// and the noise.
Dense soft_ratio(const ReducedDomains& sample, const ReducedDomains& all, const Regression& regression,
                 std::span<const double> shares, const VarianceComponents& start, bool is_restricted);

}  // namespace hetra::diffs
