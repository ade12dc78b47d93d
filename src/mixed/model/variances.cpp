#include "core/checks.hpp"
#include "hetra/diffs.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

Variances Variances::isotropic(double noise, double effect, Index varying_terms) {
  require(varying_terms > 0, "there must be at least one varying term");
  require(is_nonnegative(effect), "the effect variance must not be negative");
  Variances variances{noise, Matrix(varying_terms, varying_terms)};
  as_dense(variances.effect_covariance).diagonal().setConstant(effect);
  variances.validate(varying_terms);
  return variances;
}

void Variances::validate(Index varying_terms) const {
  require(is_positive(noise), "the noise variance must be positive");
  const auto covariance = as_dense(effect_covariance);
  require(varying_terms > 0 && covariance.rows() == varying_terms && covariance.cols() == varying_terms,
          "the effect covariance needs a row and a column for each varying term");
  const double rounding = 1e-10 * covariance.cwiseAbs().maxCoeff();
  require(covariance.allFinite() && (covariance - covariance.transpose()).cwiseAbs().maxCoeff() <= rounding &&
              spectrum(covariance).values[0] >= -rounding,
          "the effect covariance must be symmetric and positive semidefinite");
}

}  // namespace hetra::diffs
