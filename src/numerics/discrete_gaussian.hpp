// The noise of differential privacy, after Canonne, Kamath and Steinke (2020). A whole-number query that one
// row changes by at most D in length, plus discrete Gaussian noise of variance D^2 / (2 rho), is
// rho-concentrated private, and the rho of several queries add up. The sampler works in whole numbers alone:
// the gaps between floating-point numbers would give the true value away.
#pragma once

#include <cstdint>
#include <vector>

namespace hetra {

/// The largest rho that implies (epsilon, delta)-privacy.
double concentrated_budget(double epsilon, double delta);

/// The least whole variance with which a query of this squared sensitivity spends at most rho.
std::uint64_t noise_variance(double squared_sensitivity, double rho);

/// Draws from the operating system's generator.
class DiscreteGaussian {
 public:
  /// k has a chance in proportion to exp(-k^2 / (2 variance)). The variance is from 1 to 2^54.
  std::int64_t operator()(std::uint64_t variance);

 private:
  using Wide = __uint128_t;

  std::uint64_t word();
  Wide below(Wide count);
  /// True with the chance exp(-numerator / denominator).
  bool survives(Wide numerator, Wide denominator);
  std::int64_t laplace(std::uint64_t scale);

  std::vector<std::uint64_t> words_;
};

}  // namespace hetra
