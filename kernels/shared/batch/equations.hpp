// The mixed model's equations for a team's responses, from the sums of weighted rows. A level with the
// columns Z and the dense columns D has A = Z'W Z and B = Z'W D, and all rows have C = D'W D. With the factor
// F of the leading term,
//   H = I + F'A F,   K = F H^-1 F',   S = C - sum B'K B.
// T is the further terms' factors beside an identity for the coefficients. S is inverted as
//   T (T'S T + I for the random effects)^-1 T'.
// Omega is that inverse over the unknowns that the likelihood integrates out: all under REML, and otherwise
// the random ones.
#pragma once

#include "shared/batch/algebra.hpp"
#include "shared/batch/design.hpp"

namespace hetra::backend {

template <class Team, int Q>
class BatchEquations {
 public:
  using Number = NumberOf<Team>;
  using Cells = MemberCells<Team>;
  using Square = Small<Number, Q, Q>;
  using Column = Small<Number, Q>;

  /// Where a level's record has A, H^-1 and K. Its columns follow.
  static constexpr int kWeights = 0, kInverse = Q * Q, kGain = 2 * Q * Q, kColumns = 3 * Q * Q;

  /// A right side with its solution. A term has the modes u and the effects F u. Its scores are its columns
  /// times the weighted residuals.
  struct System {
    int pull, mode, score;  ///< in a level's record
    Cells pulls;            ///< of the dense columns, over this member's rows
    Cells effects, modes, scores;
  };

  /// `columns` is the number of those that a level's record has.
  HETRA_HOST_DEVICE BatchEquations(const BatchDesign& its_design, MemberMemory<Team>& memory, int columns)
      : design(its_design),
        factors(memory.take(design.cells)),
        totals(memory.take(design.dense() * design.dense())),
        pushes(memory.take(design.cells)),
        pulls(memory.take(design.cells)),
        record_size_(kColumns + Q * columns),
        records_(memory.take(memory.share.levels * record_size_)),
        couplings_(memory.take(memory.share.columns * Q)),
        schur_(memory.take(design.dense() * design.dense())),
        inverse_(memory.take(design.dense() * design.dense())),
        partial_(memory.take(design.is_restricted ? 0 : design.random * design.dense())),
        spare_(memory.take(design.dense() * (Q + 1))) {}

  HETRA_HOST_DEVICE void take_share() {
    first_ = design.first_level(Team::member(), Team::kMembers);
    last_ = design.first_level(Team::member() + 1, Team::kMembers);
  }
  /// `first` counts the columns of a record that come before its three.
  HETRA_HOST_DEVICE System system(MemberMemory<Team>& memory, int first) const {
    const int m = design.dense();
    return {column(first),  column(first + 1), column(first + 2), memory.take(m),
            memory.take(m), memory.take(m),    memory.take(m)};
  }
  HETRA_HOST_DEVICE static constexpr int column(int place) { return kColumns + Q * place; }

  [[nodiscard]] HETRA_HOST_DEVICE Index first_row() const { return design.starts[first_]; }
  [[nodiscard]] HETRA_HOST_DEVICE Index end_row() const { return design.starts[last_]; }
  [[nodiscard]] HETRA_HOST_DEVICE Small<double, Q> leading(Index i) const {
    return Small<double, Q>::at(design.values[i]);
  }
  [[nodiscard]] HETRA_HOST_DEVICE Square factor() const { return Square::at(factors); }
  [[nodiscard]] HETRA_HOST_DEVICE Cells couplings(const BatchLevel& level) const {
    return couplings_ + Q * level.first_column;
  }
  /// The covariance of two coefficients, over the noise variance.
  [[nodiscard]] HETRA_HOST_DEVICE Number covariance(int i, int j) const {
    return inverse_[(design.random + i) * design.dense() + design.random + j];
  }

  /// Calls visit(level, its record) on this member's.
  template <class Visit>
  HETRA_HOST_DEVICE void for_each_level(const Visit& visit) const {
    for (Index g = first_; g < last_; ++g)
      visit(level_of(design, g, first_), records_ + (g - first_) * record_size_);
  }

  /// Takes the design's own sums.
  HETRA_HOST_DEVICE void load_sums() const {
    const double* shared = design.sums + Q * Q * design.levels;
    for_each_level([&](const BatchLevel& level, Cells record) {
      for (int k = 0; k < Q * Q; ++k) record[k] = Number{} + design.sums[(first_ + level.own) * Q * Q + k];
    });
    const Index first = Q * design.column_starts[first_];
    for (Index k = first; k < Q * design.column_starts[last_]; ++k)
      couplings_[k - first] = Number{} + shared[k];
    shared += Q * design.column_starts[design.levels];
    for (int k = 0; k < design.dense() * design.dense(); ++k)
      totals[k] = Number{} + (Team::member() == 0 ? shared[k] : 0);
  }

  /// out = X'rows, over this member's. It takes a few columns at a time, whose sums stay in registers.
  HETRA_HOST_DEVICE void sum_fixed(Cells rows, Cells out) const {
    constexpr int kAtOnce = 4;
    const Index count = end_row() - first_row();
    const Rows<const double> values{design.values[first_row()] + Q + design.entries, count,
                                    design.values.width};
    for (int k = 0; k < design.fixed; k += kAtOnce) {
      int places[kAtOnce];
      for (int j = 0; j < kAtOnce; ++j) places[j] = lesser(k + j, design.fixed - 1);
      Number sums[kAtOnce] = {};
      for (Index i = 0; i < count; ++i) {
        for (int j = 0; j < kAtOnce; ++j) sums[j] += rows[i] * values[i][places[j]];
      }
      for (int j = 0; j < kAtOnce; ++j) out[places[j]] = sums[j];
    }
  }

  /// For the random effects, and perhaps the coefficients. Returns the log-determinant of what is integrated.
  HETRA_HOST_DEVICE_CALL Number factorise(bool with_fixed) {
    const int m = design.dense();
    with_fixed_ = with_fixed;
    const int order = solved();
    schur_.take(totals, order * m);
    const Number of_levels = Team::total(eliminate());
    for (int i = 0; i < order; ++i) {
      (schur_ + i * m).add_up(i + 1);
      for (int j = 0; j < i; ++j) schur_[j * m + i] = schur_[i * m + j];
    }
    inverse_.take(schur_, order * m);
    transform<true>(inverse_, order);
    for (int k = 0; k < design.random; ++k) inverse_[k * m + k] += 1;
    LogProduct<Team> determinant;
    least_pivot = Number{} + HUGE_VAL;
    const auto note = [&](int k, Number pivot) {
      if (k < integrated()) determinant.times(pivot);
      if (k >= design.random) least_pivot = lesser(pivot, least_pivot);
    };
    sweep(inverse_, order, m, 0, design.random, note);
    if (integrated() < order) {
      partial_.take(inverse_, design.random * m);
      transform<false>(partial_, design.random);
    }
    sweep(inverse_, order, m, design.random, order, note);
    transform<false>(inverse_, order);
    return of_levels + determinant.value();
  }

  /// Returns the right side times the solution.
  HETRA_HOST_DEVICE_CALL Number solve(const System& system) const {
    const int m = design.dense();
    const int order = solved();
    const Cells reduced = spare_;
    reduced.take(system.pulls, order);
    Number explained{};
    for_each_level([&](const BatchLevel& level, Cells record) {
      const Column pull = Column::at(record + system.pull);
      const Column gained = Square::at(record + kGain) * pull;
      explained += gained.dot(pull);
      for (int j = 0, count = solved(level); j < count; ++j)
        reduced[level.columns[j]] -= gained.dot(coupling(level, j));
    });
    reduced.add_up(order);
    for (int i = 0; i < order; ++i) system.effects[i] = (inverse_ + i * m).dot(reduced, order);
    for (int i = 0; i < design.random; ++i)
      system.modes[i] = system.scores[i] = reduced[i] - (schur_ + i * m).dot(system.effects, order);
    scale<true>(system.modes, 1);
    const Square root = factor();
    for_each_level([&](const BatchLevel& level, Cells record) {
      Column rest = Column::at(record + system.pull);
      for (int j = 0, count = solved(level); j < count; ++j)
        rest.add(-system.effects[level.columns[j]], coupling(level, j));
      const Column mode = Square::at(record + kInverse) * (root.transposed() * rest);
      mode.store(record + system.mode);
      (rest - Square::at(record + kWeights) * (root * mode)).store(record + system.score);
    });
    return Team::total(explained) + reduced.dot(system.effects, order);
  }

  /// Of the further terms.
  HETRA_HOST_DEVICE void set_effects(Cells effects, Cells modes) const {
    effects.take(modes, design.random);
    scale<false>(effects, 1);
  }

  /// B Omega B'. It leaves B Omega for `row_variance`.
  [[nodiscard]] HETRA_HOST_DEVICE Square through_dense(const BatchLevel& level) const {
    const int count = design.is_restricted ? solved(level) : level.random;
    Square found;
    for (int i = 0; i < count; ++i) {
      const Cells row = omega() + level.columns[i] * design.dense();
      Column own;
      for (int j = 0; j < count; ++j) own.add(row[level.columns[j]], coupling(level, j));
      own.store(spare_ + Q * i);
      found = found + own * coupling(level, i).transposed();
    }
    return found;
  }

  /// Of the sum of a row's random effects. `covariance` is that of its level's.
  [[nodiscard]] HETRA_HOST_DEVICE Number row_variance(const BatchLevel& level, Cells record,
                                                      const Square& covariance, Index i) const {
    const auto z = leading(i);
    Number sum = (covariance * z).dot(z);
    for_each_entry(design, level, i, false, [&](int slot, double value) {
      Number own = -2 * (Square::at(record + kGain) * z).dot(Column::at(spare_ + Q * slot));
      const Cells row = omega() + level.columns[slot] * design.dense();
      for_each_entry(design, level, i, false,
                     [&](int other, double its_value) { own += its_value * row[level.columns[other]]; });
      sum += value * own;
    });
    return sum;
  }

  /// Half the slope of the log-determinant in F, at fixed weights, from one level. Quadrature has its own
  /// `inverse` in place of H^-1.
  [[nodiscard]] HETRA_HOST_DEVICE Square push_of(Cells record, const Square& inverse,
                                                 const Square& through) const {
    const Square weights = Square::at(record + kWeights);
    const Square rest = Square::identity() - weights * Square::at(record + kGain);
    return weights * (factor() * inverse) - rest * through * (rest.transposed() * factor());
  }

  /// Sets the leading term's two parts from this member's, and the further terms' from the solution. A
  /// factor's slope is twice its push less its pull, and the pull is `scale` times scores times modes'.
  HETRA_HOST_DEVICE_CALL void set_slopes(const Square& push, const Square& pull, const System& system,
                                         Number scale) const {
    pushes.clear(design.cells);
    pulls.clear(design.cells);
    push.store(pushes);
    (pull * scale).store(pulls);
    pushes.add_up(Q * Q);
    pulls.add_up(Q * Q);
    add_further(pulls, system, system, scale);
    const int m = design.dense();
    for_each_further([&](const BatchTerm& term, int first) {
      const int w = term.width;
      for (int a = 0; a < w; ++a) {
        const Cells own = schur_ + (first + a) * m;
        for (int i = 0; i < integrated(); ++i) spare_[i] = (omega() + i * m).dot(own, integrated());
        for (int b = 0; b < w; ++b) {
          const Number information = own[first + b] - (schur_ + (first + b) * m).dot(spare_, integrated());
          for (int j = 0; j <= b; ++j)
            pushes[term.first_cell + a * w + j] += information * factors[term.first_cell + b * w + j];
        }
      }
    });
  }

  /// Adds scale times one system's scores times another's modes', for each further term.
  HETRA_HOST_DEVICE void add_further(Cells out, const System& left, const System& right, Number scale) const {
    for_each_further([&](const BatchTerm& term, int first) {
      for (int k = 0; k < term.width * term.width; ++k)
        out[term.first_cell + k] +=
            scale * left.scores[first + k / term.width] * right.modes[first + k % term.width];
    });
  }

  const BatchDesign& design;
  Cells factors;
  Cells totals;  ///< the lower triangle of C, over this member's rows
  Cells pushes, pulls;
  Number least_pivot{};  ///< of the coefficients

 private:
  [[nodiscard]] HETRA_HOST_DEVICE int solved() const { return with_fixed_ ? design.dense() : design.random; }
  [[nodiscard]] HETRA_HOST_DEVICE int solved(const BatchLevel& level) const {
    return level.random + (with_fixed_ ? design.fixed : 0);
  }
  [[nodiscard]] HETRA_HOST_DEVICE int integrated() const {
    return design.is_restricted ? design.dense() : design.random;
  }
  [[nodiscard]] HETRA_HOST_DEVICE Cells omega() const {
    return integrated() < solved() ? partial_ : inverse_;
  }
  [[nodiscard]] HETRA_HOST_DEVICE Column coupling(const BatchLevel& level, int slot) const {
    return Column::at(couplings(level) + Q * slot);
  }

  /// Calls visit(term, its first unknown) for each level of each further term.
  template <class Visit>
  HETRA_HOST_DEVICE void for_each_further(const Visit& visit) const {
    for (int t = 1; t < design.term_count; ++t) {
      const BatchTerm term = design.terms[t];
      for (int level = 0; level < term.levels; ++level) visit(term, term.first_effect + level * term.width);
    }
  }

  /// Multiplies a vector, whose cells lie `step` apart, by T' or by T.
  template <bool IsTransposed>
  HETRA_HOST_DEVICE void scale(Cells vector, int step) const {
    for_each_further([&](const BatchTerm& term, int first) {
      const int w = term.width;
      for (int k = 0; k < w; ++k) {
        const int a = IsTransposed ? k : w - 1 - k;
        Number sum{};
        for (int b = IsTransposed ? a : 0; b < (IsTransposed ? w : a + 1); ++b)
          sum +=
              factors[term.first_cell + (IsTransposed ? b * w + a : a * w + b)] * vector[(first + b) * step];
        vector[(first + a) * step] = sum;
      }
    });
  }

  /// T'matrix T, or T matrix T'.
  template <bool IsTransposed>
  HETRA_HOST_DEVICE void transform(Cells matrix, int order) const {
    for (int i = 0; i < order; ++i) scale<IsTransposed>(matrix + i * design.dense(), 1);
    for (int j = 0; j < order; ++j) scale<IsTransposed>(matrix + j, design.dense());
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number eliminate() const {
    const Square root = factor();
    LogProduct<Team> determinant;
    for_each_level([&](const BatchLevel& level, Cells record) {
      Square inverse = Square::identity() + root.transposed() * (Square::at(record + kWeights) * root);
      sweep(&inverse(0, 0), Q, Q, 0, Q, [&](int /*k*/, Number pivot) { determinant.times(pivot); });
      const Square gain = root * inverse * root.transposed();
      inverse.store(record + kInverse);
      gain.store(record + kGain);
      for (int i = 0, count = solved(level); i < count; ++i) {
        const Column gained = gain * coupling(level, i);
        const Cells row = schur_ + level.columns[i] * design.dense();
        for (int j = 0; j <= i; ++j) row[level.columns[j]] -= gained.dot(coupling(level, j));
      }
    });
    return determinant.value();
  }

  int record_size_;
  Cells records_, couplings_, schur_, inverse_, partial_, spare_;
  Index first_ = 0, last_ = 0;
  bool with_fixed_ = true;
};

}  // namespace hetra::backend
