// The nuisance parameters as users get them.
#pragma once

#include "mixed/solver/likelihood.hpp"

namespace hetra::diffs {

/// At the likelihood's last parameters. A Gaussian dispersion takes in the noise variance, and without
/// subgroups the thresholds take in the intercept.
Eigen::VectorXd reported_nuisance(const MixedLikelihood& likelihood);

/// `errors` are as `Uncertainty` has them, or empty. Those that are infinite get a note.
Nuisance nuisance_of(const MixedLikelihood& likelihood, VarianceComponents& components,
                     const Eigen::VectorXd& errors);

/// For an ordinal fit without subgroups, as the package ordinal reports one.
void move_intercept_to_thresholds(const Sums& sums, Fit& fit);

}  // namespace hetra::diffs
