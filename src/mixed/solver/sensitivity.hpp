// How well an optimum determines the variances, and how the results move with them. The deviance's curvature
// H comes from differences of its exact gradient, in the entries of each covariance's Cholesky factor. A
// variance on the boundary then moves nothing at first order, and counts as known. The estimates have the
// covariance 2 H^-1, whose eigenvectors are their independent parts.
#pragma once

#include "mixed/solver/optimiser.hpp"

namespace hetra::diffs {

/// The noise variance, each random term's covariance for its raw columns, and then what the caller watches.
using Watched = std::vector<Dense>;

struct Sensitivity {
  Watched values;
  /// Their changes for one standard error of each independent part.
  std::vector<Watched> slopes;
  /// The same for a change of about the variances' own size, along each direction that the data leave open.
  std::vector<Watched> drifts;
  /// Of too many parameters, only each covariance's scale was moved. It stands for them in the coefficients'
  /// errors, and says nothing of the single variances.
  bool is_rough = false;
  bool moves_coefficients = false;  ///< whether those of a Laplace approximation were among the parts
};

/// Collective. `watch` gives matrices from the likelihood's last evaluation. Under the Laplace approximation
/// the estimate's covariance then also allows for the errors of the variances and the nuisance parameters, as
/// lme4's does.
Sensitivity measure_sensitivity(MixedLikelihood& likelihood, Estimand estimand, Estimate& estimate,
                                const std::function<Watched()>& watch = {});

}  // namespace hetra::diffs
