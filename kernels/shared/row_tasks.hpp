// Passes over the rows of a mixed model, as tasks of a grid. The rows are sorted by the levels of the leading
// random term. Every other effect, and every coefficient that few rows meet, is a sparse unknown.
#pragma once

#include <type_traits>

#include "shared/item_team.hpp"
#include "shared/outcomes.hpp"

namespace hetra::backend {

/// Half the traffic of an Index, in the solver's innermost loops.
using Place = std::int32_t;

/// List k is items[starts[k]] to items[starts[k + 1] - 1].
struct Lists {
  const Index* starts;
  const Place* items;
  Index length = 0;  ///< as a task's `list_length`
};

/// A coupling is a level with a sparse unknown that its rows meet. The random unknowns are numbered first.
struct MixedRows {
  Index q;  ///< effects to a level
  Index random, fixed;
  const Index* starts;       ///< of each level's rows
  const Place* level_of;     ///< each row
  Rows<const double> dense;  ///< the columns that all rows have, and last the response
  /// The leading term's q columns and then the sparse ones, times their terms' factors, so that the random
  /// effects are standard normal.
  Rows<const double> entries;
  const Place* coupling_of;  ///< each sparse entry, or -1
  Lists couplings;           ///< of each level: their unknowns, rising
  Index level_length = 0;    ///< a level's rows, as a task's `list_length`

  [[nodiscard]] HETRA_HOST_DEVICE Index sparse() const { return entries.width - q; }
  [[nodiscard]] HETRA_HOST_DEVICE double value(Index row, Index k) const { return entries[row][q + k]; }
  [[nodiscard]] HETRA_HOST_DEVICE Index unknown(Index row, Index k) const {
    const Place coupling = coupling_of[row * sparse() + k];
    return coupling < 0 ? -1 : couplings.items[coupling];
  }
};

/// Inverts a small positive definite matrix in place, of which it reads the lower triangle. Returns the
/// log-determinant, which is not finite if the matrix is not definite. The member that `each` gives row i
/// is the last to write it.
template <class Team>
HETRA_HOST_DEVICE double invert_definite(Team team, double* matrix, Index order) {
  const Rows<double> a{matrix, order, order};
  team.each(0, order, [&](Index i) {
    for (Index j = 0; j < i; ++j) a[j][i] = a[i][j];
  });
  double log_determinant = 0;
  for (Index k = 0; k < order; ++k) {
    team.wait();
    const double scale = 1 / a[k][k];
    log_determinant -= std::log(scale);
    team.wait();
    team.each(0, order, [&](Index j) { a[k][j] = j == k ? scale : a[k][j] * scale; });
    team.wait();
    team.each(0, order, [&](Index i) {
      if (i == k) return;
      const double factor = a[i][k];
      a[i][k] = 0;
      for (Index j = 0; j < order; ++j) a[i][j] -= factor * a[k][j];
    });
  }
  return log_determinant;
}

/// Of AR(1) noise. If `step` is positive, the sign changes with each such step.
HETRA_HOST_DEVICE double correlation_across(double gap, double decay, double step) {
  const bool is_negative = step > 0 && std::fmod(std::floor(gap / step + 0.5), 2.0) != 0;
  return (is_negative ? -1 : 1) * std::exp(-decay * gap);
}

/// Rows x 1. Makes a Gaussian model's noise independent and of one variance. With the correlation a across
/// the gap to its level's previous row, and both rows times the roots of their weights, a row becomes
/// (row - a previous) / sqrt(1 - a^2).
struct WhitenRows {
  /// Of 1 - a^2, so that two rows at almost one time cannot swamp the sums of all others.
  static constexpr double kLeastInnovation = 1e-8;

  MixedRows rows;
  const double *weights, *offsets, *times;  ///< each may be null
  double decay;                             ///< as in `correlation_across`
  Rows<double> dense;
  Rows<double> entries;  ///< with times, the previous row's sparse entries follow the row's own
  /// With times or a dispersion. They add up to the log-determinant of the noise, apart from the weights.
  double* log_innovations;
  double step = 0;
  /// A row's noise variance is in proportion to the exponential of these terms times those coefficients.
  Rows<const double> dispersion = {};
  const double* coefficients = nullptr;

  [[nodiscard]] HETRA_HOST_DEVICE double log_dispersion(Index i) const {
    return inner(dispersion[i], coefficients, dispersion.width);
  }
  [[nodiscard]] HETRA_HOST_DEVICE double weight(Index i) const {
    return (weights != nullptr ? weights[i] : 1) * (dispersion.width > 0 ? std::exp(-log_dispersion(i)) : 1);
  }

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    const bool follows = times != nullptr && i > rows.starts[rows.level_of[i]];
    const Index last = follows ? i - 1 : i;
    const double a = follows ? correlation_across(times[i] - times[last], decay, step) : 0;
    const double innovation = std::fmax(1 - a * a, kLeastInnovation);
    const double own = std::sqrt(weight(i) / innovation);
    const double lag = -a * std::sqrt(weight(last) / innovation);
    for (Index j = 0; j < dense.width; ++j) dense[i][j] = own * rows.dense[i][j] + lag * rows.dense[last][j];
    if (offsets != nullptr) dense[i][dense.width - 1] -= own * offsets[i] + lag * offsets[last];
    for (Index j = 0; j < rows.entries.width; ++j) {
      entries[i][j] = own * rows.entries[i][j] + (j < rows.q ? lag * rows.entries[last][j] : 0);
      if (j >= rows.q && times != nullptr) entries[i][j + rows.sparse()] = lag * rows.entries[last][j];
    }
    if (log_innovations != nullptr) log_innovations[i] = std::log(innovation) + log_dispersion(i);
  }
};

/// Rows x 1: start + scale weight (the row's linear predictor). A null pointer leaves its part out.
struct PredictRows {
  MixedRows rows;
  const double* coefficients;  ///< of the fixed sparse unknowns, and then of the dense columns
  const double *leading, *further;
  const double *start, *weights;
  double scale;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    double sum = leading != nullptr ? inner(rows.entries[i], leading + rows.level_of[i] * rows.q, rows.q) : 0;
    if (coefficients != nullptr) sum += inner(rows.dense[i], coefficients + rows.fixed, rows.dense.width - 1);
    for (Index k = 0; k < rows.sparse(); ++k) {
      const Index a = rows.unknown(i, k);
      const double* values = a < rows.random ? further : coefficients;
      if (a >= 0 && values != nullptr)
        sum += rows.value(i, k) * values[a < rows.random ? a : a - rows.random];
    }
    out[i] = (start != nullptr ? start[i] : 0) + scale * (weights != nullptr ? weights[i] : 1) * sum;
  }
};

/// For each row, at its last expansion.
struct Expansions {
  double *predictors, *scores, *weights, *bends;
  const double* offsets;  ///< may be null

  /// The working response.
  [[nodiscard]] HETRA_HOST_DEVICE double response(Index i) const {
    return predictors[i] - (offsets != nullptr ? offsets[i] : 0) + scores[i] / weights[i];
  }
};

/// Levels x 1. Expands the level's rows at its effects u, and inverts H = I + Z'W Z. Newton's method may
/// first take u to its mode, where the two sums add up to the Laplace approximation of the level's deviance.
/// It takes the written-out families alone, so that their kernel needs few registers.
struct ExpandLevels {
  static constexpr Index kGrain = 64;
  /// From far above a Poisson mean, a step gains only a factor of e.
  static constexpr int kMostSteps = 200;
  static constexpr int kMostHalvings = 60;
  /// log|H| changes with the modes at first order, so they must be far more exact than the deviance needs.
  static constexpr double kExactStep = 1e-9;

  enum class About {
    Response,  ///< as a first step must
    Effects,
    Modes
  };

  MixedRows rows;
  Outcomes outcomes;
  About about;
  const double* known;  ///< each row's predictor without these effects
  double* effects;
  Expansions expansions;
  double* inverses;
  double* scratch;              ///< 2 q for each level
  Rows<double> sums;            ///< the deviance plus |u|^2, and log|H|
  bool keeps_positive = false;  ///< whether the weights are those of `with_positive_weight`

  /// Steps shrink quadratically, until rounding stops them.
  HETRA_HOST_DEVICE static bool is_exact(double step, double last_step) {
    return step < kExactStep || (step < 1e-6 && step > last_step / 2);
  }
  HETRA_HOST_DEVICE static bool is_no_worse(double deviance, double before) {
    return deviance <= before + 1e-9 * (1 + std::fabs(before));
  }

  [[nodiscard]] Index list_length() const { return rows.level_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index /*one*/) const {
    WrittenOutFamilies::visit(outcomes.family.kind,
                              [&](auto entry) { this->run<decltype(entry)>(team, level); });
  }

  /// `some` is a `OneRow` or its like.
  template <class Entry, class Some, class Number>
  [[nodiscard]] HETRA_HOST_DEVICE BasicExpansion<Number> expand_rows(Some some, Number predictor,
                                                                     bool is_positive) const {
    using Math = typename Some::Math;
    const Number point =
        about == About::Response
            ? some.gather([&](Index i) { return start_predictor(outcomes.family, outcomes[i]); })
            : predictor;
    BasicExpansion<Number> found = outcomes.expand<Entry>(some, point);
    if ((std::is_same_v<Entry, ByJets> || std::is_same_v<Entry, NegativeBinomialFamily>)&&is_positive)
      found = with_positive_weight<Math>(found, some.gather([&](Index i) { return outcomes.prior(i); }));
    if (about == About::Response) found.score += found.weight * (point - predictor);
    return found;
  }

  /// Leaves H and the gradient with the member of `once`, and returns the first sum.
  template <class Entry, class Team>
  HETRA_HOST_DEVICE double expand(Team team, Index level, const double* u, double* h, double* gradient,
                                  bool is_positive) const {
    const Index q = rows.q;
    const Index begin = rows.starts[level];
    const Index end = rows.starts[level + 1];
    const double sum = inner(u, u, q) + sum_over_rows(team, begin, end, [&](auto some) {
                         const auto predictor =
                             some.gather([&](Index i) { return known[i] + inner(rows.entries[i], u, q); });
                         const auto found = expand_rows<Entry>(some, predictor, is_positive);
                         some.store(expansions.predictors, predictor);
                         some.store(expansions.scores, found.score);
                         some.store(expansions.weights, found.weight);
                         some.store(expansions.bends, found.bend);
                         return found.deviance;
                       });
    team.once([&] {
      for (Index k = 0; k < q; ++k) {
        gradient[k] = -u[k];
        for (Index j = 0; j <= k; ++j) h[k * q + j] = j == k ? 1 : 0;
      }
    });
    // Each member reads the rows that it has written.
    if (about == About::Modes) {
      team.add_sums(begin, end, q, gradient,
                    [&](Index i, Index k) { return expansions.scores[i] * rows.entries[i][k]; });
    }
    for (Index k = 0; k < q; ++k) {
      team.add_sums(begin, end, k + 1, h + k * q, [&](Index i, Index j) {
        return expansions.weights[i] * rows.entries[i][k] * rows.entries[i][j];
      });
    }
    return sum;
  }

  template <class Entry, class Team>
  HETRA_HOST_DEVICE void run(Team team, Index level) const {
    const Index q = rows.q;
    double* u = effects + level * q;
    double* h = inverses + level * q * q;
    double* gradient = scratch + 2 * level * q;
    double* step = gradient + q;
    double deviance = expand<Entry>(team, level, u, h, gradient, keeps_positive);
    double last_size = HUGE_VAL;
    for (int steps = 0; steps < kMostSteps; ++steps) {
      team.wait();
      double log_determinant = invert_definite(team, h, q);
      // Away from the mode, H need not be definite.
      if (std::is_same_v<Entry, ByJets> && about == About::Modes && !std::isfinite(log_determinant)) {
        team.wait();
        expand<Entry>(team, level, u, h, gradient, true);
        team.wait();
        log_determinant = invert_definite(team, h, q);
      }
      team.once([&] {
        sums[level][0] = deviance;
        sums[level][1] = log_determinant;
      });
      if (about != About::Modes || !std::isfinite(deviance + log_determinant)) return;
      team.each(0, q, [&](Index k) { step[k] = inner(h + k * q, gradient, q); });
      team.wait();
      const double size = std::sqrt(inner(step, step, q));
      if (is_exact(size, last_size)) return;
      last_size = size;
      const double before = deviance;
      double length = 1;
      for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
        team.each(0, q, [&](Index k) { u[k] += (halvings == 0 ? length : -length) * step[k]; });
        team.wait();
        deviance = expand<Entry>(team, level, u, h, gradient, keeps_positive);
        if (is_no_worse(deviance, before)) break;
        team.wait();
        length /= 2;
      }
    }
    team.once([&] { sums[level][0] = HUGE_VAL; });
  }
};

/// The same for any other family, link or zeros.
struct ExpandLevelsByJets : ExpandLevels {
  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index /*one*/) const {
    run<ByJets>(team, level);
  }
};

/// Rows x 1: the rows times the roots of their weights. If there are scores too, the last column is the
/// working response.
struct ReweighRows {
  Rows<const double> rows;
  Expansions expansions;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    const double root = std::sqrt(expansions.weights[i]);
    for (Index j = 0; j < rows.width; ++j) out[i][j] = root * rows[i][j];
    if (expansions.scores != nullptr) out[i][rows.width - 1] = root * expansions.response(i);
  }
};

}  // namespace hetra::backend
