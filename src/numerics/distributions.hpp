// Boost.Math is slow to compile, so it is instantiated once, behind these functions.
#pragma once

#include <functional>

#include "hetra/matrix.hpp"

namespace hetra::diffs {

double chi_square_upper_quantile(Index freedom, double probability);
double normal_upper_quantile(double probability);

/// The least k with P(Y <= k) >= Phi(z), where Y is Poisson and the logarithm of its mean is normal.
double count_quantile(double log_mean, double log_variance, double z);

/// Where the function is least between the bounds, by Brent's method, to so many bits.
double brent_minimum(const std::function<double(double)>& function, double low, double high, int bits);

}  // namespace hetra::diffs
