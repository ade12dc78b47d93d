// The table of families, which host and device share. `prior` multiplies a row's deviance: it is the row's
// weight times its trials.
#pragma once

#include <cmath>

#include "hetra/family.hpp"
#include "shared/rows.hpp"

namespace hetra::backend {

using diffs::Family;

/// A row's log-likelihood about its linear predictor.
struct Expansion {
  double deviance;
  double score;   ///< the first derivative
  double weight;  ///< minus the second
  double bend;    ///< the derivative of log(weight)
};

/// A weight of zero could not be divided by, and one this small adds nothing to any sum.
constexpr double kLeastWeight = 1e-30;

HETRA_HOST_DEVICE double log_factorial(double count) {
#ifdef __CUDA_ARCH__
  return lgamma(count + 1);
#else
  // std::lgamma sets a global sign, so two fits could not run side by side.
  int sign = 0;
  return lgamma_r(count + 1, &sign);
#endif
}

// Each family has its `mean` at a predictor, the predictor at which reweighting starts, and `saturated`: a
// row's log-likelihood if its mean were its response.

struct GaussianFamily {
  static constexpr diffs::FamilyTraits kTraits{Family::Gaussian, "gaussian", "Gaussian", "Linear", true};

  HETRA_HOST_DEVICE static double mean(double predictor) { return predictor; }
  HETRA_HOST_DEVICE static double start(double y, double /*prior*/) { return y; }
  HETRA_HOST_DEVICE static double saturated(double /*y*/, double /*prior*/, double /*trials*/) { return 0; }
  HETRA_HOST_DEVICE static Expansion expand(double y, double prior, double predictor) {
    return {prior * (y - predictor) * (y - predictor), prior * (y - predictor), prior, 0};
  }
};

struct BinomialFamily {
  static constexpr diffs::FamilyTraits kTraits{
      Family::Binomial, "binomial", "binomial", "Logistic", false, false, true};

  HETRA_HOST_DEVICE static double mean(double predictor) { return 1 / (1 + std::exp(-predictor)); }
  HETRA_HOST_DEVICE static double start(double y, double prior) {
    return std::log((prior * y + 0.5) / (prior * (1 - y) + 0.5));
  }
  HETRA_HOST_DEVICE static double negentropy(double y) {
    return y > 0 && y < 1 ? y * std::log(y) + (1 - y) * std::log1p(-y) : 0;
  }
  HETRA_HOST_DEVICE static double saturated(double y, double prior, double trials) {
    if (y == 0 || y == 1) return 0;
    const double ways = log_factorial(trials) - log_factorial(trials * y) - log_factorial(trials * (1 - y));
    return prior * (ways / trials + negentropy(y));
  }
  HETRA_HOST_DEVICE static Expansion expand(double y, double prior, double predictor) {
    const double odds = std::exp(-std::fabs(predictor));
    const double lesser = odds / (1 + odds);            // of the two outcomes' probabilities
    const double sign = std::copysign(1.0, predictor);  // not a branch, which no processor could foresee
    const double unlikely = (1 + sign) / 2 - sign * y;  // the share of that outcome
    return {2 * prior * (negentropy(y) + std::log(1 + odds) + unlikely * std::fabs(predictor)),
            prior * sign * (lesser - unlikely), prior * (lesser * (1 - lesser) + kLeastWeight),
            sign * (2 * lesser - 1)};
  }
};

struct PoissonFamily {
  static constexpr diffs::FamilyTraits kTraits{Family::Poisson, "poisson", "Poisson", "Poisson", false, true};

  HETRA_HOST_DEVICE static double mean(double predictor) { return std::exp(predictor); }
  HETRA_HOST_DEVICE static double start(double y, double /*prior*/) { return std::log(y + 0.1); }
  HETRA_HOST_DEVICE static double saturated(double y, double prior, double /*trials*/) {
    return y > 0 ? prior * (y * std::log(y) - y - log_factorial(y)) : 0;
  }
  HETRA_HOST_DEVICE static Expansion expand(double y, double prior, double predictor) {
    const double rate = mean(predictor);
    const double ratio = y > 0 ? y * (std::log(y) - predictor) : 0;
    return {2 * prior * (ratio + rate - y), prior * (y - rate), prior * (rate + kLeastWeight), 1};
  }
};

template <class... Entries>
struct FamilyTable {
  static constexpr diffs::FamilyTraits kTraits[] = {Entries::kTraits...};

  /// Calls use(entry) with the family's entry.
  template <class Use>
  HETRA_HOST_DEVICE static void visit(Family family, const Use& use) {
    int place = 0;
    ((place++ == static_cast<int>(family) ? use(Entries{}) : void()), ...);
  }
};

using Families = FamilyTable<GaussianFamily, BinomialFamily, PoissonFamily>;

}  // namespace hetra::backend
