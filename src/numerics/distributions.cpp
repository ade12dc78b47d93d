#include "numerics/distributions.hpp"

#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/minima.hpp>
#include <cmath>

#include "core/checks.hpp"
#include "hetra/mixed.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

double chi_square_upper_quantile(Index freedom, double probability) {
  return quantile(complement(boost::math::chi_squared(static_cast<double>(freedom)), probability));
}

double normal_upper_quantile(double probability) {
  return quantile(complement(boost::math::normal(), probability));
}

// Y <= k when a Gamma(k + 1) variable exceeds the mean. The logarithm of that variable has the cumulants
// digamma, trigamma and about -trigamma^2, and its difference from the mean's has a Cornish-Fisher quantile.
double count_quantile(double log_mean, double log_variance, double z) {
  const auto suffices = [&](double k) {
    const double own = boost::math::trigamma(k + 1);
    const double variance = own + log_variance;
    return boost::math::digamma(k + 1) - z * std::sqrt(variance) - own * own / variance * (z * z - 1) / 6 >=
           log_mean;
  };
  const double guess = std::exp(log_mean + z * std::sqrt(log_variance));
  // Whole numbers end there, and the Poisson noise has long been negligible.
  if (!(guess < 1e15)) return guess;
  double low = -1;
  double high = std::ceil(guess) + 1;
  while (!suffices(high)) high *= 2;
  while (high - low > 1) {
    const double middle = std::floor((low + high) / 2);
    (suffices(middle) ? high : low) = middle;
  }
  return high;
}

double wald_p_value(double chi_square, Index terms, double freedom) {
  if (terms < 1 || !is_nonnegative(chi_square) || !(freedom > 0)) return NAN;
  const auto count = static_cast<double>(terms);
  return std::isfinite(freedom) ? cdf(complement(boost::math::fisher_f(count, freedom), chi_square / count))
                                : cdf(complement(boost::math::chi_squared(count), chi_square));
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

double brent_minimum(const std::function<double(double)>& function, double low, double high, int bits) {
  return boost::math::tools::brent_find_minima(function, low, high, bits).first;
}

Inference infer(const Coefficient& coefficient, double freedom) {
  require(freedom > 0, "the degrees of freedom must be positive");
  const auto [estimate, error] = coefficient;
  if (!is_positive(error) || !std::isfinite(estimate / error)) return {NAN, NAN, NAN};
  const boost::math::students_t t(freedom);
  const double half_width = error * quantile(complement(t, 0.025));
  return {estimate - half_width, estimate + half_width, 2 * cdf(complement(t, std::abs(estimate) / error))};
}

}  // namespace hetra::diffs
