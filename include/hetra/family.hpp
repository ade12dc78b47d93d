#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "hetra/error.hpp"

namespace hetra::diffs {

/// The response's distribution. With the mean m, the last ones have these variances and dispersions.
enum class Family {
  Gaussian,
  Binomial,
  Poisson,
  NegativeBinomial,        ///< m + m^2 / dispersion; glmmTMB's nbinom2
  NegativeBinomialLinear,  ///< m (1 + dispersion); its nbinom1
  Gamma,                   ///< dispersion m^2
  Ordinal,                 ///< link(P(category <= k)) = threshold k - predictor; the categories count from 0
};

enum class Link { Identity, Log, Logit, Probit, Cloglog, Inverse };

enum class Zeros {
  Plain,
  Inflated,  ///< a row is zero with some chance, and otherwise from its family
  Hurdle,    ///< or otherwise from its family without the zeros
};

/// A family with its link. A family alone stands for the one with its usual link.
struct Distribution {
  Family kind = Family::Gaussian;
  Link link = Link::Identity;
  Zeros zeros = Zeros::Plain;

  Distribution() = default;
  HETRA_API Distribution(Family family);  // NOLINT(*-explicit-*): as above
  constexpr Distribution(Family family, Link its_link, Zeros its_zeros = Zeros::Plain)
      : kind(family), link(its_link), zeros(its_zeros) {}

  bool operator==(const Distribution&) const = default;
};

struct FamilyTraits {
  Family family;
  std::string_view name;   ///< in options and files
  std::string_view label;  ///< in a sentence
  std::string_view title;  ///< of its regression
  Link usual_link = Link::Identity;
  unsigned links = 0;  ///< a bit for each that it takes
  /// Whether it has a noise variance, and a likelihood that is exact. Any other is fitted by reweighting,
  /// with the Laplace approximation or quadrature.
  bool has_noise = false;
  bool is_count = false;
  bool has_trials = false;      ///< the response is then the share of successes
  bool has_dispersion = false;  ///< which is estimated with the other parameters
  bool is_positive = false;
  bool is_ordinal = false;

  static constexpr unsigned bits(std::initializer_list<Link> all) {
    unsigned sum = 0;
    for (const Link link : all) sum |= 1U << static_cast<unsigned>(link);
    return sum;
  }
  [[nodiscard]] constexpr bool takes(Link link) const { return (links & bits({link})) != 0; }
};

/// In the order of the enumeration.
HETRA_API std::span<const FamilyTraits> families();
HETRA_API std::span<const std::string_view> link_names();

/// With any link but the identity, a Gaussian response has a dispersion in place of its noise.
HETRA_API const FamilyTraits& traits_of(Distribution family);
inline std::string_view name_of(Link link) { return link_names()[static_cast<std::size_t>(link)]; }

/// The inverse of the link. That is the response's mean, apart from any extra zeros. Where the link has no
/// inverse, it is the nearest mean that has a link.
HETRA_API double mean_at(Distribution family, double predictor);

}  // namespace hetra::diffs
