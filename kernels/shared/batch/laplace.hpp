// The likelihood of counts, by the Laplace approximation or by quadrature, with its exact gradient. The
// weights w move with the modes. So with each row's variance v and the slope w' of its weight, the equations
// are solved a second time for t = w'v, which gives the modes h and the predictors n. Then the slopes are
//   X'(t - w n - 2 scores)   in the coefficients, and
//   2 (push - pull) + Z'(t - w n) u' + Z'scores h'   in a factor.
// Both are corrected for the last step that the modes have not taken, so that they need to be found less
// exactly. quadrature_tasks.hpp has what changes with more nodes.
#pragma once

#include "shared/batch/counts.hpp"
#include "shared/batch/equations.hpp"
#include "shared/quadrature_tasks.hpp"

namespace hetra::backend {

template <class Team, int Q>
class LaplaceBatch {
  using Equations = BatchEquations<Team, Q>;
  using Number = NumberOf<Team>;
  using Mask = MaskOf<Team>;
  using Cells = MemberCells<Team>;
  using Square = typename Equations::Square;
  using Column = typename Equations::Column;

 public:
  static constexpr bool kHasNoise = false;
  /// As for a Gaussian response. The modes are found to fewer digits than a linear solve's.
  static constexpr double kTolerance = 1e-8, kStep = 1e-4;

  HETRA_HOST_DEVICE LaplaceBatch(const BatchDesign& design, MemberMemory<Team>& memory)
      : equations(design, memory, 10),
        counts(design, memory),
        coefficient_slopes(memory.take(design.fixed)),
        bends(memory.take(design.cells)),
        next_(equations.system(memory, 0)),
        lean_(equations.system(memory, 3)),
        dense_(memory.take(design.dense() + design.random)),
        last_dense_(memory.take(design.dense() + design.random)),
        last_coefficients_(memory.take(design.fixed)),
        scores_(memory.take(memory.share.rows)),
        weights_(memory.take(memory.share.rows)),
        leans_(memory.take(memory.share.rows)),
        dampings_(memory.take(design.has_dispersion() ? memory.share.rows : 0)),
        predictors_(memory.take(memory.share.rows)),
        at_node_(memory.take(memory.share.rows)),
        mean_scores_(memory.take(memory.share.rows)) {}

  HETRA_HOST_DEVICE void load(const TeamResponses<Team>& responses) {
    equations.take_share();
    first_ = equations.first_row();
    counts.load(responses, first_, equations.end_row());
    survey = counts.survey;
    dense_.clear(dense_cells());
    equations.for_each_level([&](const BatchLevel& /*level*/, Cells record) { (record + kMode).clear(Q); });
    nodes = {};
    has_modes_ = has_sums_ = false;
  }

  [[nodiscard]] HETRA_HOST_DEVICE Cells coefficients() const { return dense_ + equations.design.random; }
  [[nodiscard]] HETRA_HOST_DEVICE Number rounding() const { return counts.rounding; }
  [[nodiscard]] HETRA_HOST_DEVICE Mask is_sound() const { return counts.is_in_range; }

  /// Roughly, together with the modes. The equations then have their covariance.
  HETRA_HOST_DEVICE void find_coefficients(Mask active) {
    if (!has_modes_) {
      expand(Pass::Start);
      equations.factorise(true);
      equations.solve(next_);
      move(active, Mask{}, true);
    }
    find_modes(active, Pass::Joint, 1);
    has_modes_ = true;
    has_sums_ = false;
  }

  /// At the equations' factors, the coefficients and the counts' excess. It sets the slopes of them all.
  HETRA_HOST_DEVICE_CALL Number deviance(Mask active) {
    if (has_sums_) predict_modes(active);
    last_coefficients_.take(coefficients(), equations.design.fixed);
    last_excess_ = counts.excess();
    has_sums_ = true;
    const Number at_modes =
        find_modes(active, Pass::Held, kSettled * static_cast<double>(equations.design.levels));
    const Number of_nodes = lean();
    equations.solve(lean_);
    const Number of_last_step = find_slopes();
    return at_modes + of_nodes + of_last_step + counts.constant();
  }

  /// The first three of `PearsonSquares`, over all rows.
  [[nodiscard]] HETRA_HOST_DEVICE_CALL Small<Number, 3> pearson_sums() const {
    Small<Number, 3> sums;
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      const Square gain = Square::at(record + Equations::kGain);
      const Square covariance = gain + gain * equations.through_dense(level) * gain;
      for (Index i = level.begin; i < level.end; ++i) {
        PearsonSquares::for_each_term(
            scores_[i - first_], weights_[i - first_], equations.row_variance(level, record, covariance, i),
            [&](int k, Number term) { sums(k) += counts.prior(i) > 0 ? term : Number{}; });
      }
    });
    for (Number& sum : sums.cells) sum = Team::total(sum);
    return sums;
  }

  Equations equations;
  BatchCounts<Team> counts;
  Survey<Team> survey;
  NodeGrid nodes;  ///< none for the Laplace approximation
  Cells coefficient_slopes;
  Cells bends;  ///< what the moving weights add to the factors' slopes
  Number excess_slope{};
  Number excess_curvature{};  ///< about its expected value

 private:
  enum class Pass {
    Start,  ///< about the responses themselves
    Joint,  ///< the coefficients are unknowns
    Held,
  };

  // In a level's record: its modes, those before, the mean of f' over the nodes, and f at the mode.
  static constexpr int kMode = Equations::column(6), kLastMode = Equations::column(7),
                       kTilt = Equations::column(8), kDeviance = Equations::column(9);
  static constexpr int kMostPasses = 60;
  /// Of a mode's squared step, in standard deviations.
  static constexpr double kSettled = 1e-11;

  /// `dense_` has the dense effects, and then the further terms' modes.
  [[nodiscard]] HETRA_HOST_DEVICE int dense_cells() const {
    return equations.design.dense() + equations.design.random;
  }

  /// Makes the sums of the rows as they are weighted at the modes. Returns the deviance plus |u|^2.
  HETRA_HOST_DEVICE_CALL Number expand(Pass pass) {
    const BatchDesign& design = equations.design;
    const int order = pass == Pass::Held ? design.random : design.dense();
    equations.totals.clear(order * design.dense());
    next_.pulls.clear(order);
    const Cells modes = dense_ + design.dense();
    equations.set_effects(dense_, modes);
    Small<Number, 2> sums;  // the deviance, and its slope in the excess
    counts.with_family([&](auto entry) {
      equations.for_each_level([&](const BatchLevel& level, Cells record) {
        sums = sums + this->expand_level<decltype(entry)>(pass, level, record);
      });
    });
    excess_slope = sums(1);
    return Team::total(sums(0)) + modes.dot(modes, design.random);
  }

  template <class Entry>
  [[nodiscard]] HETRA_HOST_DEVICE Small<Number, 2> expand_level(Pass pass, const BatchLevel& level,
                                                                Cells record) const {
    const BatchDesign& design = equations.design;
    const bool is_joint = pass != Pass::Held;
    const Column mode = Column::at(record + kMode);
    const Column effects = equations.factor() * mode;
    equations.couplings(level).clear(Q * (level.random + (is_joint ? design.fixed : 0)));
    Small<Number, 2> sums{{mode.dot(mode)}};
    Square weights;
    Column pulls;
    for (Index i = level.begin; i < level.end; ++i) {
      const auto z = equations.leading(i);
      Number solved = effects.dot(z) + further_part(level, i, dense_);
      Number predictor = solved + design.offset(i) + fixed_part(i, coefficients());
      if (pass == Pass::Start) predictor = counts.start(i);
      if (is_joint) solved = predictor - design.offset(i);
      const auto row = counts.template expand<Entry>(i, predictor);
      const Number pull = row.score + row.weight * solved;
      sums(0) += row.deviance;
      weights.add(row.weight, z * z.transposed());
      pulls.add(pull, z);
      scores_[i - first_] = row.score;
      weights_[i - first_] = row.weight;
      leans_[i - first_] = row.bend;
      if (nodes.count > 0) predictors_[i - first_] = predictor;
      if constexpr (Entry::kTraits.has_dispersion) {
        sums(1) += row.excess_slope;
        dampings_[i - first_] = row.damped_mean;
      }
      if (!is_joint && design.entries == 0) continue;
      add_to_couplings(design, level, i, is_joint, row.weight, equations.couplings(level), equations.totals);
      for_each_entry(design, level, i, is_joint,
                     [&](int slot, double value) { next_.pulls[level.columns[slot]] += value * pull; });
    }
    weights.store(record + Equations::kWeights);
    pulls.store(record + next_.pull);
    record[kDeviance] = sums(0);
    return sums;
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number fixed_part(Index i, Cells of_columns) const {
    const double* values = equations.design.values[i] + Q + equations.design.entries;
    Number sum{};
    for (int k = 0; k < equations.design.fixed; ++k) sum += values[k] * of_columns[k];
    return sum;
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number further_part(const BatchLevel& level, Index i, Cells effects) const {
    Number sum{};
    for_each_entry(equations.design, level, i, false,
                   [&](int slot, double value) { sum += value * effects[level.columns[slot]]; });
    return sum;
  }

  /// The last pass's weights show, to the first order, where the new parameters move the modes.
  HETRA_HOST_DEVICE_CALL void predict_modes(Mask active) {
    const BatchDesign& design = equations.design;
    const Cells steps = last_coefficients_;
    for (int k = 0; k < design.fixed; ++k) steps[k] -= coefficients()[k];
    const Number excess_step = design.has_dispersion() ? last_excess_ - counts.excess() : Number{};
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      Column pull = Column::at(record + next_.pull);
      for (Index i = level.begin; i < level.end; ++i) {
        Number change = weights_[i - first_] * fixed_part(i, steps);
        if (design.has_dispersion()) change += excess_step * scores_[i - first_] * dampings_[i - first_];
        pull.add(change, equations.leading(i));
        for_each_entry(design, level, i, false,
                       [&](int slot, double value) { next_.pulls[level.columns[slot]] += value * change; });
      }
      pull.store(record + next_.pull);
    });
    equations.factorise(false);
    equations.solve(next_);
    move(active, Mask{}, false);
  }

  /// Newton's method, which halves a step that has lost. Returns the Laplace approximation's deviance without
  /// the constants, or NaN.
  HETRA_HOST_DEVICE_CALL Number find_modes(Mask active, Pass pass, double tolerance) {
    const bool is_joint = pass != Pass::Held;
    last_dense_.clear(dense_cells());
    equations.for_each_level(
        [&](const BatchLevel& /*level*/, Cells record) { (record + kLastMode).clear(Q); });
    Number least = Number{} + HUGE_VAL;
    for (int round = 0;; ++round) {
      const Number value = expand(pass);
      const Mask has_lost = !(value <= least + rounding() && is_finite(value));
      least = has_lost ? least : value;
      const Number determinant = equations.factorise(is_joint);
      equations.solve(next_);
      const Mask is_far = !(step_size(is_joint) <= tolerance);
      active = active && (has_lost || is_far);
      if (!Team::any(active) || round == kMostPasses) return active ? Number{} + NAN : value + determinant;
      move(active && !has_lost, active && has_lost, is_joint);
    }
  }

  /// From the modes to the solution, squared, and roughly in standard deviations.
  [[nodiscard]] HETRA_HOST_DEVICE Number step_size(bool is_joint) const {
    const BatchDesign& design = equations.design;
    Number sum{};
    equations.for_each_level([&](const BatchLevel& /*level*/, Cells record) {
      const Column step = Column::at(record + next_.mode) - Column::at(record + kMode);
      const Column moved = equations.factor() * step;
      sum += step.dot(step) + moved.dot(Square::at(record + Equations::kWeights) * moved);
    });
    for (int k = 0; k < (is_joint ? design.dense() : design.random); ++k) {
      const Number step = next_.effects[k] - dense_[k];
      sum += step * step * equations.totals[k * design.dense() + k];
    }
    sum = Team::total(sum);
    for (int k = 0; k < design.random; ++k) {
      const Number step = next_.modes[k] - dense_[design.dense() + k];
      sum += step * step;
    }
    return sum;
  }

  /// To the solution, or halfway back to the last modes.
  HETRA_HOST_DEVICE_CALL void move(Mask forward, Mask back, bool is_joint) const {
    const auto move_cell = [&](Number& now, Number& last, Number next) {
      last = forward ? now : last;
      now = forward ? (is_finite(next) ? next : Number{}) : back ? (now + last) / 2 : now;
    };
    equations.for_each_level([&](const BatchLevel& /*level*/, Cells record) {
      for (int r = 0; r < Q; ++r) move_cell(record[kMode + r], record[kLastMode + r], record[next_.mode + r]);
    });
    const int m = equations.design.dense();
    const int random = equations.design.random;
    for (int k = random; is_joint && k < m; ++k) move_cell(dense_[k], last_dense_[k], next_.effects[k]);
    for (int k = 0; k < random; ++k) move_cell(dense_[m + k], last_dense_[m + k], next_.modes[k]);
  }

  /// What a level's effects give the gradient.
  struct Posterior {
    Square inverse;  ///< in place of H^-1
    Square pull;
    Column tilt;
    Number deviance{}, excess_slope{};
  };

  /// Sets t, its sums, and the factors' pushes and pulls. Returns what quadrature adds to the deviance.
  HETRA_HOST_DEVICE_CALL Number lean() {
    const BatchDesign& design = equations.design;
    const Square root = equations.factor();
    lean_.pulls.clear(design.random);
    Square push;
    Posterior all{.excess_slope = nodes.count > 0 ? Number{} : excess_slope};
    excess_curvature = Number{};
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      Posterior own{Square::at(record + Equations::kInverse),
                    Column::at(record + next_.score) * Column::at(record + next_.mode).transposed()};
      if constexpr (Q <= kMostIntegratedEffects) {
        if (nodes.count > 0)
          counts.with_family([&](auto entry) { own = this->integrate<decltype(entry)>(level, record); });
      }
      const Square through = equations.through_dense(level);
      const Square gain = Square::at(record + Equations::kGain);
      push = push + equations.push_of(record, own.inverse, through);
      all.pull = all.pull + own.pull;
      all.deviance += own.deviance;
      own.tilt.store(record + kTilt);
      all.excess_slope +=
          own.excess_slope +
          lean_level(level, record, root * own.inverse * root.transposed() + gain * through * gain);
    });
    equations.set_slopes(push, all.pull, next_, Number{} + 1);
    excess_slope = all.excess_slope;
    excess_curvature = Team::total(excess_curvature);
    return Team::total(all.deviance);
  }

  /// Returns the slope of the log-determinant in the excess, at fixed modes.
  HETRA_HOST_DEVICE Number lean_level(const BatchLevel& level, Cells record, const Square& covariance) {
    const BatchDesign& design = equations.design;
    Column pull;
    Number slope{};
    Number curvature{};
    for (Index i = level.begin; i < level.end; ++i) {
      const Number variance = equations.row_variance(level, record, covariance, i);
      const Number own = leans_[i - first_] *= variance;
      pull.add(own, equations.leading(i));
      for_each_entry(design, level, i, false,
                     [&](int slot, double value) { lean_.pulls[level.columns[slot]] += value * own; });
      if (!design.has_dispersion()) continue;
      const Number damped = dampings_[i - first_];
      const Number weighted = counts.prior(i) * damped;
      slope += variance * (weighted * counts.response(i) * (1 - counts.excess() * damped) -
                           2 * weights_[i - first_] * damped);
      curvature += weighted * damped;
    }
    pull.store(record + lean_.pull);
    excess_curvature += curvature;
    return slope;
  }

  /// It leaves the rows' mean scores.
  template <class Entry>
  [[nodiscard]] HETRA_HOST_DEVICE_CALL Posterior integrate(const BatchLevel& level, Cells record) const {
    // Past this a mean could overflow, and its node has long had no share.
    constexpr double kLargestPredictor = 300;
    const Square root = equations.factor();
    const Square spread = lower_root(Square::at(record + Equations::kInverse));
    const Cells means = mean_scores_ + (level.begin - first_);
    const Cells own = at_node_ + (level.begin - first_);
    const Index count = level.end - level.begin;
    means.clear(count);
    Posterior found;
    Square moments;
    Number total{};
    for (Index k = 0; k < nodes.count; ++k) {
      const auto node = Small<double, Q>::at(nodes[k]);
      const Column point = Column::at(record + kMode) + spread * node;
      const Column moved = root * (spread * node);
      Number deviance = point.dot(point);
      Number slope{};
      Column score;
      for (Index i = level.begin; i < level.end; ++i) {
        const auto row = counts.template expand<Entry>(
            i,
            lesser(predictors_[i - first_] + moved.dot(equations.leading(i)), Number{} + kLargestPredictor));
        deviance += row.deviance;
        slope += row.excess_slope;
        score.add(own[i - level.begin] = row.score, equations.leading(i));
      }
      const Number share = Team::exp(nodes[k][Q] - (deviance - record[kDeviance]) / 2);
      const Column tilt = (point - root.transposed() * score) * (2 * share);
      for (Index i = 0; i < count; ++i) means[i] += share * own[i];
      total += share;
      found.tilt = found.tilt + tilt;
      found.pull.add(share, score * point.transposed());
      found.excess_slope += share * slope;
      moments = moments + tilt * node.transposed();
    }
    for (Index i = 0; i < count; ++i) means[i] /= total;
    Square middle = spread.transposed() * moments * (-0.5 / total) + Square::identity();
    for (int i = 0; i < Q; ++i) {
      for (int j = 0; j < i; ++j) middle(j, i) = middle(i, j);
    }
    return {spread * middle * spread.transposed(), found.pull * (1 / total), found.tilt * (1 / total),
            -2 * Team::log(total), found.excess_slope / total};
  }

  HETRA_HOST_DEVICE static Square lower_root(const Square& square) {
    Square root;
    for (int i = 0; i < Q; ++i) {
      for (int j = 0; j <= i; ++j) {
        Number rest = square(i, j);
        for (int k = 0; k < j; ++k) rest -= root(i, k) * root(j, k);
        root(i, j) = j < i ? rest / root(j, j) : Team::sqrt(rest);
      }
    }
    return root;
  }

  /// After the second solve. Returns what the modes' last step would add to the log-determinant.
  HETRA_HOST_DEVICE_CALL Number find_slopes() {
    const BatchDesign& design = equations.design;
    // Nodes weigh the effects themselves, wherever they are centred.
    const double share = nodes.count > 0 ? 0 : 1;
    Number added{};
    for (int k = 0; k < design.random; ++k) {
      added += lean_.pulls[k] * (next_.effects[k] - dense_[k]);
      lean_.effects[k] -= 2 * (next_.effects[k] - dense_[k]);
    }
    const Cells scores = nodes.count > 0 ? mean_scores_ : scores_;
    Square bend;
    Number slope = excess_slope;
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      const Column tilted = Square::at(record + Equations::kInverse) * Column::at(record + kTilt);
      const Column mode = Column::at(record + lean_.mode) + tilted;
      const Column score = Column::at(record + lean_.score) -
                           Square::at(record + Equations::kWeights) * (equations.factor() * tilted);
      bend = bend + score * Column::at(record + next_.mode).transposed() +
             Column::at(record + next_.score) * mode.transposed();
      const Column step = equations.factor() * (Column::at(record + next_.mode) - Column::at(record + kMode));
      added += share * step.dot(Column::at(record + lean_.pull));
      const Column effects = equations.factor() * mode - step * (Number{} + 2 * share);
      for (Index i = level.begin; i < level.end; ++i) {
        const Number predictor = effects.dot(equations.leading(i)) + further_part(level, i, lean_.effects);
        leans_[i - first_] -= weights_[i - first_] * predictor + 2 * scores[i - first_];
        if (design.has_dispersion()) slope -= predictor * scores_[i - first_] * dampings_[i - first_];
      }
    });
    equations.sum_fixed(leans_, coefficient_slopes);
    coefficient_slopes.add_up(design.fixed);
    excess_slope = Team::total(slope) + counts.constant_slope();
    bends.clear(design.cells);
    bend.store(bends);
    bends.add_up(Q * Q);
    equations.add_further(bends, lean_, next_, Number{} + 1);
    equations.add_further(bends, next_, lean_, Number{} + 1);
    return Team::total(added);
  }

  typename Equations::System next_, lean_;
  Cells dense_, last_dense_, last_coefficients_;
  Number last_excess_{};
  // Of this member's rows. The leans are w', then t, and last all that multiplies X.
  Cells scores_, weights_, leans_, dampings_, predictors_, at_node_, mean_scores_;
  Index first_ = 0;
  bool has_modes_ = false, has_sums_ = false;
};

}  // namespace hetra::backend
