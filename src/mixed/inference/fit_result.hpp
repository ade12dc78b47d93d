// From estimates in the centred columns to the result as users get it.
#pragma once

#include "mixed/solver/pooling.hpp"

namespace hetra::diffs {

/// A regression whose subgroups are those of a partition, in its order.
struct Estimates {
  Regression regression;
  VarianceComponents components;
  double reml_log_likelihood = 0;
  Index coefficients = 0;  ///< that are not held at zero
  /// Of the mixture search, for each domain and subgroup, and their means over the domains; otherwise empty.
  Matrix probabilities;
  std::vector<double> shares;
  std::optional<Regression> plain;
};

/// GLS for the partition at these variances.
Estimates pooled_estimates(const ReducedDomains& domains, const Partition& partition,
                           const VarianceComponents& components);

/// The degrees of freedom of a coefficient that only differences between domains determine.
double freedom_between(const ReducedDomains& domains, Index subgroups);

/// With runs of digits as numbers.
std::vector<std::string> in_name_order(std::vector<std::string> names);

/// Without a report. The subgroups are put in order.
Fit make_fit(const ReducedDomains& domains, const Partition& partition, const Estimates& estimates);

}  // namespace hetra::diffs
