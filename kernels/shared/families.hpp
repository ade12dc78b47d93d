// The table of families, which host and device share. A row's log-likelihood is its weight times the sum of
// `log_density`, which depends on the linear predictor, and `constant`, which does not and is 0 for a
// response of 0. An entry also has the mean at which reweighting starts. Four have `expand`, which is the
// first part's expansion for their usual link, written out for speed and for a vector's lanes too. Its
// `anchor` depends on the response alone, and keeps the deviance of a perfect fit at 0.
#pragma once

#include <cmath>

#include "shared/links.hpp"
#include "shared/team.hpp"

namespace hetra::backend {

using diffs::Distribution;
using diffs::Family;
using diffs::FamilyTraits;
using diffs::Zeros;

/// What a row's likelihood depends on, besides its linear predictor.
template <class Number>
struct BasicOutcome {
  Number y;
  Number prior = Number{} + 1;  ///< its weight times its trials
  Number trials = Number{} + 1;
  /// Its nuisance predictors: the logarithm of the dispersion, and the log odds of a zero. For an ordinal row
  /// they are the thresholds above and below its category, which at the ends are infinite.
  Number first{}, second{};
};
using Outcome = BasicOutcome<double>;
template <class J>
using OutcomeFor = BasicOutcome<typename J::Number>;

template <class J>
struct Predictors {
  J linear, first, second;
};

/// A row's log-likelihood about its linear predictor.
template <class Number>
struct BasicExpansion {
  Number deviance;
  Number score;   ///< the first derivative
  Number weight;  ///< minus the second
  Number bend;    ///< the derivative of the weight
};
using Expansion = BasicExpansion<double>;

/// Of a count with the mean m and the variance m + excess m^2.
template <class Number>
struct ExcessExpansion : BasicExpansion<Number> {
  Number excess_slope{};  ///< of the deviance
  Number damped_mean{};   ///< m / (1 + excess m)
};

template <class Number>
struct ValueAndSlope {
  Number value{}, slope{};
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

/// What an entry has unless it says otherwise.
struct FamilyDefaults {
  HETRA_HOST_DEVICE static Jet constant(const Outcome& /*row*/, Jet /*dispersion*/) { return {}; }
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static Number anchor(Number /*y*/) {
    return Number{};
  }
  /// Of the gamma distribution with mean 1 that multiplies the row's mean.
  HETRA_HOST_DEVICE static double shape(double /*mean*/, double /*dispersion*/) { return HUGE_VAL; }
  /// One that suits rows of this mean and variance.
  HETRA_HOST_DEVICE static double rough_dispersion(double /*mean*/, double variance) { return variance; }
};

struct GaussianFamily : FamilyDefaults {
  static constexpr FamilyTraits kTraits{
      .family = Family::Gaussian,
      .name = "gaussian",
      .label = "Gaussian",
      .title = "Linear",
      .links = FamilyTraits::bits({Link::Identity, Link::Log, Link::Inverse}),
      .has_noise = true};

  HETRA_HOST_DEVICE static double start(const Outcome& row) {
    return std::fmax(row.y, std::exp(row.first / 2) / 100);
  }
  HETRA_HOST_DEVICE static Jet constant(const Outcome& /*row*/, Jet dispersion) {
    return -0.5 * dispersion - kLogRootTwoPi;
  }
  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& row, Link link, const Predictors<J>& at) {
    const J miss = exponential(log_positive_mean(link, at.linear)) - row.y;
    return -0.5 * miss * miss * exponential(-at.first);
  }
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static BasicExpansion<Number> expand(Number y, Number prior, Number predictor,
                                                         Number /*anchor*/) {
    return {prior * (y - predictor) * (y - predictor), prior * (y - predictor), prior, Number{}};
  }
};

struct BinomialFamily : FamilyDefaults {
  static constexpr FamilyTraits kTraits{
      .family = Family::Binomial,
      .name = "binomial",
      .label = "binomial",
      .title = "Logistic",
      .usual_link = Link::Logit,
      .links = FamilyTraits::bits({Link::Logit, Link::Probit, Link::Cloglog, Link::Log}),
      .has_trials = true};

  HETRA_HOST_DEVICE static double start(const Outcome& row) {
    return (row.prior * row.y + 0.5) / (row.prior + 1);
  }
  /// Minus the entropy.
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static Number anchor(Number y) {
    const auto is_share = y > 0 && y < 1;  // NOLINT(misc-redundant-expression): y is no integer
    if (!Math::any(is_share)) return Number{};
    return is_share ? y * Math::log(y) + (1 - y) * log_one_plus<Math>(-y, 1 / (1 - y)) : Number{};
  }
  HETRA_HOST_DEVICE static Jet constant(const Outcome& row, Jet /*dispersion*/) {
    if (row.y == 0 || row.y == 1) return {};
    return {log_factorial(row.trials) - log_factorial(row.trials * row.y) -
            log_factorial(row.trials * (1 - row.y)) + row.trials * anchor(row.y)};
  }
  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& row, Link link, const Predictors<J>& at) {
    const auto is_share = row.y > 0 && row.y < 1;
    J sum = log_chance(link, at.linear, row.y > 0);
    if (J::Math::any(is_share)) {
      const J rest = (1 - row.y) * log_chance(link, at.linear, !is_share);
      sum = choose(is_share, row.y * sum + rest - anchor<typename J::Math>(row.y), sum);
    }
    return row.trials * (link == Link::Log ? choose(at.linear.value < 0, sum, J{} + double{NAN}) : sum);
  }
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static BasicExpansion<Number> expand(Number y, Number prior, Number predictor,
                                                         Number anchor) {
    const Number odds = Math::exp(-Math::abs(predictor));
    const Number lesser = odds / (1 + odds);            // of the two outcomes' probabilities
    const Number sign = Math::sign(predictor);          // not a branch, which no processor could foresee
    const Number unlikely = (1 + sign) / 2 - sign * y;  // the share of that outcome
    const Number weight = prior * (lesser * (1 - lesser) + kLeastWeight);
    return {2 * prior * (anchor + Math::log(1 + odds) + unlikely * Math::abs(predictor)),
            prior * sign * (lesser - unlikely), weight, weight * sign * (2 * lesser - 1)};
  }
};

constexpr FamilyTraits count_traits(Family family, std::string_view name, std::string_view label,
                                    std::string_view title) {
  return {.family = family,
          .name = name,
          .label = label,
          .title = title,
          .usual_link = Link::Log,
          .links = FamilyTraits::bits({Link::Log, Link::Identity}),
          .is_count = true,
          .has_dispersion = family != Family::Poisson};
}

struct PoissonFamily : FamilyDefaults {
  static constexpr FamilyTraits kTraits = count_traits(Family::Poisson, "poisson", "Poisson", "Poisson");

  HETRA_HOST_DEVICE static double start(const Outcome& row) { return row.y + 0.1; }
  HETRA_HOST_DEVICE static Jet constant(const Outcome& row, Jet /*dispersion*/) {
    return {row.y > 0 ? row.y * std::log(row.y) - row.y - log_factorial(row.y) : 0};
  }
  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& row, Link link, const Predictors<J>& at) {
    const J rate = log_positive_mean(link, at.linear);
    return row.y * (rate - anchor<typename J::Math>(row.y)) - (exponential(rate) - row.y);
  }
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static Number anchor(Number y) {
    return Math::any(y > 0) ? Math::log(y > 0 ? y : Number{} + 1) : Number{};
  }
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static BasicExpansion<Number> expand(Number y, Number prior, Number predictor,
                                                         Number anchor) {
    const Number rate = Math::exp(predictor);
    const Number weight = prior * (rate + kLeastWeight);
    return {2 * prior * (y * (anchor - predictor) + rate - y), prior * (y - rate), weight, weight};
  }
};

/// A Poisson count whose mean has a gamma distribution of the shape r.
struct PoissonMixture : PoissonFamily {
  /// log(Gamma(y + r) / (Gamma(r) y!)), less Poisson's constant.
  template <class J>
  HETRA_HOST_DEVICE static J log_ways(typename J::Number y, J log_shape) {
    if (!J::Math::any(y > 0)) return {};
    const J shape = exponential(log_shape);
    const J log_ratio = log_shape - anchor<typename J::Math>(y);
    const J ways = (shape - 0.5) * softplus(-log_ratio) + y * softplus(log_ratio) +
                   stirling_error(shape + y) - stirling_error(shape);
    return choose(y > 0, ways, J{});
  }
  /// log(p^y (1 - p)^r), where p has the odds mean / r.
  template <class J>
  HETRA_HOST_DEVICE static J log_powers(typename J::Number y, J log_shape, J log_odds) {
    return -y * softplus(-log_odds) - exponential(log_shape) * softplus(log_odds);
  }
  /// The variance beyond Poisson's, of which the effects and the terms are given half.
  HETRA_HOST_DEVICE static double rough_excess(double mean, double variance) {
    return std::fmax(variance - mean, 0.2 * mean) / 2;
  }
};

struct NegativeBinomialFamily : PoissonMixture {
  static constexpr FamilyTraits kTraits =
      count_traits(Family::NegativeBinomial, "negative-binomial", "negative binomial", "Negative binomial");

  HETRA_HOST_DEVICE static Jet constant(const Outcome& row, Jet dispersion) {
    return PoissonFamily::constant(row, {}) + log_ways(row.y, dispersion);
  }
  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& row, Link link, const Predictors<J>& at) {
    return log_powers(row.y, at.first, log_positive_mean(link, at.linear) - at.first);
  }
  /// The excess is one over the shape. The deviance lacks Poisson's anchor, and -2 `log_rising`.
  template <class Math, class Number>
  HETRA_HOST_DEVICE static ExcessExpansion<Number> expand(Number y, Number prior, Number predictor,
                                                          Number excess, Number shape) {
    const Number mean = Math::exp(predictor);
    const Number damping = 1 / (1 + excess * mean);
    const Number log_growth = log_one_plus<Math>(excess * mean, damping);
    const Number damped = mean * damping;
    const Number weight = prior * ((1 + excess * y) * damped * damping + kLeastWeight);
    return {{2 * prior * ((y + shape) * log_growth - y * predictor - y), prior * (y - mean) * damping, weight,
             weight * (2 * damping - 1)},
            2 * prior * (y * damped + (damped - shape * log_growth) * shape),
            damped};
  }
  /// The same for `log_density`, with the logarithm of the shape for an anchor. The slope is in that too.
  template <class Math = ScalarMath, class Number>
  HETRA_HOST_DEVICE static ExcessExpansion<Number> expand(Number y, Number prior, Number predictor,
                                                          Number log_shape) {
    const Number shape = Math::exp(log_shape);
    const Number excess = 1 / shape;
    ExcessExpansion<Number> found = expand<Math>(y, prior, predictor, excess, shape);
    found.deviance += 2 * prior * y * (log_shape + 1);
    found.excess_slope = 2 * prior * y - excess * found.excess_slope;
    return found;
  }
  /// The sum of log(1 + excess j) over j < y up to a constant, by Stirling's series, for a y of 16 or more.
  template <class Math, class Number>
  HETRA_HOST_DEVICE static ValueAndSlope<Number> log_rising(Number y, Number excess, Number shape) {
    const Number damping = 1 / (1 + excess * y);
    const Number log_growth = log_one_plus<Math>(excess * y, damping);
    const Number t = excess * damping * excess * damping;
    return {(y + shape - 0.5) * log_growth - y +
                excess * damping * (1.0 / 12 - t * (1.0 / 360 - t * (1.0 / 1260 - t * (1.0 / 1680)))),
            (y - shape * log_growth) * shape - y * damping / 2 +
                damping * damping * (1.0 / 12 - t * (1.0 / 120 - t * (1.0 / 252 - t * (1.0 / 240))))};
  }
  HETRA_HOST_DEVICE static double shape(double /*mean*/, double dispersion) { return dispersion; }
  HETRA_HOST_DEVICE static double rough_dispersion(double mean, double variance) {
    return mean * mean / rough_excess(mean, variance);
  }
};

struct NegativeBinomialLinearFamily : PoissonMixture {
  static constexpr FamilyTraits kTraits =
      count_traits(Family::NegativeBinomialLinear, "negative-binomial-linear", "linear negative binomial",
                   "Linear negative binomial");

  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& row, Link link, const Predictors<J>& at) {
    const J log_shape = log_positive_mean(link, at.linear) - at.first;
    return log_ways(row.y, log_shape) + log_powers(row.y, log_shape, at.first);
  }
  HETRA_HOST_DEVICE static double shape(double mean, double dispersion) { return mean / dispersion; }
  HETRA_HOST_DEVICE static double rough_dispersion(double mean, double variance) {
    return rough_excess(mean, variance) / mean;
  }
};

struct GammaFamily : FamilyDefaults {
  static constexpr FamilyTraits kTraits{
      .family = Family::Gamma,
      .name = "gamma",
      .label = "gamma",
      .title = "Gamma",
      .usual_link = Link::Log,
      .links = FamilyTraits::bits({Link::Log, Link::Inverse, Link::Identity}),
      .has_dispersion = true,
      .is_positive = true};

  HETRA_HOST_DEVICE static double start(const Outcome& row) { return row.y > 0 ? row.y : 1; }
  HETRA_HOST_DEVICE static Jet constant(const Outcome& row, Jet dispersion) {
    if (row.y == 0) return {};
    return -0.5 * dispersion - stirling_error(exponential(-dispersion)) - (std::log(row.y) + kLogRootTwoPi);
  }
  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& row, Link link, const Predictors<J>& at) {
    const J log_ratio = -log_positive_mean(link, at.linear) + J::Math::log(row.y);
    return choose(row.y > 0, exponential(-at.first) * (log_ratio - (exponential(log_ratio) - 1.0)),
                  J{} - HUGE_VAL);
  }
  HETRA_HOST_DEVICE static double shape(double /*mean*/, double dispersion) { return 1 / dispersion; }
  HETRA_HOST_DEVICE static double rough_dispersion(double mean, double variance) {
    return std::fmin(variance / (mean * mean), 2.0);
  }
};

struct OrdinalFamily : FamilyDefaults {
  static constexpr FamilyTraits kTraits{
      .family = Family::Ordinal,
      .name = "ordinal",
      .label = "ordinal",
      .title = "Ordinal",
      .usual_link = Link::Logit,
      .links = FamilyTraits::bits({Link::Logit, Link::Probit, Link::Cloglog}),
      .is_ordinal = true};

  HETRA_HOST_DEVICE static double start(const Outcome& /*row*/) { return 0.5; }
  template <class J>
  HETRA_HOST_DEVICE static J log_density(const OutcomeFor<J>& /*row*/, Link link, const Predictors<J>& at) {
    const J upper = at.first - at.linear;
    const J lower = at.second - at.linear;
    // The difference of two tails, on the side where they are small.
    const auto is_low = upper.value + lower.value < 0;
    const J whole = log_chance(link, choose(is_low, upper, lower), is_low);
    const auto is_inner = J::Math::abs(upper.value + lower.value) < HUGE_VAL;
    if (!J::Math::any(is_inner)) return whole;
    return choose(is_inner,
                  whole + log_complement(log_chance(link, choose(is_low, lower, upper), is_low) - whole),
                  whole);
  }
};

template <class... Entries>
struct FamilyTable {
  static constexpr FamilyTraits kTraits[] = {Entries::kTraits...};

  /// Calls use(entry) with the family's entry.
  template <class Use>
  HETRA_HOST_DEVICE static void visit(Family family, const Use& use) {
    int place = 0;
    ((place++ == static_cast<int>(family) ? use(Entries{}) : void()), ...);
  }
};

using Families = FamilyTable<GaussianFamily, BinomialFamily, PoissonFamily, NegativeBinomialFamily,
                             NegativeBinomialLinearFamily, GammaFamily, OrdinalFamily>;
/// Those that have `expand`.
using WrittenOutFamilies = FamilyTable<GaussianFamily, BinomialFamily, PoissonFamily, NegativeBinomialFamily>;

}  // namespace hetra::backend
