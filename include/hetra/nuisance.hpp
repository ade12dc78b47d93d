// What a response's distribution has besides its mean and its random effects.
#pragma once

#include "hetra/inference.hpp"

namespace hetra::diffs {

/// A term that the others explain is held at 0, and has no standard error.
struct Submodel {
  std::vector<std::string> terms;
  std::vector<Coefficient> coefficients;

  /// At these values of the terms. Without any, each counts as 1.
  [[nodiscard]] double predictor(std::span<const double> values) const {
    double sum = 0;
    for (std::size_t k = 0; k < coefficients.size(); ++k)
      sum += coefficients[k].estimate * (values.empty() ? 1 : values[k]);
    return sum;
  }
};

/// A binomial or Poisson row whose score should have the variance w has w (1 + linear + quadratic w).
struct Overdispersion {
  double linear = 0, quadratic = 0;
  double pearson = 1;  ///< about the mean of that factor

  explicit operator bool() const { return linear + quadratic > 0; }
};

struct HETRA_API Nuisance {
  Submodel dispersion;  ///< its logarithm, or that of the noise variance
  Submodel zero;        ///< the log odds of an extra zero, or under a hurdle of any zero
  Submodel thresholds;  ///< between the categories, named as in "low|high"
  std::vector<std::string> categories, visits;
  Matrix visit_covariance;  ///< of the noise
  double noise = 1;         ///< the variance of a Gaussian row that a fit gave the weight 1
  Overdispersion overdispersion;

  /// What a Gaussian row's weight is multiplied by, at these values of the dispersion's terms. Without any,
  /// or without a visit, that part is left out.
  [[nodiscard]] double weight(std::span<const double> terms, double visit = NAN) const;
  void validate() const;
};

}  // namespace hetra::diffs
