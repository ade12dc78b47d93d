#include "numerics/distributions.hpp"

#include <algorithm>
#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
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

using InDoubles =
    boost::math::policies::policy<boost::math::policies::promote_double<false>,
                                  boost::math::policies::overflow_error<boost::math::policies::ignore_error>>;

/// By Newton's method, from Minka's start.
double inverse_digamma(double value) {
  double x = value < -2.22 ? -1 / (value + std::numbers::egamma) : std::exp(value) + 0.5;
  for (int step = 0; step < 2; ++step)
    x -= (boost::math::digamma(x, InDoubles()) - value) / boost::math::trigamma(x, InDoubles());
  return x;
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

// A small shape leaves that logarithm far too skewed for an expansion, so this takes Barndorff-Nielsen's
// saddlepoint deviate. Each saddlepoint t belongs to one quantile, so the search runs over t.
double gamma_mixture_quantile(double log_mean, double log_variance, double shape, bool is_count, double z) {
  // From here on a gamma variable counts as constant, since differences of its lgamma lose their digits.
  constexpr double kLarge = 1e7;
  const double r = std::clamp(shape, 1e-6, kLarge);
  const auto log_gamma = [](double x) { return boost::math::lgamma(x, InDoubles()); };
  const double constant = log_gamma(r);
  double quantile = 0;
  const auto miss = [&](double t) {
    double cumulant = (log_mean + log_variance * t / 2 - std::log(r)) * t + log_gamma(r + t) - constant;
    const double slope = log_mean + log_variance * t - std::log(r) + boost::math::digamma(r + t, InDoubles());
    double curvature = log_variance + boost::math::trigamma(r + t, InDoubles());
    quantile = std::exp(slope);
    if (is_count && quantile < kLarge) {
      const double rest = inverse_digamma(slope);  // k + 1 - t
      quantile = rest + t - 1;
      if (quantile <= -1) return -1e3;
      cumulant += log_gamma(rest) - log_gamma(rest + t);
      curvature += boost::math::trigamma(rest, InDoubles());
    } else {
      cumulant -= t * slope;
    }
    const double root = std::copysign(std::sqrt(std::max(0.0, -2 * cumulant)), t);
    return (std::abs(root) < 1e-3 ? root : root + std::log(t * std::sqrt(curvature) / root) / root) - z;
  };
  if (!std::isfinite(log_mean + log_variance) || !std::isfinite(z)) return z < 0 ? 0 : std::exp(log_mean + z);
  const double step =
      (std::abs(z) + 1) / std::sqrt(log_variance + 1 / r + (is_count ? 1 / (1 + std::exp(log_mean)) : 0));
  double low = -r * step / (r + step);
  double high = step;
  for (int tries = 0; tries < 40 && miss(low) > 0; ++tries) low = std::max(2 * low, (low - r) / 2);
  for (int tries = 0; tries < 60 && miss(high) < 0; ++tries) high *= 2;
  const double below = miss(low);
  const double above = miss(high);
  if (const bool brackets = below < 0 && above > 0; !brackets) return below < 0 ? HUGE_VAL : 0;
  std::uintmax_t steps = 60;
  miss(boost::math::tools::toms748_solve(miss, low, high, below, above,
                                         boost::math::tools::eps_tolerance<double>(24), steps)
           .second);
  return is_count ? std::max(0.0, std::ceil(quantile)) : quantile;
}

double f_upper_tail(double chi_square, Index terms, double degrees_of_freedom) {
  const auto count = static_cast<double>(terms);
  return std::isfinite(degrees_of_freedom)
             ? cdf(complement(
                   boost::math::fisher_f_distribution<double, InDoubles>(count, degrees_of_freedom),
                   chi_square / count))
             : cdf(complement(boost::math::chi_squared_distribution<double, InDoubles>(count), chi_square));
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
