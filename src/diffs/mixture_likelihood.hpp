// The model as a finite mixture with one covariance of effects, for fixed global coefficients and noise
// variance. Everything here is in the standard basis and in units of the noise, so nothing depends on the
// data's units.
#pragma once

#include "diffs/reduced_domains.hpp"

namespace hetra::diffs {

struct Mixture {
  Dense centres;  ///< a row for each component
  Eigen::VectorXd shares;
  Dense covariance;
  Covariance form = Covariance::Given;
  double bic = 0;
  bool has_converged = false;  ///< in its last run of EM

  [[nodiscard]] Index size() const { return centres.rows(); }
};

/// Sums over the domains, weighted by their probability of being in one component.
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
};

/// Of this rank's domains.
struct Assignment {
  std::vector<Index> labels;
  std::vector<double> probability;
  std::vector<double> misfit;
};

/// One domain's own A and b, and its component.
struct Misfit {
  ComponentSums sums;
  Index component = 0;
};

class MixtureLikelihood {
 public:
  MixtureLikelihood(const ReducedDomains& domains, Dense basis, Eigen::VectorXd global, double noise);

  [[nodiscard]] Index domains() const { return domains_.size(); }
  MixtureSums sums(const Mixture& mixture, bool detailed);
  /// `metric` weighs a domain's score into its misfit.
  Assignment assign(const Mixture& mixture, const Dense& metric);
  /// The domain, on any rank, that its component fits least.
  Misfit worst_fit(const Mixture& mixture, const Dense& metric);

 private:
  /// Brings the records up to this covariance, and returns them.
  backend::Rows<const double> records(const Dense& covariance);
  [[nodiscard]] ComponentSums standardise(const double* record) const;

  const ReducedDomains& domains_;
  Dense basis_;
  Dense scaled_basis_;  ///< takes a centre to the data's units
  Eigen::VectorXd global_;
  double noise_;
  int q_;
  Dense current_;
  backend::Buffer<double> records_;
};

}  // namespace hetra::diffs
