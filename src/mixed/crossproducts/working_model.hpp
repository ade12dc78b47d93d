// The linear mixed model of the domains alone that touches a fitted model at its modes. Its rows have the
// last reweighting's weights, and the working response
//   x'beta + z'(alpha_s + u_i) + score / weight,
// from which the offset and all other effects are gone. Its predicted effects are the fitted model's modes.
//
// With g / 2 taken from each score (likelihood.hpp), its equations for beta are also those of the Laplace
// approximation. The subgroup search runs on that version.
#pragma once

#include "mixed/solver/likelihood.hpp"
#include "mixed/solver/pooling.hpp"

namespace hetra::diffs {

/// A design's rows, grouped by domain.
struct DomainRows {
  std::vector<Index> starts;
  std::vector<Index> sources;  ///< each row's place in the design
  Matrix terms;                ///< [X Z]
  std::vector<double> responses, priors;
  std::vector<double> known;  ///< the offset and all effects that are not the domains' model's
};

/// At the likelihood's last modes, which are the point's. Its design must have all domains.
DomainRows rows_by_domain(const MixedLikelihood& likelihood, const Point& point,
                          std::span<const Index> labels);

/// `sums` has the terms, the domains' names and the centring. With `weight_slopes`, which are each row's g,
/// the result is for a search and has folds.
Sums working_sums(const Job& job, Sums sums, const MixedLikelihood& likelihood, const DomainRows& rows,
                  std::span<const double> weight_slopes = {});

/// Minus twice the log-likelihood of such a model, at these estimates.
double working_deviance(const ReducedDomains& domains, std::span<const Index> labels,
                        const Regression& regression);

}  // namespace hetra::diffs
