// From estimates in the centred columns to the result as users get it.
#pragma once

#include "mixed/solver/pooling.hpp"

namespace hetra::diffs {

/// What the variances' own errors mean for the results.
struct Uncertainty {
  /// For each subgroup, those of `FixedEffects` in the centred columns.
  std::vector<Dense> covariances;
  std::vector<std::vector<Dense>> slopes;
  std::vector<Dense> excesses;     ///< that overdispersion adds to them, if there is any
  Eigen::VectorXd sparse_freedom;  ///< the degrees of freedom of the sparse categories' coefficients
  /// For the noise and each random term: the standard errors of the logarithms of its variances, and off the
  /// diagonal of Fisher's z. One is infinite if the data leave it open, and NaN if it was not measured.
  std::vector<Dense> variance_errors;
  Eigen::VectorXd nuisance_errors;  ///< of `reported_nuisance`, likewise
  bool is_arbitrary = false;        ///< whether the coefficients' errors rest on a variance that is left open
};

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
  Uncertainty uncertainty;
  Nuisance nuisance;                 ///< with thresholds that add up to 0
  std::optional<double> dispersion;  ///< as in `Fit`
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

/// The subgroups, largest first. Equals go by their domains' names, so that the order of the rows does not
/// matter.
std::vector<Index> subgroups_in_order(Communicator& ranks, const Partition& partition,
                                      const std::vector<std::string>& names);

/// Without a report and the likelihoods. `effects` has each subgroup's, and the subgroups are put in order.
Fit make_fit(const ReducedDomains& domains, const Partition& partition, const Estimates& estimates,
             std::vector<FixedEffects> effects);

}  // namespace hetra::diffs
