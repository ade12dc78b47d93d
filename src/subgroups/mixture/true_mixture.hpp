#pragma once

#include "subgroups/mixture/mixture_likelihood.hpp"

namespace hetra::diffs {

/// For sums that only approximate their domains' likelihoods: the true likelihood of a mixture of normal
/// components. The noise variance is 1, and there is one rank.
class TrueMixture {
 public:
  struct Fitted {
    Eigen::VectorXd global;
    Mixture mixture;        ///< in the start's basis; its log-likelihood is on the sums' scale
    Matrix probabilities;   ///< for each domain, of each component
    Regression regression;  ///< with a subgroup for each component
  };

  virtual ~TrueMixture() = default;
  /// The maximum near this start, without the domains that are left out. `is_left_out` may be empty.
  [[nodiscard]] virtual Fitted fit(const Eigen::VectorXd& global, const Mixture& start, const Dense& basis,
                                   const std::vector<bool>& is_left_out) const = 0;
};

}  // namespace hetra::diffs
