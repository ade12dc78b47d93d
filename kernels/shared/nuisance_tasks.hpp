// What a mixed model has besides its means and its effects: dispersions, extra zeros, thresholds, and the
// covariance of a domain's visits.
#pragma once

#include "shared/row_tasks.hpp"

namespace hetra::backend {

/// Rows x 1: the part of the deviance that no linear predictor changes, and then its slopes in the
/// dispersion's coefficients.
struct RowConstants {
  Outcomes outcomes;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    const Outcome row = outcomes[i];
    const Jet found = (-2 * row.prior / row.trials) * row_constant(outcomes.family.kind, row, {row.first, 1});
    out[i][0] = found.value;
    for (Index k = 0; k < outcomes.dispersions; ++k) out[i][1 + k] = found.first * outcomes.terms[i][k];
  }
};

/// Rows x 1: the row's part of the deviance's gradient in the nuisance parameters, without that of
/// `RowConstants`. With l its log-likelihood, a one of its nuisance predictors and e the linear one, that is
///   -2 l_a - variance l_eea + shift l_ea,
/// where the last two are the changes of log|H| and of the modes (mixed/solver/likelihood.hpp).
struct NuisanceSlopes {
  static constexpr Index kGrain = 512;
  Outcomes outcomes;
  const double *predictors, *variances, *shifts;
  const double* averages;  ///< of `AverageNodes`, in place of l_a; or null
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const { run(OneRow{i}); }

  template <class Some>
  HETRA_HOST_DEVICE void run(Some some) const {
    using Number = typename Some::Math::Number;
    const auto row = outcomes.of(some);
    const bool is_ordinal = outcomes.thresholds > 0;
    const Number of_first = is_ordinal || outcomes.dispersions > 0 ? slope(some, row, 0) : Number{};
    const Number of_second =
        is_ordinal || outcomes.terms.width > outcomes.dispersions ? slope(some, row, 1) : Number{};
    for (Index k = 0; k < outcomes.thresholds; ++k) {
      const Number above = row.y - static_cast<double>(k);
      some.store(out.data + k, above == 0 ? of_first : above == 1 ? of_second : Number{}, out.width);
    }
    for (Index k = 0; k < outcomes.terms.width; ++k) {
      const Number term = some.gather([&](Index i) { return outcomes.terms[i][k]; });
      some.store(out.data + k, term * (k < outcomes.dispersions ? of_first : of_second), out.width);
    }
  }

  /// l_a, l_ea and l_eea.
  template <class Math, class Number>
  [[nodiscard]] HETRA_HOST_DEVICE BasicJet<Math> derivatives(const BasicOutcome<Number>& row, Index which,
                                                             Number predictor) const {
    const Number zero{};
    if (is_written_out(outcomes.family)) {
      // A negative binomial's, whose predictors both move the odds mean / shape.
      const auto found = NegativeBinomialFamily::expand<Math>(row.y, zero + 1, predictor, row.first);
      const Number damping = (1 + found.bend / found.weight) / 2;
      return {zero, found.excess_slope / -2, found.weight - found.damped_mean,
              found.bend - found.damped_mean * damping};
    }
    // The mixed derivatives follow from those along the nuisance predictor, with the linear one at three
    // speeds.
    const auto along = [&](double speed) {
      return log_likelihood<BasicJet<Math>>(outcomes.family, row,
                                            {{predictor, zero + speed},
                                             {row.first, zero + (which == 0 ? 1.0 : 0.0)},
                                             {row.second, zero + (which == 0 ? 0.0 : 1.0)}});
    };
    const auto alone = along(0);
    const auto up = along(1);
    const auto down = along(-1);
    return {zero, alone.first, (up.second - down.second) / 4, (up.third + down.third - 2 * alone.third) / 6};
  }

  template <class Some, class Number>
  [[nodiscard]] HETRA_HOST_DEVICE Number slope(Some some, const BasicOutcome<Number>& row,
                                               Index which) const {
    const auto cell = [&](const double* all, Index stride = 1) {
      return some.gather([&](Index i) { return all[i * stride]; });
    };
    const auto found = derivatives<typename Some::Math>(row, which, cell(predictors));
    const Number own = averages != nullptr ? cell(averages + which, 2) : found.first;
    return row.prior / row.trials * (-2 * own - cell(variances) * found.third + cell(shifts) * found.second);
  }
};

/// Rows x 1, for a binomial or Poisson response. With extra zeros it takes the other rows alone, which then
/// have the family without its zeros.
struct PearsonSquares {
  enum Column : std::uint8_t {
    kSquare,  ///< of the Pearson residual
    kSpread,  ///< its variance for a count. Rows that separation has emptied would hide all others, so it has
              ///< a limit.
    kFreedom,  ///< one less the row's leverage on the effects
    kWeight,   ///< the variance of its score
    kColumns
  };
  Outcomes outcomes;
  const double *predictors, *variances;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    Distribution family = outcomes.family;
    Outcome row = outcomes[i];
    const double counts = family.zeros == Zeros::Plain || row.y > 0 ? 1 : 0;
    if (family.zeros != Zeros::Plain) family.zeros = Zeros::Hurdle;
    Expansion found = expand(family, row, predictors[i]);
    // The weight is linear in the response, so at the mean it is the expected one.
    if (family.zeros == Zeros::Plain && !is_canonical(family)) {
      row.y = std::exp(log_mean(family.link, {predictors[i]}).value);
      found.weight = expand(family, row, predictors[i]).weight;
    }
    const double weight = std::fmax(found.weight, kLeastWeight);
    double* own = out[i];
    for_each_term(found.score, weight, variances[i], [&](Column k, double term) { own[k] = counts * term; });
    own[kWeight] = weight;
  }

  /// Calls take(column, its term) for the first three. `variance` is that of the row's random effects.
  template <class Number, class Take>
  HETRA_HOST_DEVICE static void for_each_term(Number score, Number weight, Number variance,
                                              const Take& take) {
    take(kSquare, score * score / weight);
    take(kSpread, 2 + (weight > 0.01 ? 1 / weight : Number{} + 100));
    take(kFreedom, weight * variance < 1 ? 1 - weight * variance : Number{});
  }
};

/// Cholesky's factor, in place of the lower triangle.
HETRA_HOST_DEVICE void factorise_lower(Rows<double> a) {
  for (Index i = 0; i < a.count; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double rest = a[i][j] - inner(a[i], a[j], j);
      a[i][j] = j < i ? rest / a[j][j] : std::sqrt(rest);
    }
  }
}

/// A level's rows are some of the visits, in their order.
struct Visits {
  const Index* starts;
  const double* visit_of;  ///< each row
  Index count;
  double* whiteners;  ///< count^2 for each level: the inverse U of its covariance's factor

  [[nodiscard]] HETRA_HOST_DEVICE Rows<double> square(double* all, Index level) const {
    return {all + level * count * count, starts[level + 1] - starts[level], count};
  }
  [[nodiscard]] HETRA_HOST_DEVICE Index cell(Index level, Index i, Index j) const {
    return static_cast<Index>(visit_of[starts[level] + i]) * count +
           static_cast<Index>(visit_of[starts[level] + j]);
  }
};

/// Levels x 1: multiplies the level's rows by U, in place.
struct WhitenVisits : Visits {
  static constexpr Index kGrain = 64;
  const double* covariance;
  Rows<double> dense;
  double* log_innovations;  ///< as in `WhitenRows`

  HETRA_HOST_DEVICE void operator()(Index level, Index /*one*/) const {
    const Rows<double> u = square(whiteners, level);
    const Index first = starts[level];
    for (Index i = 0; i < u.count; ++i) {
      for (Index j = 0; j <= i; ++j) u[i][j] = covariance[cell(level, i, j)];
    }
    factorise_lower(u);
    for (Index i = 0; i < u.count; ++i) {
      log_innovations[first + i] = 2 * std::log(u[i][i]);
      for (Index j = 0; j < i; ++j) {
        double sum = 0;
        for (Index k = j; k < i; ++k) sum += u[i][k] * u[k][j];
        u[i][j] = -sum / u[i][i];
      }
      u[i][i] = 1 / u[i][i];
    }
    for (Index i = u.count - 1; i >= 0; --i) {
      double* row = dense[first + i];
      for (Index c = 0; c < dense.width; ++c) row[c] *= u[i][i];
      for (Index j = 0; j < i; ++j) {
        for (Index c = 0; c < dense.width; ++c) row[c] += u[i][j] * dense[first + j][c];
      }
    }
  }
};

/// Levels x 1: the level's part of the deviance's gradient in the visits' covariance, U'(I - M Q M')U, for
/// its whitened rows M.
struct VisitSlopes : Visits {
  static constexpr Index kGrain = 64;
  Rows<const double> dense, mapped;  ///< M and M Q
  double *scratch, *out;             ///< count^2 for each level

  HETRA_HOST_DEVICE void operator()(Index level, Index /*one*/) const {
    const Rows<double> u = square(whiteners, level);
    const Rows<double> middle = square(scratch, level);
    const Index first = starts[level];
    for (Index i = 0; i < u.count; ++i) {
      for (Index j = 0; j < u.count; ++j)
        middle[i][j] = (i == j ? 1 : 0) - inner(mapped[first + i], dense[first + j], dense.width);
      for (Index j = 0; j < u.count; ++j) {
        middle[i][j] *= u[j][j];
        for (Index k = j + 1; k < u.count; ++k) middle[i][j] += middle[i][k] * u[k][j];
      }
    }
    double* own = square(out, level).data;
    for (Index k = 0; k < count * count; ++k) own[k] = 0;
    for (Index i = 0; i < u.count; ++i) {
      for (Index j = 0; j < u.count; ++j) {
        for (Index k = i; k < u.count; ++k) own[cell(level, i, j)] += u[k][i] * middle[k][j];
      }
    }
  }
};

}  // namespace hetra::backend
