// The maximum of each response's likelihood. Multiplicative steps find the scales. BFGS then runs on the
// entries of the terms' Cholesky factors, and on the root of a negative binomial's excess: the deviance is
// even in those, so a boundary is an optimum like any other. Differences of the exact gradient give the
// curvature, which confirms the optimum and gives the errors.
#pragma once

#include "shared/batch/algebra.hpp"
#include "shared/batch/design.hpp"

namespace hetra::backend {

template <class Team, class Likelihood>
class BatchOptimiser {
  using Number = NumberOf<Team>;
  using Mask = MaskOf<Team>;
  using Cells = MemberCells<Team>;

 public:
  /// The variables, the gradient and the inverse of the curvature lie one after another.
  struct Point {
    Cells x, slopes, inverse;
    Number deviance{};
  };

  HETRA_HOST_DEVICE BatchOptimiser(Likelihood& likelihood, MemberMemory<Team>& memory)
      : likelihood_(likelihood),
        design_(likelihood.equations.design),
        count_(design_.variable_count()),
        best_(take_point(memory)),
        other_(take_point(memory)),
        trial_(take_point(memory)),
        at_(memory.take(count_)),
        step_(memory.take(count_)),
        change_(memory.take(count_)),
        bent_(memory.take(count_)),
        pushes_(memory.take(design_.variances)),
        pulls_(memory.take(design_.variances)) {}

  [[nodiscard]] HETRA_HOST_DEVICE const Point& best() const { return best_; }

  /// The likelihood of little data can have several optima. So it also starts from small variances, and with
  /// several of them from large ones.
  HETRA_HOST_DEVICE void search(Mask active) {
    constexpr Index kFewLevels = 500;
    constexpr double kSureSquares = 9;
    start(active);
    descend(best_, active);
    if (design_.variances == 0 || design_.levels > kFewLevels) return;
    Mask is_in_doubt{};
    for (int v = 0; v < design_.variances; ++v) {
      if (design_.variables[v].diagonal == v)
        is_in_doubt =
            is_in_doubt || best_.x[v] * best_.x[v] < kSureSquares * 2 * best_.inverse[v * count_ + v];
    }
    // A far point costs counts several passes over the rows.
    start_again(Likelihood::kHasNoise ? active : active && is_in_doubt, false);
    if (Likelihood::kHasNoise && design_.variances > 1) start_again(active && is_in_doubt, true);
  }

  /// After the likelihood has changed a little: where that moves the optimum by this gain, it goes there.
  /// Returns those lanes.
  HETRA_HOST_DEVICE Mask refine(Mask active, double least_gain) {
    other_.x.take(best_.x, point_cells());
    evaluate(other_, active);
    const Number before = other_.deviance;
    // On the boundary the gradient is 0, whether or not it is still the optimum.
    Mask was_bounded{};
    for (int v = 0; v < design_.variances; ++v) {
      const double least = std::sqrt(kLeastShare * design_.variables[v].sampling);
      const Mask is_small = Team::abs(other_.x[v]) < least;
      if (design_.variables[v].diagonal != v) continue;
      other_.x[v] = is_small ? Number{} + least : other_.x[v];
      was_bounded = was_bounded || is_small;
    }
    active = active && (was_bounded || !(gain_left(other_) < least_gain / 5));
    if (Team::any(active && was_bounded)) evaluate(other_, active && was_bounded);
    descend(other_, active);
    active = active && !(before - other_.deviance < least_gain);
    adopt(best_, other_, active);
    return active;
  }

  /// Replaces the best point's inverse by the true one. It calls watch(-1, 0) with the likelihood at that
  /// point, and then watch(v, step) with each variable moved. Returns where all curvatures are positive.
  template <class Watch>
  HETRA_HOST_DEVICE Mask measure(Mask active, const Watch& watch) {
    // A unit of a variable is about its own size, so at this curvature its error is 45 times that.
    constexpr double kFlat = 1e-3;
    Mask has_moved{};
    for (int v = 0; v < count_; ++v) has_moved = has_moved || at_[v] != best_.x[v];
    if (Team::any(active && has_moved)) evaluate(best_, active && has_moved);
    watch(-1, Number{});
    const Cells units = step_;
    const Cells curvature = trial_.inverse;
    for (int v = 0; v < count_; ++v) {
      units[v] = unit_of(v);
      const Number step = Likelihood::kStep * units[v];
      trial_.x.take(best_.x, count_);
      trial_.x[v] += step;
      evaluate(trial_, active);
      for (int j = 0; j < count_; ++j)
        curvature[v * count_ + j] = (trial_.slopes[j] - best_.slopes[j]) / step;
      watch(v, step);
    }
    for (int i = 0; i < count_; ++i) {
      for (int j = 0; j < i; ++j)
        curvature[i * count_ + j] = curvature[j * count_ + i] =
            (curvature[i * count_ + j] + curvature[j * count_ + i]) / 2;
    }
    sweep(curvature, count_, count_, 0, count_,
          [&](int v, Number pivot) { active = active && pivot * units[v] * units[v] > kFlat; });
    best_.inverse.take_where(active, curvature, count_ * count_);
    return active;
  }

  [[nodiscard]] HETRA_HOST_DEVICE Mask has_converged() const {
    return gain_left(best_) < 100 * Likelihood::kTolerance;
  }
  HETRA_HOST_DEVICE void go_on(Mask active) { descend(best_, active); }

 private:
  /// Zero is a stationary point, so a start keeps this share of an effect's sampling variance.
  static constexpr double kLeastShare = 0.05;
  /// The slope in the excess loses its digits below this.
  static constexpr double kLeastExcess = 1e-12;
  static constexpr int kMostSteps = 300;

  [[nodiscard]] HETRA_HOST_DEVICE int point_cells() const { return count_ * (count_ + 2); }
  HETRA_HOST_DEVICE Point take_point(MemberMemory<Team>& memory) const {
    return {memory.take(count_), memory.take(count_), memory.take(count_ * count_)};
  }
  HETRA_HOST_DEVICE void adopt(Point& point, const Point& from, Mask mask) const {
    point.x.take_where(mask, from.x, point_cells());
    point.deviance = mask ? from.deviance : point.deviance;
  }

  /// The other lanes stay where they were, so that no result depends on how long its neighbours take.
  HETRA_HOST_DEVICE void place(const Point& point, Mask active) {
    at_.take_where(active, point.x, count_);
    for (int k = 0; k < design_.cells; ++k)
      likelihood_.equations.factors[k] = design_.variable_of[k] < 0 ? Number{} : at_[design_.variable_of[k]];
    if constexpr (!Likelihood::kHasNoise) {
      likelihood_.coefficients().take(at_ + design_.first_coefficient(), design_.fixed);
      if (design_.has_dispersion())
        likelihood_.counts.set_excess(at_[design_.variances] * at_[design_.variances] + kLeastExcess);
    }
  }

  HETRA_HOST_DEVICE_CALL void evaluate(Point& point, Mask active) {
    place(point, active);
    const Number deviance = likelihood_.deviance(active);
    point.deviance = active ? deviance : point.deviance;
    pushes_.clear(design_.variances);
    pulls_.clear(design_.variances);
    for (int k = 0; k < design_.cells; ++k) {
      const int v = design_.variable_of[k];
      if (v < 0) continue;
      pushes_[v] += likelihood_.equations.pushes[k];
      pulls_[v] += likelihood_.equations.pulls[k];
      if constexpr (!Likelihood::kHasNoise) pulls_[v] -= likelihood_.bends[k] / 2;
    }
    for (int v = 0; v < design_.variances; ++v)
      point.slopes[v] = active ? 2 * (pushes_[v] - pulls_[v]) : point.slopes[v];
    if constexpr (!Likelihood::kHasNoise) {
      const int v = design_.variances;
      if (design_.has_dispersion())
        point.slopes[v] = active ? 2 * at_[v] * likelihood_.excess_slope : point.slopes[v];
      (point.slopes + design_.first_coefficient())
          .take_where(active, likelihood_.coefficient_slopes, design_.fixed);
    }
  }

  HETRA_HOST_DEVICE_CALL void start(Mask active) {
    constexpr int kMostRounds = 12;
    // Within about three standard errors of the optimum, BFGS is faster.
    constexpr double kLargeGain = 10;
    best_.x.clear(point_cells());
    for (int v = 0; v < design_.first_coefficient(); ++v)
      best_.x[v] += v == design_.variances ? 0.6 : design_.variables[v].diagonal == v ? 1 : 0;
    at_.take(best_.x, count_);
    Number last = Number{} + HUGE_VAL;
    for (int round = 1; Team::any(active); ++round) {
      if constexpr (!Likelihood::kHasNoise) start_coefficients(active);
      evaluate(best_, active);
      guess_curvatures(best_, active);
      if (round == kMostRounds) break;
      active = active && last - best_.deviance > kLargeGain;
      last = best_.deviance;
      active = active && gain_left(best_) > 1;
      rescale(active);
    }
  }

  HETRA_HOST_DEVICE_CALL void start_again(Mask active, bool is_large) {
    constexpr double kWithinReach = 20;
    if (!Team::any(active)) return;
    other_.x.take(best_.x, point_cells());
    for (int v = 0; v < design_.variances; ++v) {
      const BatchVariable variable = design_.variables[v];
      other_.x[v] =
          Number{} + (variable.diagonal != v
                          ? 0
                          : std::sqrt((is_large ? 1 / kLeastShare : kLeastShare) * variable.sampling));
    }
    evaluate(other_, active);
    guess_curvatures(other_, active);
    active = active && other_.deviance < best_.deviance + kWithinReach;
    descend(other_, active);
    adopt(best_, other_, active && other_.deviance < best_.deviance - 1e-6);
  }

  HETRA_HOST_DEVICE void start_coefficients(Mask active) {
    const int first = design_.first_coefficient();
    place(best_, active);
    likelihood_.find_coefficients(active);
    (best_.x + first).take_where(active, likelihood_.coefficients(), design_.fixed);
    for (int i = 0; i < design_.fixed; ++i) {
      for (int j = 0; j < design_.fixed; ++j) {
        Number& cell = best_.inverse[(first + i) * count_ + first + j];
        cell = active ? likelihood_.equations.covariance(i, j) / 2 : cell;
      }
    }
  }

  /// From diagonal factors that were evaluated last.
  HETRA_HOST_DEVICE void rescale(Mask active) {
    for (int v = 0; v < design_.variances; ++v) {
      const BatchVariable variable = design_.variables[v];
      if (variable.diagonal != v) continue;
      const Number variance = best_.x[v] * best_.x[v];
      const Number sampling =
          bounded(variable.effects * best_.x[v] / pushes_[v] - variance, 1e-12, 1 / kLeastShare);
      const Number wanted =
          larger(variance * bounded(pulls_[v] / pushes_[v], 1e-4, 1e4), kLeastShare * sampling);
      best_.x[v] = active ? Team::sqrt(wanted) : best_.x[v];
    }
    if constexpr (!Likelihood::kHasNoise) {
      if (!design_.has_dispersion()) return;
      Number& root = best_.x[design_.variances];
      const Number change = likelihood_.excess_slope / (root * root * likelihood_.excess_curvature);
      root = active ? root * Team::sqrt(bounded(1 - change, 0.1, 4)) : root;
    }
  }

  /// Likewise, by Fisher's information. Near zero that vanishes, and the gradient's spread takes its place.
  HETRA_HOST_DEVICE void guess_curvatures(const Point& point, Mask active) const {
    for (int v = 0; v < design_.first_coefficient(); ++v) {
      Number curvature{};
      if (v < design_.variances) {
        const BatchVariable variable = design_.variables[v];
        const Number push = pushes_[variable.diagonal];
        curvature = (variable.diagonal == v ? 4 : 2) * push * push / variable.effects +
                    2 * push / (at_[variable.diagonal] * std::sqrt(variable.effects));
      } else if constexpr (!Likelihood::kHasNoise) {
        curvature =
            4 * at_[v] * at_[v] * likelihood_.excess_curvature + 2 * Team::sqrt(likelihood_.excess_curvature);
      }
      for (int j = 0; j < count_; ++j) {
        const Number own = j == v ? 1 / bounded(curvature, 1e-30, 1e30) : Number{};
        point.inverse[j * count_ + v] = point.inverse[v * count_ + j] =
            active ? own : point.inverse[v * count_ + j];
      }
    }
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number unit_of(int v) const {
    if (v >= design_.variances) return 10 * Team::sqrt(best_.inverse[v * count_ + v]);
    const Number diagonal = best_.x[design_.variables[v].diagonal];
    return Team::sqrt(diagonal * diagonal + design_.variables[v].sampling);
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number gain_left(const Point& point) const {
    Number sum{};
    for (int v = 0; v < count_; ++v)
      sum += point.slopes[v] * (point.inverse + v * count_).dot(point.slopes, count_);
    return sum / 2;
  }

  /// The share of the step that keeps each variable within its reach.
  [[nodiscard]] HETRA_HOST_DEVICE Number safe_share(const Point& point) const {
    Number most = Number{} + 1;
    for (int v = 0; v < count_; ++v) {
      Number reach = Number{} + 1;
      if (v < design_.variances) {
        reach = Team::abs(point.x[design_.variables[v].diagonal]) + Team::abs(point.x[v]) +
                std::sqrt(design_.variables[v].sampling);
      }
      most = larger(Team::abs(step_[v]) / reach, most);
    }
    return 1 / most;
  }

  /// Each round tries one step in each lane, and either takes it or shortens it.
  HETRA_HOST_DEVICE_CALL void descend(Point& point, Mask active) {
    Number share = Number{} + 1;
    for (int round = 0; round < kMostSteps; ++round) {
      for (int v = 0; v < count_; ++v) step_[v] = -(point.inverse + v * count_).dot(point.slopes, count_);
      Number slope = point.slopes.dot(step_, count_);
      active = active && -slope > 2 * Likelihood::kTolerance && share > 1e-8;
      if (!Team::any(active)) return;
      const Number length = share * safe_share(point);
      slope *= length;
      for (int v = 0; v < count_; ++v) trial_.x[v] = point.x[v] + (step_[v] *= length);
      evaluate(trial_, active);
      const Number rise = trial_.deviance - point.deviance;
      const Mask is_taken = active && rise <= 1e-4 * slope + likelihood_.rounding() &&
                            is_finite(rise + trial_.slopes.dot(step_, count_));
      update(point, length, is_taken);
      point.x.take_where(is_taken, trial_.x, 2 * count_);
      point.deviance = is_taken ? trial_.deviance : point.deviance;
      share = is_taken ? Number{} + 1 : share * bounded(slope / (2 * (slope - rise)), 0.1, 0.5);
    }
  }

  /// BFGS with Powell's damping, which keeps the inverse definite where the deviance curves downwards.
  HETRA_HOST_DEVICE void update(const Point& point, Number length, Mask is_taken) const {
    const Number expected = -length * point.slopes.dot(step_, count_);
    for (int v = 0; v < count_; ++v) change_[v] = trial_.slopes[v] - point.slopes[v];
    Number curvature = change_.dot(step_, count_);
    const Number kept = curvature < 0.2 * expected ? 0.8 * expected / (expected - curvature) : Number{} + 1;
    for (int v = 0; v < count_; ++v) change_[v] = kept * change_[v] - (1 - kept) * length * point.slopes[v];
    curvature = 1 / change_.dot(step_, count_);
    for (int v = 0; v < count_; ++v) bent_[v] = (point.inverse + v * count_).dot(change_, count_);
    const Number along = 1 + curvature * bent_.dot(change_, count_);
    for (int i = 0; i < count_; ++i) {
      for (int j = 0; j < count_; ++j) {
        const Number gained = along * step_[i] * step_[j] - step_[i] * bent_[j] - bent_[i] * step_[j];
        point.inverse[i * count_ + j] += is_taken ? curvature * gained : Number{};
      }
    }
  }

  Likelihood& likelihood_;
  const BatchDesign& design_;
  int count_;
  Point best_, other_, trial_;
  Cells at_;  ///< where the likelihood is
  Cells step_, change_, bent_;
  Cells pushes_, pulls_;  ///< of the factors' variables there
};

}  // namespace hetra::backend
