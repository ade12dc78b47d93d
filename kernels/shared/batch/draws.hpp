// Responses that are drawn from a fitted model, in the back end. Each cell of each replicate has a generator
// of its own, so a draw depends on neither the batch nor the threads nor the device.
#pragma once

#include <cstdint>

#include "shared/families.hpp"

namespace hetra::backend {

/// Steele, Lea and Flood's SplitMix64, with the samplers that a GPU lacks.
class Draws {
 public:
  HETRA_HOST_DEVICE Draws(std::uint64_t seed, Index replicate, Index cell)
      : state_(mixed(mixed(mixed(seed) + static_cast<std::uint64_t>(replicate)) +
                     static_cast<std::uint64_t>(cell))) {}

  /// Strictly between 0 and 1.
  HETRA_HOST_DEVICE double uniform() {
    state_ += kGolden;
    return (static_cast<double>(mixed(state_) >> 12) + 0.5) * 0x1p-52;
  }

  /// By Marsaglia's polar method.
  HETRA_HOST_DEVICE double normal() {
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square < 1) return x * std::sqrt(-2 * std::log(square) / square);
    }
  }

  /// With the scale 1, by Marsaglia and Tsang's method.
  HETRA_HOST_DEVICE_CALL double gamma(double shape) {
    const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
    const double d = shape + (shape < 1 ? 2.0 : -1.0) / 3;
    while (true) {
      const double x = normal();
      const double step = x / std::sqrt(9 * d);
      if (step <= -1) continue;
      const double grown = step * (3 + step * (3 + step));  // (1 + step)^3 - 1
      if (!(std::log(uniform()) > x * x / 2 + d * (3 * std::log1p(step) - grown)))
        return boost * d * (1 + grown);
    }
  }

  /// The middle one of the trials' uniform numbers has a beta distribution, and settles half of them.
  HETRA_HOST_DEVICE_CALL double binomial(double trials, double chance) {
    double successes = 0;
    while (trials > kFewEvents) {
      const double rank = std::floor(trials / 2) + 1;
      const double below = gamma(rank);
      const double middle = below / (below + gamma(trials + 1 - rank));
      const bool is_success = middle < chance;
      successes += is_success ? rank : 0;
      trials = is_success ? trials - rank : rank - 1;
      chance = is_success ? (chance - middle) / (1 - middle) : chance / middle;
    }
    for (int k = static_cast<int>(trials); k > 0; --k) successes += uniform() < chance ? 1 : 0;
    return successes;
  }

  /// Likewise the time of an event near the mean has a gamma distribution. A small rest is inverted.
  HETRA_HOST_DEVICE_CALL double poisson(double mean) {
    // Whole numbers end there.
    if (!(mean < 1e15)) return mean;
    double events = 0;
    while (mean > 2 * kFewEvents) {
      const double rank = std::floor(mean - 2 * std::sqrt(mean));
      const double time = gamma(rank);
      if (time > mean) return events + binomial(rank - 1, mean / time);
      events += rank;
      mean -= time;
    }
    double chance = std::exp(-mean);
    int further = 0;
    double rest = uniform() - chance;
    while (rest > 0 && chance > 0) {
      chance *= mean / ++further;
      rest -= chance;
    }
    return events + further;
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15U;
  static constexpr double kFewEvents = 24;

  HETRA_HOST_DEVICE static std::uint64_t mixed(std::uint64_t word) {
    word += kGolden;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9U;
    word = (word ^ (word >> 27)) * 0x94d049bb133111ebU;
    return word ^ (word >> 31);
  }

  std::uint64_t state_;
};

struct Replicates {
  std::uint64_t seed;
  Index first;  ///< the number of the batch's first replicate
};

/// Replicates x effects: standard normal numbers.
struct DrawEffects : Replicates {
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index replicate, Index effect) const {
    out[replicate][effect] = Draws(seed, first + replicate, -1 - effect).normal();
  }
};

/// Replicates x rows. A row's predictor is its fixed part, and its loadings times some of those numbers.
struct DrawResponses : Replicates {
  static constexpr Index kGrain = 2048;
  Family family;
  const double* fixed_parts;
  Rows<const double> loadings;
  const Index* effect_of;  ///< for each loading
  const double* sizes;  ///< a Gaussian row's deviation, a binomial's trials, or a negative binomial's shape
  Rows<const double> effects;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index replicate, Index i) const {
    double predictor = fixed_parts[i];
    for (Index k = 0; k < loadings.width; ++k)
      predictor += loadings[i][k] * effects[replicate][effect_of[i * loadings.width + k]];
    Draws draws(seed, first + replicate, i);
    const double size = sizes[i];
    double& y = out[replicate][i];
    if (family == Family::Gaussian) {
      y = predictor + size * draws.normal();
    } else if (family == Family::Binomial) {
      const double trials = std::fmax(std::round(size), 1.0);
      y = draws.binomial(trials, 1 / (1 + std::exp(-predictor))) / trials;
    } else {
      const double mixing = family == Family::NegativeBinomial ? draws.gamma(size) / size : 1;
      y = draws.poisson(mixing * std::exp(predictor));
    }
  }
};

}  // namespace hetra::backend
