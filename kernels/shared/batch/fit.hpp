// Whole fits of a batch of responses, from their rows to their errors, with no step on the host.
#pragma once

#include <algorithm>

#include "shared/batch/gaussian.hpp"
#include "shared/batch/laplace.hpp"
#include "shared/batch/optimiser.hpp"

namespace hetra::backend {

template <class Team, class Likelihood>
class BatchFit {
  using Number = NumberOf<Team>;
  using Mask = MaskOf<Team>;
  using Cells = MemberCells<Team>;

 public:
  HETRA_HOST_DEVICE BatchFit(const FitResponses& task, MemberMemory<Team>& memory)
      : task_(task),
        design_(task.design),
        likelihood_(design_, memory),
        optimiser_(likelihood_, memory),
        results_(memory.take(task.columns())),
        found_(memory.take(task.columns())),
        slopes_(memory.take(Likelihood::kHasNoise ? design_.fixed * design_.variances : 0)) {}

  HETRA_HOST_DEVICE_CALL void run(Index first) {
    likelihood_.load({task_.responses, first});
    results_.clear(task_.columns());
    const Mask is_constant = likelihood_.survey.is_constant;
    results_[FitResponses::kRows] = likelihood_.survey.rows;
    results_[FitResponses::kVerdict] =
        is_constant ? verdict(FitResponses::kConstant) : verdict(FitResponses::kDoubtful);
    Mask active = !is_constant && is_finite(likelihood_.survey.sum) &&
                  likelihood_.survey.rows > static_cast<double>(design_.fixed + 1);
    if constexpr (!Likelihood::kHasNoise) active = active && likelihood_.is_sound();
    if (Team::any(active)) {
      optimiser_.search(active);
      active = settle(active, 0);
    }
    if constexpr (!Likelihood::kHasNoise) {
      for (int rule = 0; rule < task_.rule_count && Team::any(active); ++rule) {
        likelihood_.nodes = task_.rules[rule];
        active = settle(optimiser_.refine(active, task_.least_gain), rule + 1);
      }
    }
    for (int lane = 0; lane < Team::kLanes && first + lane < task_.responses.count; ++lane) {
      for (int k = Team::member(); k < task_.columns(); k += Team::kMembers)
        task_.out[first + lane][k] = Team::lane(results_[k], lane);
    }
  }

 private:
  HETRA_HOST_DEVICE static Number verdict(FitResponses::Verdict value) {
    return Number{} + static_cast<double>(value);
  }
  [[nodiscard]] HETRA_HOST_DEVICE Cells errors() const {
    return found_ + task_.first_estimate() + design_.fixed;
  }

  /// Takes the results at the optimum, and goes on if its true curvature shows more to gain. Returns the
  /// lanes that have been fitted.
  HETRA_HOST_DEVICE_CALL Mask settle(Mask active, int rule) {
    constexpr int kMostRounds = 3;
    Mask is_fitted{};
    for (int round = 0; round < kMostRounds && Team::any(active); ++round) {
      if (round > 0) optimiser_.go_on(active);
      Mask is_sound = optimiser_.measure(
          active, [&](int v, Number step) { v < 0 ? take_estimates() : take_slopes(v, step); });
      is_sound = is_sound && likelihood_.is_sound() && take_errors();
      is_fitted = is_fitted || (is_sound && optimiser_.has_converged());
      found_[FitResponses::kVerdict] =
          is_fitted ? verdict(FitResponses::kFitted) : verdict(FitResponses::kDoubtful);
      found_[FitResponses::kRule] = Number{} + rule;
      results_.take_where(active, found_, task_.columns());
      active = is_sound && !is_fitted;
    }
    return is_fitted;
  }

  /// Of a coefficient, where the working columns' coefficients have this covariance.
  template <class Covariance>
  [[nodiscard]] HETRA_HOST_DEVICE Number variance_of(int k, const Covariance& covariance) const {
    const double* contrast = task_.contrasts + k * design_.fixed;
    Number sum{};
    for (int i = 0; i < design_.fixed; ++i) {
      for (int j = 0; contrast[i] != 0 && j < design_.fixed; ++j)
        sum += contrast[i] * contrast[j] * covariance(i, j);
    }
    return sum;
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number gaussian_variance(int k) const {
    return likelihood_.noise *
           variance_of(k, [&](int i, int j) { return likelihood_.equations.covariance(i, j); });
  }

  HETRA_HOST_DEVICE_CALL void take_estimates() const {
    found_.clear(task_.columns());
    found_[FitResponses::kRows] = likelihood_.survey.rows;
    found_[FitResponses::kDeviance] = optimiser_.best().deviance;
    const Cells estimates = found_ + task_.first_estimate();
    for (int k = 0; k < design_.fixed; ++k) {
      for (int i = 0; i < design_.fixed; ++i)
        estimates[k] += task_.contrasts[k * design_.fixed + i] * likelihood_.coefficients()[i];
    }
    Number noise = Number{} + 1;
    if constexpr (Likelihood::kHasNoise) {
      found_[FitResponses::kScale] = noise = likelihood_.noise;
      if (task_.responses.are_centred) estimates[task_.intercept] += likelihood_.origin;
      for (int k = 0; k < design_.fixed; ++k) errors()[k] = gaussian_variance(k);
    } else if (design_.has_dispersion()) {
      found_[FitResponses::kScale] = likelihood_.counts.excess();
    } else if (Team::any(likelihood_.counts.shows_dispersion)) {
      const auto sums = likelihood_.pearson_sums();
      for (int k = 0; k < 3; ++k)
        found_[FitResponses::kPearson + k] = likelihood_.counts.shows_dispersion ? sums(k) : Number{};
    }
    for (int t = 0; t < design_.term_count; ++t) take_covariance(design_.terms[t], noise);
  }

  HETRA_HOST_DEVICE void take_covariance(const BatchTerm& term, Number noise) const {
    const int w = term.width;
    const double* basis = task_.bases + term.first_cell;
    const Cells factor = likelihood_.equations.factors + term.first_cell;
    const Cells out = found_ + FitResponses::kCovariances + term.first_cell;
    const auto raw = [&](int i, int j) {
      Number sum{};
      for (int k = j; k < w; ++k) sum += basis[i * w + k] * factor[k * w + j];
      return sum;
    };
    for (int k = 0; k < w * w * w; ++k) out[k / w] += raw(k / w / w, k % w) * raw(k / w % w, k % w);
    for (int i = 0; i < w; ++i) {
      const Mask is_there = out[i * w + i] * task_.sizes[term.first_cell + i * w + i] > kNegligibleEffect;
      for (int j = 0; j < w; ++j) out[j * w + i] = out[i * w + j] = is_there ? out[i * w + j] : Number{};
    }
    for (int k = 0; k < w * w; ++k) out[k] *= noise;
  }

  /// Of the logarithms of the coefficients' variances.
  HETRA_HOST_DEVICE void take_slopes([[maybe_unused]] int v, [[maybe_unused]] Number step) const {
    if constexpr (Likelihood::kHasNoise) {
      for (int k = 0; k < design_.fixed; ++k)
        slopes_[k * design_.variances + v] = (gaussian_variance(k) / errors()[k] - 1) / step;
    }
  }

  /// The variables have twice the inverse curvature for their covariance. Returns where the errors are
  /// finite, and show no separation.
  [[nodiscard]] HETRA_HOST_DEVICE_CALL Mask take_errors() const {
    // The working columns have the mean square 1, so a row's predictor then has an error of 10.
    constexpr double kSeparated = 100;
    const int count = design_.variable_count();
    const int first = design_.first_coefficient();
    const Cells inverse = optimiser_.best().inverse;
    Number all{};
    for (int v = first; v < count; ++v) all += 2 * inverse[v * count + v];
    Mask is_sound = all < kSeparated;
    for (int k = 0; k < design_.fixed; ++k) {
      Number& freedom = errors()[design_.fixed + k];
      if constexpr (Likelihood::kHasNoise) {
        // The noise variance is profiled out. What is left of its error is a chi-square's.
        const Cells slopes = slopes_ + k * count;
        Number spread = 1 / likelihood_.freedom();
        for (int v = 0; v < count; ++v) spread += slopes[v] * (inverse + v * count).dot(slopes, count);
        freedom = 1 / spread;
      } else {
        errors()[k] =
            2 * variance_of(k, [&](int i, int j) { return inverse[(first + i) * count + first + j]; });
        freedom = Number{} + HUGE_VAL;
      }
      errors()[k] = Team::sqrt(errors()[k]);
      is_sound = is_sound && errors()[k] > 0 && freedom > 0;
    }
    return is_sound;
  }

  const FitResponses& task_;
  const BatchDesign& design_;
  Likelihood likelihood_;
  BatchOptimiser<Team, Likelihood> optimiser_;
  Cells results_, found_;
  Cells slopes_;
};

/// A team that only counts the memory that a fit takes.
struct Nobody {
  using Number = double;
  static constexpr int kMembers = 0;
};

template <class Team, class Likelihood>
HETRA_HOST_DEVICE_CALL void fit_in(const FitResponses& task, Index first, MemberMemory<Team>& memory) {
  BatchFit<Team, Likelihood> fit(task, memory);
  if constexpr (Team::kMembers > 0) fit.run(first);
}

/// Fits as many responses from the `first` on as the team has lanes.
template <class Team>
HETRA_HOST_DEVICE void fit_lanes(const FitResponses& task, Index first, MemberMemory<Team>& memory) {
  const BatchDesign& design = task.design;
  const auto at_order = [&](auto order) {
    constexpr int kOrder = decltype(order)::value;
    if (design.effects != kOrder) return;
    if (design.has_noise()) return fit_in<Team, GaussianBatch<Team, kOrder>>(task, first, memory);
    if constexpr (kOrder <= kMostIntegratedEffects)
      fit_in<Team, LaplaceBatch<Team, kOrder>>(task, first, memory);
  };
  at_order(std::integral_constant<int, 1>{});
  at_order(std::integral_constant<int, 2>{});
  at_order(std::integral_constant<int, 3>{});
  at_order(std::integral_constant<int, kMostBatchEffects>{});
}

/// What each of a team's members needs, as `used` numbers.
inline MemberMemory<Nobody> memory_for(const FitResponses& task, const BatchDesign& on_host, int members) {
  MemberShare share;
  for (int member = 0; member < members; ++member) {
    const Index first = on_host.first_level(member, members);
    const Index last = on_host.first_level(member + 1, members);
    share = {std::max(share.levels, last - first),
             std::max(share.columns, on_host.column_starts[last] - on_host.column_starts[first]),
             std::max(share.rows, on_host.starts[last] - on_host.starts[first])};
  }
  MemberMemory<Nobody> memory{share};
  fit_lanes(task, 0, memory);
  return memory;
}

}  // namespace hetra::backend
