// Boost.Math is slow to compile, so it is instantiated once, behind these functions.
#pragma once

#include "hetra/matrix.hpp"

namespace hetra {

double chi_square_upper_quantile(double degrees_of_freedom, double probability);
double normal_upper_quantile(double probability);

/// The least k with P(Y <= k) >= Phi(z), where Y is Poisson and the logarithm of its mean is normal.
double count_quantile(double log_mean, double log_variance, double z);

/// The same where that mean is also multiplied by a gamma variable of this shape, whose own mean is 1. For
/// anything but a count it is the quantile of that product itself.
double gamma_mixture_quantile(double log_mean, double log_variance, double shape, bool is_count, double z);

/// The degrees of freedom may be infinite.
double student_upper_quantile(double degrees_of_freedom, double probability);
/// The chance that F is at least chi_square / terms, likewise.
double f_upper_tail(double chi_square, Index terms, double degrees_of_freedom);

/// Of the range of so many standard normal means, over an estimate of their deviation with these degrees of
/// freedom, which may be infinite.
double range_upper_tail(double range, Index means, double degrees_of_freedom);
double range_upper_quantile(Index means, double degrees_of_freedom, double probability);

}  // namespace hetra
