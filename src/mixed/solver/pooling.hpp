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
#include "mixed/crossproducts/reduced_domains.hpp"

namespace hetra::diffs {

/// Which likelihood the coefficients maximise.
struct Criterion {
  bool is_restricted = true;
  std::optional<double> noise = std::nullopt;  ///< if it is known
};

struct Pooled {
  struct Subgroup {
    Eigen::VectorXd coefficients;  ///< beta, then alpha_s
    Dense covariance;              ///< of those; zero for a term that is held
  };
  std::vector<Subgroup> subgroups;
  Dense information;   ///< the sum of all Z'W Z
  double squares = 0;  ///< the weighted residual sum of squares
  /// Of the rows' covariance, and of the normal matrix.
  double log_determinant = 0, fixed_log_determinant = 0;
  Index rows = 0;
  Index coefficients = 0;  ///< that are not held at zero
  const FamilyTraits* family = nullptr;

  /// The known noise variance, or else the best.
  [[nodiscard]] double noise(const Criterion& criterion = {}) const;
  /// Minus twice the log-likelihood at that variance.
  [[nodiscard]] double deviance(const Criterion& criterion = {}) const;
};

/// `sums` are the model's, and `domains` may be from any source. The result lacks the noise's own
/// log-determinant.
Pooled pool(const ReducedLevels& domains, const Sums& sums, Index rows, const Partition& partition,
            const Dense& ratio);
Pooled pool(const ReducedDomains& domains, const Partition& partition, const Dense& ratio);

/// Throws a DataError unless the terms leave a noise variance to estimate.
void require_noise(const ReducedDomains& domains, const Partition& partition);

struct VarianceComponents {
  Dense ratio;  ///< G, the effects' covariance over the noise variance
  double noise = 0;
  Covariance form = Covariance::Given;
  Notes notes;
  Convergence convergence;
  std::vector<Dense> further;  ///< the same for each further random factor
  SerialCorrelation correlation = {};
  Eigen::VectorXd nuisance;  ///< as model/nuisance.hpp lists them
};

VarianceComponents components_of(const Variances& variances);
Variances variances_of(const VarianceComponents& components);
/// For the domains' centred columns, from the variances of the raw ones.
VarianceComponents given_components(const ReducedDomains& domains, const Variances& variances);

inline Eigen::VectorXd global_coefficients(const Regression& regression, Index global_terms) {
  return as_vector(regression.coefficients.row(0).first(global_terms));
}

}  // namespace hetra::diffs
