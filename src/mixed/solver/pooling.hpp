// GLS for a given partition.
//
// With W_i = (I + Z_i G Z_i')^-1, subgroup s has H, the sum of its domains' [X Z y]'W_i [X Z y]. The normal
// matrix is block-arrow: subgroups meet only through beta. With F_s = H_zz^-1 H_z., eliminating every alpha_s
// leaves the Schur complement T = sum_s (H - H_.z F_s), and, in units of the noise variance,
//   beta    = T_xx^-1 T_xy            Cov(beta)    = T_xx^-1
//   alpha_s = F_sy - F_sx beta        Cov(alpha_s) = H_zz^-1 + F_sx Cov(beta) F_sx'
//   u_i     = G Z_i'W_i (y_i - X_i beta - Z_i alpha_s)
// so the cost is linear in the domains and in the subgroups. A term that the others explain is held at zero.
#pragma once

#include "hetra/note.hpp"
#include "mixed/solver/reduced_domains.hpp"

namespace hetra::diffs {

struct Pooled {
  struct Subgroup {
    Eigen::VectorXd coefficients;  ///< beta, then alpha_s
    Dense covariance;              ///< of those; zero for a term that is held
  };
  std::vector<Subgroup> subgroups;
  Dense information;            ///< the sum of all Z'W Z
  double squares = 0;           ///< the weighted residual sum of squares
  double log_determinants = 0;  ///< of the rows' covariance and of the normal matrix
  double freedom = 0;           ///< rows less estimated coefficients
  bool has_unit_noise = false;

  [[nodiscard]] double best_noise() const { return has_unit_noise ? 1 : squares / freedom; }
  /// Minus twice the REML log-likelihood.
  [[nodiscard]] double deviance(double noise) const;
};

Pooled pool(const ReducedDomains& domains, const Partition& partition, const Dense& ratio);

struct VarianceComponents {
  Dense ratio;  ///< G, the effects' covariance over the noise variance
  double noise = 0;
  Covariance form = Covariance::Given;
  Notes notes;
  Convergence convergence;
};

VarianceComponents components_of(const Variances& variances);
Variances variances_of(const VarianceComponents& components);
/// For the domains' centred columns, from the variances of the raw ones.
VarianceComponents given_components(const ReducedDomains& domains, const Variances& variances);
/// G for the raw columns.
Dense raw_ratio(const ReducedDomains& domains, const VarianceComponents& components);

inline Eigen::VectorXd global_coefficients(const Regression& regression, Index global_terms) {
  return as_vector(regression.coefficients.row(0).first(global_terms));
}

/// Adds to each own domain's centre, which is a row, its predicted effect u_i about that.
Matrix with_predicted_effects(const ReducedDomains& domains, const Eigen::VectorXd& global,
                              const Dense& ratio, Matrix centres);

}  // namespace hetra::diffs
