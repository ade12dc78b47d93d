// A row's likelihood under a family with any link and any extra zeros.
#pragma once

#include <type_traits>

#include "shared/families.hpp"

namespace hetra::backend {

HETRA_HOST_DEVICE double inner(const double* left, const double* right, Index count) {
  double sum = 0;
  for (Index k = 0; k < count; ++k) sum += left[k] * right[k];
  return sum;
}

HETRA_HOST_DEVICE bool is_canonical(Distribution family) {
  return family.zeros == Zeros::Plain &&
         (family.kind == Family::Gaussian   ? family.link == Link::Identity
          : family.kind == Family::Binomial ? family.link == Link::Logit
                                            : family.kind == Family::Poisson && family.link == Link::Log);
}

/// Whether its entry's `expand` serves.
HETRA_HOST_DEVICE bool is_written_out(Distribution family) {
  return is_canonical(family) || (family.kind == Family::NegativeBinomial && family.link == Link::Log &&
                                  family.zeros == Zeros::Plain);
}

template <class J>
HETRA_HOST_DEVICE_CALL J log_density(Distribution family, const OutcomeFor<J>& row, const Predictors<J>& at) {
  J found;
  Families::visit(family.kind, [&](auto entry) { found = entry.log_density(row, family.link, at); });
  return found;
}

/// Like `log_density`, it lacks the weight and the constant.
template <class J>
HETRA_HOST_DEVICE J with_zeros(Distribution family, const OutcomeFor<J>& row, const Predictors<J>& at) {
  const J own = log_density(family, row, at);
  if (family.zeros == Zeros::Plain) return own;
  const auto is_zero = row.y == 0;
  if (family.zeros == Zeros::Inflated)
    return (J::Math::any(is_zero) ? choose(is_zero, log_sum(own, at.second), own) : own) -
           softplus(at.second);
  const J passing = log_complement(log_density(family, {typename J::Number{}, row.prior, row.trials}, at));
  return choose(is_zero, J{}, own - passing) - softplus(choose(is_zero, -at.second, at.second));
}

template <class J>
HETRA_HOST_DEVICE_WHOLE J log_likelihood(Distribution family, const OutcomeFor<J>& row,
                                         const Predictors<J>& at) {
  return with_zeros(family, row, at);
}

/// With the weight. The compiler drops the derivatives.
template <class Math, class Number>
HETRA_HOST_DEVICE_WHOLE Number deviance_by_jets(Distribution family, const BasicOutcome<Number>& row,
                                                Number predictor) {
  return -2 * row.prior / row.trials *
         with_zeros<BasicJet<Math, true>>(family, row, {{predictor}, {row.first}, {row.second}}).value;
}

HETRA_HOST_DEVICE_CALL Jet row_constant(Family family, const Outcome& row, Jet dispersion) {
  Jet found;
  Families::visit(family, [&](auto entry) { found = entry.constant(row, dispersion); });
  return found;
}

HETRA_HOST_DEVICE double start_predictor(Distribution family, const Outcome& row) {
  double mean = 0;
  Families::visit(family.kind, [&](auto entry) { mean = entry.start(row); });
  return rough_predictor(family.link, mean);
}

/// The weight may be negative, since not every log-likelihood is concave.
template <class Math = ScalarMath, class Number>
HETRA_HOST_DEVICE BasicExpansion<Number> expand_by_jets(Distribution family, const BasicOutcome<Number>& row,
                                                        Number predictor) {
  const auto found =
      (row.prior / row.trials) *
      log_likelihood<BasicJet<Math>>(family, row, {{predictor, Number{} + 1}, {row.first}, {row.second}});
  return {-2 * found.value, found.first, kLeastWeight - found.second, -found.third};
}

HETRA_HOST_DEVICE Expansion expand(Distribution family, const Outcome& row, double predictor) {
  if (!is_written_out(family)) return expand_by_jets(family, row, predictor);
  Expansion found{};
  WrittenOutFamilies::visit(family.kind, [&](auto entry) {
    found = entry.expand(row.y, row.prior, predictor,
                         family.kind == Family::NegativeBinomial ? row.first : entry.anchor(row.y));
  });
  return found;
}

/// With a weight that least squares can take: one by which the row lies within about five deviations. A row
/// that is much farther may move its predictor by five, since steps of so few deviations would never get
/// there.
template <class Math = ScalarMath, class Number>
HETRA_HOST_DEVICE BasicExpansion<Number> with_positive_weight(BasicExpansion<Number> found, Number prior) {
  const Number divisor = 25 * prior + 5 * Math::abs(found.score);
  const Number share = found.score / divisor;
  const Number least = found.score * share + kLeastWeight;
  const auto is_light = found.weight < least;
  return {found.deviance, found.score, is_light ? least : found.weight,
          is_light ? -found.weight * share * (1 + 25 * prior / divisor) : found.bend};
}

/// In place of a family's entry, where that is not written out.
struct ByJets {};

/// Calls use(entry) with the one that expands the family's rows.
template <class Use>
HETRA_HOST_DEVICE void with_entry(Distribution family, const Use& use) {
  if (is_written_out(family)) return WrittenOutFamilies::visit(family.kind, use);
  use(ByJets{});
}

/// The rows' outcomes. The nuisance parameters are the coefficients of `terms`, or else the thresholds.
struct Outcomes {
  Distribution family;
  Rows<const double> dense;                           ///< whose last column is the response
  const double *priors = nullptr, *trials = nullptr;  ///< each may be null
  Rows<const double> terms = {};  ///< those of the dispersion, and then those of the zeros
  Index dispersions = 0, thresholds = 0;
  const double* nuisance = nullptr;

  [[nodiscard]] HETRA_HOST_DEVICE double response(Index i) const { return dense[i][dense.width - 1]; }
  [[nodiscard]] HETRA_HOST_DEVICE double prior(Index i) const { return priors != nullptr ? priors[i] : 1; }
  [[nodiscard]] HETRA_HOST_DEVICE double log_dispersion(Index i) const {
    return inner(terms[i], nuisance, dispersions);
  }

  HETRA_HOST_DEVICE Outcome operator[](Index i) const {
    Outcome row{response(i), prior(i)};
    if (family.kind == Family::Binomial) row.trials = trials != nullptr ? trials[i] : row.prior;
    if (thresholds > 0) {
      const auto category = static_cast<Index>(row.y);
      row.first = category < thresholds ? nuisance[category] : HUGE_VAL;
      row.second = category > 0 ? nuisance[category - 1] : -HUGE_VAL;
    } else if (terms.width > 0) {
      row.first = log_dispersion(i);
      row.second = inner(terms[i] + dispersions, nuisance + dispersions, terms.width - dispersions);
    }
    return row;
  }

  // These take a `OneRow` or its like.

  template <class Some, class Number = typename Some::Math::Number>
  [[nodiscard]] HETRA_HOST_DEVICE BasicOutcome<Number> of(Some some) const {
    const auto part = [&](double Outcome::*member) {
      return some.gather([&](Index i) { return (*this)[i].*member; });
    };
    return {part(&Outcome::y), part(&Outcome::prior), part(&Outcome::trials), part(&Outcome::first),
            part(&Outcome::second)};
  }

  template <class Entry, class Some, class Number>
  [[nodiscard]] HETRA_HOST_DEVICE Number deviance(Some some, Number predictor) const {
    if constexpr (std::is_same_v<Entry, ByJets>) {
      return deviance_by_jets<typename Some::Math>(family, of(some), predictor);
    } else {
      return expand<Entry>(some, predictor).deviance;
    }
  }

  template <class Entry, class Some, class Number>
  [[nodiscard]] HETRA_HOST_DEVICE auto expand(Some some, Number predictor) const {
    using Math = typename Some::Math;
    if constexpr (std::is_same_v<Entry, ByJets>) {
      return expand_by_jets<Math>(family, of(some), predictor);
    } else {
      const Number y = some.gather([&](Index i) { return response(i); });
      const Number anchor = std::is_same_v<Entry, NegativeBinomialFamily>
                                ? some.gather([&](Index i) { return log_dispersion(i); })
                                : Entry::template anchor<Math>(y);
      return Entry::template expand<Math>(y, some.gather([&](Index i) { return prior(i); }), predictor,
                                          anchor);
    }
  }
};

}  // namespace hetra::backend
