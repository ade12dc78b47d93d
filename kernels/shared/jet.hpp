// Forward differentiation along one direction, to the third order. The Laplace approximation's gradient needs
// that many derivatives of a log-likelihood, which so has to be written only once. A number may be a vector
// with a row in each lane, so these functions choose among results, and branch only to skip what no lane
// needs.
#pragma once

#include <cmath>

#include "shared/team.hpp"

namespace hetra::backend {

/// With `IsGradient`, the three parts are instead the first derivatives along three directions.
template <class Functions, bool IsGradient = false>
struct BasicJet {
  using Math = Functions;
  using Number = typename Math::Number;
  Number value{}, first{}, second{}, third{};

  /// f of this, from f and its three derivatives at the value.
  template <class Slope, class Curvature, class Bend>
  [[nodiscard]] HETRA_HOST_DEVICE BasicJet through(Number f, Slope f1, Curvature f2, Bend f3) const {
    if constexpr (IsGradient) return {f, f1 * first, f1 * second, f1 * third};
    return {f, f1 * first, f1 * second + f2 * first * first,
            f1 * third + (3 * f2 * second + f3 * first * first) * first};
  }

  template <class Scalar>
  friend HETRA_HOST_DEVICE BasicJet operator*(Scalar scale, BasicJet x) {
    return {scale * x.value, scale * x.first, scale * x.second, scale * x.third};
  }
  template <class Scalar>
  friend HETRA_HOST_DEVICE BasicJet operator+(BasicJet x, Scalar shift) {
    return {x.value + shift, x.first, x.second, x.third};
  }
  friend HETRA_HOST_DEVICE BasicJet operator+(BasicJet x, BasicJet y) {
    return {x.value + y.value, x.first + y.first, x.second + y.second, x.third + y.third};
  }
  friend HETRA_HOST_DEVICE BasicJet operator-(BasicJet x) {
    return {-x.value, -x.first, -x.second, -x.third};
  }
  template <class Other>
  friend HETRA_HOST_DEVICE BasicJet operator-(BasicJet x, Other y) {
    return x + -y;
  }
  friend HETRA_HOST_DEVICE BasicJet operator*(BasicJet x, BasicJet y) {
    BasicJet found{x.value * y.value, x.first * y.value + x.value * y.first,
                   x.second * y.value + x.value * y.second, x.third * y.value + x.value * y.third};
    if constexpr (!IsGradient) {
      found.second += 2 * x.first * y.first;
      found.third += 3 * (x.second * y.first + x.first * y.second);
    }
    return found;
  }
};
using Jet = BasicJet<ScalarMath>;

template <class Mask, class J>
HETRA_HOST_DEVICE J choose(Mask is_chosen, J yes, J no) {
  return {is_chosen ? yes.value : no.value, is_chosen ? yes.first : no.first,
          is_chosen ? yes.second : no.second, is_chosen ? yes.third : no.third};
}

/// log(1 + x), where `sum` is 1 + x up to rounding. The second term restores what that has lost.
template <class Math, class Number>
HETRA_HOST_DEVICE Number log_one_plus(Number x, Number sum, Number inverse_sum) {
  return Math::log(sum) + (x - (sum - 1)) * inverse_sum;
}
template <class Math, class Number>
HETRA_HOST_DEVICE Number log_one_plus(Number x, Number inverse_sum) {
  return log_one_plus<Math>(x, 1 + x, inverse_sum);
}

// These are named apart from the standard functions, which they would hide in this namespace.

template <class J>
HETRA_HOST_DEVICE J exponential(J x) {
  const auto power = J::Math::exp(x.value);
  return x.through(power, power, power, power);
}

/// It takes ratios first, since a tiny value's cube underflows.
template <class Math, bool IsGradient>
HETRA_HOST_DEVICE BasicJet<Math, IsGradient> logarithm(BasicJet<Math, IsGradient> x) {
  return ((1 / x.value) * x).through(Math::log(x.value), 1.0, -1.0, 2.0);
}

template <class J>
HETRA_HOST_DEVICE J reciprocal(J x) {
  const auto inverse = 1 / x.value;
  return (inverse * x).through(inverse, -inverse, 2 * inverse, -6 * inverse);
}

/// log(1 + e^x)
template <class J>
HETRA_HOST_DEVICE J softplus(J x) {
  using Math = typename J::Math;
  const auto odds = Math::exp(-Math::abs(x.value));
  const auto greater = 1 / (1 + odds);
  const auto lesser = odds * greater;
  return x.through((x.value > 0 ? x.value : typename J::Number{}) + log_one_plus<Math>(odds, greater),
                   x.value > 0 ? greater : lesser, lesser * greater,
                   Math::sign(x.value) * lesser * greater * (lesser - greater));
}

/// log(e^x + e^y)
template <class J>
HETRA_HOST_DEVICE J log_sum(J x, J y) {
  const auto is_greater = x.value > y.value;
  return choose(is_greater, x, y) + softplus(choose(is_greater, y - x, x - y));
}

/// log(1 - e^x), for a negative x.
template <class J>
HETRA_HOST_DEVICE J log_complement(J x) {
  using Math = typename J::Math;
  const auto share = Math::exp(x.value);
  const auto rest = -Math::expm1(x.value);
  const auto inverse = 1 / rest;
  // Near 1 the share has fewer digits than the rest, and must not correct it.
  return (inverse * x)
      .through(log_one_plus<Math>(-share, rest, share < 0.5 ? inverse : typename J::Number{}), -share, -share,
               -share * (1 + share));
}

constexpr double kLogRootTwoPi = 0.9189385332046728;

/// The standard normal distribution's tail over its density, for x >= 0. Times x + 5 it is within 5e-17 of
/// this Chebyshev polynomial in t = (x - 5) / (x + 5).
template <class Number>
HETRA_HOST_DEVICE Number mills_ratio(Number x) {
  constexpr double kFalling[] = {
      -3.5573872689803867e-10, -1.9658975117262993e-09, 3.314020668482012e-09, 2.3233082810126316e-08,
      -1.7716963082651302e-08, -1.6895078588786814e-07, 9.714014063729512e-08, 1.0865133209531299e-06,
      -8.364769829555506e-07,  -6.940506858753588e-06,  9.975019887056722e-06, 4.1812674011026156e-05,
      -0.00012473575030704642, -0.00014883252059344195, 0.0013658591836822514, -0.001999962068763271,
      -0.007503282824110726,   0.05212550242204108,     -0.17325473408686237,  0.4136447157321585,
      -0.7859110755465564,     1.2415470615738775,      -1.66786659518896,     1.9280810471531575};
  const Number inverse = 1 / (x + 5);
  const Number t = 1 - 10 * inverse;
  Number odd{};
  Number even{};
  for (int k = 0; k < 24; k += 2) {
    odd = odd * (t * t) + kFalling[k];
    even = even * (t * t) + kFalling[k + 1];
  }
  return (odd * t + even) * inverse;
}

/// Of the standard normal distribution function.
template <class J>
HETRA_HOST_DEVICE J log_normal_below(J x) {
  using Math = typename J::Math;
  const auto z = x.value;
  const auto log_density = -z * z / 2 - kLogRootTwoPi;
  const auto density = Math::exp(log_density);
  const auto ratio = mills_ratio(Math::abs(z));
  // Below the mean the density is left out, so that the tail cannot underflow.
  const auto below = z > 0 ? 1 - density * ratio : ratio;
  const auto inverse = 1 / below;
  const auto hazard = z > 0 ? density * inverse : inverse;
  const auto curvature = -hazard * (z + hazard);
  return x.through(Math::log(below) + (z > 0 ? (1 - below - density * ratio) * inverse : log_density), hazard,
                   curvature, -hazard - curvature * (z + 2 * hazard));
}

/// log Gamma(x) less (x - 1/2) log x - x + log(2 pi) / 2. Differences of these keep their digits where those
/// of log Gamma would not. From 10 on, the series is within 1e-15.
template <class J>
HETRA_HOST_DEVICE_CALL J stirling_error(J x) {
  J far = x;
  J product = J{} + 1.0;
  const auto is_near = [&] { return far.value > 0 && far.value < 10; };
  const bool is_shifted = J::Math::any(is_near());
  while (J::Math::any(is_near())) {
    product = choose(is_near(), product * far, product);
    far.value = is_near() ? far.value + 1 : far.value;
  }
  const J inverse = reciprocal(far);
  const J t = inverse * inverse;
  const J tail = t * (t * (-691.0 / 360360 * t + 1.0 / 1188) - 1.0 / 1680) + 1.0 / 1260;
  const J series = inverse * (t * (t * tail - 1.0 / 360) + 1.0 / 12);
  if (!is_shifted) return series;
  const J shift =
      (far - 0.5) * logarithm(far) - (x - 0.5) * logarithm(x) - logarithm(product) - (far.value - x.value);
  return choose(far.value == x.value, series, series + shift);
}

}  // namespace hetra::backend
