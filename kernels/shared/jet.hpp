// Forward differentiation along one direction, to the third order. The Laplace approximation's gradient needs
// that many derivatives of a log-likelihood, which so has to be written only once.
#pragma once

#include <cmath>

#include "shared/rows.hpp"

namespace hetra::backend {

struct Jet {
  double value = 0, first = 0, second = 0, third = 0;

  /// f of this, from f and its three derivatives at the value.
  [[nodiscard]] HETRA_HOST_DEVICE Jet through(double f, double f1, double f2, double f3) const {
    return {f, f1 * first, f1 * second + f2 * first * first,
            f1 * third + (3 * f2 * second + f3 * first * first) * first};
  }
};

HETRA_HOST_DEVICE Jet operator*(double scale, Jet x) {
  return {scale * x.value, scale * x.first, scale * x.second, scale * x.third};
}
HETRA_HOST_DEVICE Jet operator+(Jet x, Jet y) {
  return {x.value + y.value, x.first + y.first, x.second + y.second, x.third + y.third};
}
HETRA_HOST_DEVICE Jet operator+(Jet x, double shift) { return {x.value + shift, x.first, x.second, x.third}; }
HETRA_HOST_DEVICE Jet operator-(Jet x) { return -1 * x; }
HETRA_HOST_DEVICE Jet operator-(Jet x, Jet y) { return x + -y; }
HETRA_HOST_DEVICE Jet operator-(Jet x, double shift) { return x + -shift; }
HETRA_HOST_DEVICE Jet operator*(Jet x, Jet y) {
  return {x.value * y.value, x.first * y.value + x.value * y.first,
          x.second * y.value + 2 * x.first * y.first + x.value * y.second,
          x.third * y.value + 3 * (x.second * y.first + x.first * y.second) + x.value * y.third};
}

// These are named apart from the standard functions, which they would hide in this namespace.

HETRA_HOST_DEVICE Jet exponential(Jet x) {
  const double power = std::exp(x.value);
  return x.through(power, power, power, power);
}

/// It takes ratios first, since a tiny value's cube underflows.
HETRA_HOST_DEVICE Jet logarithm(Jet x) { return ((1 / x.value) * x).through(std::log(x.value), 1, -1, 2); }

HETRA_HOST_DEVICE Jet reciprocal(Jet x) {
  const double inverse = 1 / x.value;
  return (inverse * x).through(inverse, -inverse, 2 * inverse, -6 * inverse);
}

/// log(1 + e^x)
HETRA_HOST_DEVICE Jet softplus(Jet x) {
  const double odds = std::exp(-std::fabs(x.value));
  const double lesser = odds / (1 + odds);
  const double curvature = lesser * (1 - lesser);
  return x.through(std::fmax(x.value, 0.0) + std::log1p(odds), x.value > 0 ? 1 - lesser : lesser, curvature,
                   std::copysign(1.0, x.value) * curvature * (2 * lesser - 1));
}

/// log(e^x + e^y)
HETRA_HOST_DEVICE Jet log_sum(Jet x, Jet y) {
  return x.value > y.value ? x + softplus(y - x) : y + softplus(x - y);
}

/// log(1 - e^x), for a negative x.
HETRA_HOST_DEVICE Jet log_complement(Jet x) {
  const double rest = -std::expm1(x.value);
  const double share = std::exp(x.value);
  return ((1 / rest) * x)
      .through(share < 0.5 ? std::log1p(-share) : std::log(rest), -share, -share, -share * (1 + share));
}

constexpr double kLogRootTwoPi = 0.9189385332046728;

/// Of the standard normal distribution function. Past 30 deviations it takes Mills's series.
HETRA_HOST_DEVICE Jet log_normal_below(Jet x) {
  const double z = x.value;
  const double log_density = -z * z / 2 - kLogRootTwoPi;
  const double tail = std::erfc(std::fabs(z) * 0.7071067811865476) / 2;
  const double t = 1 / (z * z);
  const double found = z > 0     ? std::log1p(-tail)
                       : z > -30 ? std::log(tail)
                                 : log_density + std::log((1 - t * (1 - t * (3 - t * (15 - 105 * t)))) / -z);
  const double hazard = std::exp(log_density - found);
  const double curvature = -hazard * (z + hazard);
  return x.through(found, hazard, curvature, -hazard - curvature * (z + 2 * hazard));
}

/// log Gamma(x) less (x - 1/2) log x - x + log(2 pi) / 2. Differences of these keep their digits where those
/// of log Gamma would not. From 10 on, the series is within 1e-15.
HETRA_HOST_DEVICE_CALL Jet stirling_error(Jet x) {
  Jet far = x;
  Jet product{1};
  for (; far.value > 0 && far.value < 10; far.value += 1) product = product * far;
  const Jet inverse = reciprocal(far);
  const Jet t = inverse * inverse;
  const Jet tail = t * (t * (-691.0 / 360360 * t + 1.0 / 1188) - 1.0 / 1680) + 1.0 / 1260;
  const Jet series = inverse * (t * (t * tail - 1.0 / 360) + 1.0 / 12);
  if (far.value == x.value) return series;
  return series + (far - 0.5) * logarithm(far) - (x - 0.5) * logarithm(x) - logarithm(product) -
         (far.value - x.value);
}

}  // namespace hetra::backend
