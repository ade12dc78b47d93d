#include <cmath>

#include "core/checks.hpp"
#include "hetra/mixed.hpp"
#include "numerics/distributions.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

double wald_p_value(double chi_square, Index terms, double degrees_of_freedom) {
  return terms < 1 || !is_nonnegative(chi_square) || !(degrees_of_freedom > 0)
             ? NAN
             : f_upper_tail(chi_square, terms, degrees_of_freedom);
}

WaldTest wald_test(const Fit& fit, Index subgroup, std::span<const Index> places) {
  const Subgroup& own = fit.subgroups.at(subgroup);
  const Index p = std::ssize(fit.global);
  Dense estimates(1, places.size());
  double degrees_of_freedom = HUGE_VAL;
  for (Index k = 0; k < estimates.size(); ++k) {
    const Index place = places[k];
    require(place >= 0 && place < own.covariance.rows(), "a tested term must be one of the fit's");
    estimates(k) = (place < p ? fit.global[place] : own.coefficients[place - p]).estimate;
    degrees_of_freedom = std::min(degrees_of_freedom, place < p ? fit.global_df[place] : fit.subgroup_df);
  }
  const Dense covariance = as_dense(own.covariance)(places, places);
  const PartialInverse precision = invert_independent(covariance, covariance.diagonal());
  WaldTest test{sandwich(estimates, precision.inverse)(0, 0),
                estimates.size() - std::ssize(precision.dependent)};
  test.p_value = wald_p_value(test.chi_square, test.terms, degrees_of_freedom);
  return test;
}

Inference infer(const Coefficient& coefficient, double degrees_of_freedom) {
  require(degrees_of_freedom > 0, "the degrees of freedom must be positive");
  const auto [estimate, error] = coefficient;
  if (!is_positive(error) || !std::isfinite(estimate / error)) return {NAN, NAN, NAN};
  const double half_width = error * student_upper_quantile(degrees_of_freedom, 0.025);
  const double t = std::min(std::abs(estimate) / error, 1e150);
  return {estimate - half_width, estimate + half_width, f_upper_tail(t * t, 1, degrees_of_freedom)};
}

}  // namespace hetra::diffs
