#pragma once

#include <span>
#include <string_view>

#include "hetra/error.hpp"

namespace hetra::diffs {

/// The response's distribution, with its canonical link: the identity, the logit or the logarithm.
enum class Family { Gaussian, Binomial, Poisson };

struct FamilyTraits {
  Family family;
  std::string_view name;   ///< in options and files
  std::string_view label;  ///< in a sentence
  std::string_view title;  ///< of its regression
  /// Whether it has a noise variance, and a likelihood that is exact. Any other is fitted by reweighting,
  /// with the Laplace approximation.
  bool has_noise = false;
  bool is_count = false;
  bool has_trials = false;  ///< the response is then the share of successes
};

/// In the order of the enumeration.
HETRA_API std::span<const FamilyTraits> families();

inline const FamilyTraits& traits_of(Family family) { return families()[static_cast<std::size_t>(family)]; }

/// The response's mean at a value of the linear predictor: the inverse of the link.
HETRA_API double mean_at(Family family, double predictor);

}  // namespace hetra::diffs
