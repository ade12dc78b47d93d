#include "numerics/distributions.hpp"

#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <cmath>

namespace hetra {

double chi_square_upper_quantile(Index degrees_of_freedom, double probability) {
  return quantile(complement(boost::math::chi_squared(static_cast<double>(degrees_of_freedom)), probability));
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

double f_upper_tail(double chi_square, Index terms, double degrees_of_freedom) {
  const auto count = static_cast<double>(terms);
  return std::isfinite(degrees_of_freedom)
             ? cdf(complement(boost::math::fisher_f(count, degrees_of_freedom), chi_square / count))
             : cdf(complement(boost::math::chi_squared(count), chi_square));
}

double student_upper_quantile(double degrees_of_freedom, double probability) {
  return quantile(complement(boost::math::students_t(degrees_of_freedom), probability));
}

}  // namespace hetra
