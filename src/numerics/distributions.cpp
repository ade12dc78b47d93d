#include "numerics/distributions.hpp"

#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <numbers>

namespace hetra {
namespace {

/// By Gauss's rule on equal panels.
template <class Function>
double integral(const Function& function, double from, double to, int panels) {
  const double width = (to - from) / panels;
  double sum = 0;
  for (int k = 0; k < panels; ++k)
    sum += boost::math::quadrature::gauss<double, 15>::integrate(function, from + k * width,
                                                                 from + (k + 1) * width);
  return sum;
}

/// With a known deviation. Where the largest mean is z, some other lies more than the range below it.
double normal_range_tail(double range, double means) {
  const auto below = [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
  const auto density = [&](double z) {
    const double all = below(z);
    return std::exp(-z * z / 2) * std::pow(all, means - 1) *
           -std::expm1((means - 1) * std::log1p(-below(z - range) / all));
  };
  return means / std::sqrt(2 * std::numbers::pi) * integral(density, range / 2 - 7, range / 2 + 7, 6);
}

}  // namespace

double chi_square_upper_quantile(double degrees_of_freedom, double probability) {
  return quantile(complement(boost::math::chi_squared(degrees_of_freedom), probability));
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

// The estimated deviation is e^t, where t has a density in proportion to exp(freedom (t - (e^2t - 1) / 2)).
double range_upper_tail(double range, Index means, double degrees_of_freedom) {
  const auto count = static_cast<double>(means);
  if (!(degrees_of_freedom < 1e7)) return std::min(1.0, normal_range_tail(range, count));
  const auto weight = [&](double t) { return std::exp(degrees_of_freedom * (t - std::expm1(2 * t) / 2)); };
  const double spread = 6 / std::sqrt(degrees_of_freedom);
  const double from = -spread - 20 / degrees_of_freedom;
  const double to = std::log1p(spread);
  const int panels = 2 + static_cast<int>(std::min(to - from, 40.0));
  const double tail = integral(
      [&](double t) { return weight(t) * normal_range_tail(range * std::exp(t), count); }, from, to, panels);
  return std::min(1.0, tail / integral(weight, from, to, panels));
}

// It lies between the quantile for one pair and Bonferroni's for all.
double range_upper_quantile(Index means, double degrees_of_freedom, double probability) {
  const auto for_pairs = [&](Index pairs) {
    return std::numbers::sqrt2 *
           student_upper_quantile(degrees_of_freedom, probability / 2 / static_cast<double>(pairs));
  };
  std::uintmax_t steps = 40;
  return boost::math::tools::toms748_solve(
             [&](double range) { return range_upper_tail(range, means, degrees_of_freedom) - probability; },
             0.99 * for_pairs(1), 1.01 * for_pairs(means * (means - 1) / 2),
             boost::math::tools::eps_tolerance<double>(26), steps)
      .first;
}

}  // namespace hetra
