// From estimates in the centred columns to the result as users get it.
#pragma once

#include "mixed/solver/pooling.hpp"

namespace hetra::diffs {

/// A regression whose subgroups are those of a partition, in its order.
struct Estimates {
  Regression regression;
  VarianceComponents components;
  double log_likelihood = 0;  ///< restricted, if the fit is
  Index coefficients = 0;     ///< that are not held at zero
  /// Of the mixture search, for each domain and subgroup, and their means over the domains; otherwise empty.
  Matrix probabilities;
  std::vector<double> shares;
  std::optional<Regression> plain;
  std::vector<LevelEffects> factors;
  Matrix effect_errors;  ///< of the own domains, if there are further random factors
};

/// GLS for the partition at these variances.
Estimates pooled_estimates(const ReducedDomains& domains, const Partition& partition,
                           const VarianceComponents& components, bool is_restricted = true);

/// Each own domain's row of `centres` plus its predicted effects about that, and their standard errors.
/// `centre_of` has each domain's row, or is empty if each has its own. The results are for the raw columns.
std::pair<Matrix, Matrix> with_predicted_effects(const ReducedDomains& domains, const Eigen::VectorXd& global,
                                                 const VarianceComponents& components, const Dense& centres,
                                                 std::span<const Index> centre_of);

/// With runs of digits as numbers.
std::vector<std::string> in_name_order(std::vector<std::string> names);

/// Without a report, the likelihoods and the degrees of freedom. The subgroups are put in order.
Fit make_fit(const ReducedDomains& domains, const Partition& partition, const Estimates& estimates);

}  // namespace hetra::diffs
