// The linear mixed model of the domains alone that touches a fitted model at its modes. Its rows are
// whitened, or have the last reweighting's weights and the working response
//   x'beta + z'(alpha_s + u_i) + score / weight,
// from which the offset and all other effects are gone. Its predicted effects are the fitted model's modes.
//
// With g / 2 taken from each score (likelihood.hpp), its equations for beta are also those of the Laplace
// approximation. The subgroup search runs on that version.
#pragma once

#include "mixed/solver/likelihood.hpp"

namespace hetra::diffs {

enum class WorkingUse { Results, Search };

/// Collective. `likelihood` is that of all domains alone, and at its modes unless it is Gaussian. For a
/// search the sums have folds.
Sums working_sums(MixedLikelihood& likelihood, Index hidden_parameters, WorkingUse use);

/// Collective. Shifts the sums' log-determinants so that this regression has this deviance, by maximum
/// likelihood.
void set_deviance(const Job& job, Sums& sums, std::span<const Index> labels, const Regression& regression,
                  double deviance);

/// The domains' factor and the coefficients, for a likelihood that is not direct. Those that the regression
/// lacks come from `all`.
Parameters parameters_of(const MixedLikelihood& likelihood, const Regression& regression,
                         const Eigen::VectorXd& all = {});

/// A domain's likelihood in each component of a mixture, where the sums only approximate it. The working
/// model expands a domain about one point for all components, which misplaces domains of few rows. This takes
/// a Laplace approximation about each component's own mode. All other effects count as known.
class DomainLikelihood {
 public:
  /// What it needs of a fitted model.
  struct Basis {
    const Sums* sums;
    std::vector<double> known;  ///< as in `LikelihoodOptions`
    double deviance = 0;        ///< that the other effects add
    Eigen::VectorXd nuisance;
  };

  /// `domains` are the working model's.
  DomainLikelihood(const Basis& basis, const ReducedDomains& domains);

  /// Collective. A row of the records of `backend::MixtureInformation` for each own domain, or none if the
  /// likelihood cannot be evaluated. They last until the next call.
  std::optional<backend::Rows<const double>> records(const Eigen::VectorXd& global, const Dense& centres,
                                                     const Dense& factor);
  /// By the last records, each own domain's deviance in each component.
  [[nodiscard]] Dense deviances() const;
  /// What the deviance of all has besides.
  [[nodiscard]] double constant() const { return basis_.deviance + likelihood_.constant(); }
  [[nodiscard]] backend::Backend& backend() const { return likelihood_.rows().backend(); }

 private:
  [[nodiscard]] Index record() const { return basis_.sums->gram_size() + basis_.sums->varying() + 1; }

  const Basis& basis_;
  MixedLikelihood likelihood_;
  std::vector<MixedLikelihood::Modes> modes_;
  Buffer<double> records_;
};

}  // namespace hetra::diffs
