// The maximum of a mixed model's likelihood. Multiplicative steps find the scale of each factor F. L-BFGS
// then runs on F (I + D) with a triangular D, and for the Laplace approximation also on the coefficients. All
// its variables are scaled to a curvature near 1, so it needs few steps whatever the data's units.
#pragma once

#include "mixed/solver/likelihood.hpp"

namespace hetra::diffs {

/// Of the domains' effects.
struct CovarianceShape {
  Covariance form = Covariance::Unstructured;
  std::vector<Index> blocks;  ///< a number for each varying term; only equals are correlated
  Dense basis;                ///< as `standard_basis` gives it; zero if the covariance cannot be estimated

  [[nodiscard]] Index parameters() const;
};

struct MixedEstimate {
  Point point;
  double deviance = HUGE_VAL;  ///< minus twice the log-likelihood, or the restricted one
  double noise = 1;
  Dense covariance;             ///< of the fixed coefficients
  std::vector<Index> infinite;  ///< the coefficients that separation drives without bound
  Convergence convergence;
};

MixedEstimate estimate_mixed(const Job& job, MixedLikelihood& likelihood, const CovarianceShape& shape);

}  // namespace hetra::diffs
