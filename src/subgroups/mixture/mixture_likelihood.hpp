// The model as a finite mixture with one covariance of effects, for fixed global coefficients and noise
// variance. Everything here is in the standard basis and in units of the noise, so nothing depends on the
// data's units.
#pragma once

#include <algorithm>

#include "mixed/solver/pooling.hpp"
#include "subgroups/mixture/domain_noise.hpp"

namespace hetra::diffs {

struct Mixture {
  Dense centres;  ///< a row for each component
  Eigen::VectorXd shares;
  Dense covariance;  ///< under heavy tails, the scale matrix
  Covariance form = Covariance::Given;
  double tail_df = 0;  ///< of Student's t; 0 for the normal distribution
  // From its last run of EM.
  Index covariance_parameters = 0;
  double log_likelihood = 0;
  double bic = 0;
  bool has_converged = false;

  [[nodiscard]] Index size() const { return centres.rows(); }
  [[nodiscard]] Index parameters() const {
    return size() * (centres.cols() + 1) - 1 + covariance_parameters + static_cast<Index>(tail_df > 0);
  }
};

/// The fewest domains that make a subgroup: five, but less where five would be much of all domains.
inline double least_subgroup(double domains) { return std::clamp(0.06 * domains, 2.0, 5.0); }

/// One component at the origin, with the identity for its covariance.
Mixture single_component(Covariance form, Index terms);
Mixture with_component(Mixture mixture, const Dense& centre, double share);
/// The last component takes its place.
Mixture without_component(Mixture mixture, Index component);
/// The covariance of centres, which are rows, with these shares.
Dense scatter(const Dense& centres, const Eigen::VectorXd& shares);
/// A regression's subgroups as normal components.
Mixture as_mixture(const Regression& regression, std::span<const double> shares,
                   const VarianceComponents& components, const Dense& basis);

/// Sums over the domains, weighted by their probability of being in one component. All but the count also
/// have the weight of the tails.
struct ComponentSums {
  double count = 0;
  Dense information;    ///< of A
  Dense pull;           ///< of b, as a row
  Dense spread;         ///< of score score'; only in detail
  double log_rest = 0;  ///< the unweighted sum of log(1 - probability); only in detail
};

struct MixtureSums {
  double log_likelihood = 0;
  std::vector<ComponentSums> components;
  Dense information;  ///< the unweighted sum of A; only in detail

  /// Of all components.
  [[nodiscard]] Dense spread() const;
};

/// Of this rank's domains.
struct Assignment {
  std::vector<Index> labels;
  std::vector<double> distances;  ///< squared, from those components
  std::vector<double> misfit;
  Matrix probabilities;  ///< of each component
};

/// One domain's own A and b, and its component.
struct Misfit {
  ComponentSums sums;
  Index component = 0;
};

class MixtureLikelihood {
 public:
  MixtureLikelihood(const ReducedDomains& domains, Dense basis, Eigen::VectorXd global, double noise,
                    Constants constants = {});
  /// The same on other domains. Its values can be compared with each other, but lack a constant.
  [[nodiscard]] MixtureLikelihood on(const ReducedDomains& domains) const;

  [[nodiscard]] Index domains() const { return domains_.size(); }
  [[nodiscard]] const ReducedDomains& reduced() const { return domains_; }
  /// Those that are fitted outside the mixture.
  [[nodiscard]] Index other_parameters() const { return constants_.parameters; }
  MixtureSums sums(const Mixture& mixture, bool detailed);
  /// `metric` weighs a domain's score into its misfit.
  Assignment assign(const Mixture& mixture, const Dense& metric);
  /// Calls visit(A and b) on each of this rank's domains in turn.
  void for_each_domain(const Dense& covariance, const std::function<void(const ComponentSums&)>& visit);
  /// The domain, on any rank, that its component fits least.
  Misfit worst_fit(const Mixture& mixture, const Dense& metric);

 private:
  /// Brings the records up to this covariance, and returns them.
  backend::Rows<const double> records(const Dense& covariance);
  /// From A and b at the start of a record.
  [[nodiscard]] ComponentSums standardise(const double* record) const;
  [[nodiscard]] double constant(double tail_df) const;

  const ReducedDomains& domains_;
  Dense basis_;
  Dense scaled_basis_;  ///< takes a centre to the data's units
  Eigen::VectorXd global_;
  double noise_;
  int q_;
  Constants constants_;
  Dense current_;
  backend::Buffer<double> records_;
};

}  // namespace hetra::diffs
