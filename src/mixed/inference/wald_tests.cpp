#include <cmath>

#include "core/checks.hpp"
#include "hetra/mixed.hpp"
#include "numerics/distributions.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

double wald_p_value(double chi_square, Index terms, double freedom) {
  return terms < 1 || !is_nonnegative(chi_square) || !(freedom > 0)
             ? NAN
             : f_upper_tail(chi_square, terms, freedom);
}

WaldTest wald_test(const Fit& fit, Index subgroup, std::span<const Index> places) {
  const Subgroup& own = fit.subgroups.at(subgroup);
  const Index p = std::ssize(fit.global);
  Dense estimates(1, places.size());
  double freedom = HUGE_VAL;
  for (Index k = 0; k < estimates.size(); ++k) {
    const Index place = places[k];
    require(place >= 0 && place < own.covariance.rows(), "a tested term must be one of the fit's");
    estimates(k) = (place < p ? fit.global[place] : own.coefficients[place - p]).estimate;
    freedom = std::min(freedom, place < p ? fit.global_freedom[place] : fit.subgroup_freedom);
  }
  const Dense covariance = as_dense(own.covariance)(places, places);
  const PartialInverse precision = invert_independent(covariance, covariance.diagonal());
  WaldTest test{sandwich(estimates, precision.inverse)(0, 0),
                estimates.size() - std::ssize(precision.dependent)};
  test.p_value = wald_p_value(test.chi_square, test.terms, freedom);
  return test;
}

Inference infer(const Coefficient& coefficient, double freedom) {
  require(freedom > 0, "the degrees of freedom must be positive");
  const auto [estimate, error] = coefficient;
  if (!is_positive(error) || !std::isfinite(estimate / error)) return {NAN, NAN, NAN};
  const double half_width = error * student_upper_quantile(freedom, 0.025);
  const double t = std::min(std::abs(estimate) / error, 1e150);
  return {estimate - half_width, estimate + half_width, f_upper_tail(t * t, 1, freedom)};
}

}  // namespace hetra::diffs
