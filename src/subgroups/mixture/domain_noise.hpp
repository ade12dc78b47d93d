// Each domain's own noise variance. It has a scaled inverse chi-square prior with d degrees of freedom about
// s. With the sum of squares SS that the domain's own regression leaves, on f
// degrees of freedom, its estimate is (d s + SS) / (d + f). Dividing the domain's Gram matrix by that leaves
// the rest of the algebra as it is.
#pragma once

#include <optional>

#include "mixed/crossproducts/reduced_domains.hpp"

namespace hetra::diffs {

struct Noise {
  double variance = 0;            ///< of all domains, or s
  double degrees_of_freedom = 0;  ///< d; 0 if all domains have that variance
};

/// What their own regressions leave of this rank's domains.
struct Residuals {
  std::vector<double> squares, degrees_of_freedom, ranks;

  Residuals(const ReducedDomains& domains, const Eigen::VectorXd& global);
};

/// Collective. The prior that fits best, if BIC prefers it to one variance for all.
std::optional<Noise> unequal_noise(Communicator& ranks, const Residuals& residuals);

/// The parts of the log-likelihood that the mixture's parameters do not change.
struct Constants {
  double log_likelihood = 0;
  std::vector<double> domains_of_rank;
  Index parameters = 0;
};

/// Domains whose Gram matrices are scaled to one noise variance.
class WeighedDomains {
 public:
  WeighedDomains(const ReducedDomains& domains, const Eigen::VectorXd& global, const Noise& noise);

  [[nodiscard]] const ReducedDomains& reduced() const { return weighed_ ? *weighed_ : plain_; }
  [[nodiscard]] const Residuals& residuals() const { return residuals_; }
  [[nodiscard]] const Constants& constants() const { return constants_; }

 private:
  const ReducedDomains& plain_;
  Residuals residuals_;
  Constants constants_;
  std::optional<ReducedDomains> weighed_;
};

}  // namespace hetra::diffs
