#include "diffs/distributions.hpp"

#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/tools/minima.hpp>
#include <cmath>

#include "core/checks.hpp"
#include "hetra/diffs.hpp"

namespace hetra::diffs {

double chi_square_upper_quantile(Index freedom, double probability) {
  return quantile(complement(boost::math::chi_squared(static_cast<double>(freedom)), probability));
}

double normal_upper_quantile(double probability) {
  return quantile(complement(boost::math::normal(), probability));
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
