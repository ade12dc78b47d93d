// From Gram matrices to U, from U to V, and the products of V. shared/domain_tasks.hpp has the algebra.
//
// Here U's rows and its varying columns stand in reverse, after X and y. That makes U_z lower triangular like
// L, so that V_z = L^-1 U_z is too, which halves the work.
#include <vector>

#include "cpu/blocked_tasks.hpp"
#include "cpu/lanes.hpp"
#include "cpu/prefetcher.hpp"

namespace hetra::backend::cpu {
namespace {

/// Takes from each entry of a block what the earlier rows explain, by the diagonal block of the lower factor.
[[gnu::always_inline]] inline void solve_rows(LaneBlock& block, Rows<Lanes> lower, int top,
                                              const Lanes* inverses) {
  block.for_each([&](int i, int j, Lanes& entry) {
#pragma GCC unroll 4
    for (int k = 0; k < i; ++k) entry -= lower[top + i][top + k] * block.at[k][j];
    entry *= inverses[top + i];
  });
}

/// The same for the earlier columns.
[[gnu::always_inline]] inline void solve_columns(LaneBlock& block, Rows<Lanes> lower, int left,
                                                 const Lanes* inverses) {
  block.for_each([&](int i, int j, Lanes& entry) {
#pragma GCC unroll 4
    for (int k = 0; k < j; ++k) entry -= block.at[i][k] * lower[left + j][left + k];
    entry *= inverses[left + j];
  });
}

/// Cholesky's method on a diagonal block. inverse_root(j, pivot) gives one over the factor's diagonal entry.
template <class InverseRoot>
[[gnu::always_inline]] inline void factor_block(LaneBlock& block, const InverseRoot& inverse_root) {
#pragma GCC unroll 4
  for (int j = 0; j < kSide; ++j) {
    const Lanes inverse = inverse_root(j, block.at[j][j]);
#pragma GCC unroll 4
    for (int i = j; i < kSide; ++i) block.at[i][j] *= inverse;
    block.for_each([&](int i, int k, Lanes& entry) {
      if (k > j && i >= k) entry -= block.at[i][j] * block.at[k][j];
    });
  }
}

Lanes inverse_root(Lanes values) {
  return through_eigen(values, [](const auto& array) { return array.rsqrt(); });
}

/// Fetches the next group's rows, and the place of this group's results.
struct Lookahead {
  Prefetcher rows, results;

  void take_turn() {
    rows.take_turn();
    results.take_turn();
  }
};

/// Calls visit(group, its first place, lookahead) on a piece's rows. The lookahead has so many turns.
template <class Visit>
void for_each_group(Rows<const double> rows, const Index* members, const Piece& piece, Index turns,
                    const Visit& visit, Rows<double> results = {}) {
  const std::vector<double> zeros(piece.count % kGroup == 0 ? 0 : rows.width);
  const Index end = piece.begin + piece.count;
  for (Index first = piece.begin; first < end; first += kGroup) {
    const Index coming = members != nullptr ? 0 : std::clamp<Index>(end - first - kGroup, 0, kGroup);
    Lookahead next{{rows[coming > 0 ? first + kGroup : 0], coming * rows.width, turns},
                   {results[first], std::min<Index>(kGroup, end - first) * results.width, turns}};
    visit(group_of(rows, members, first, end - first, zeros.data()), first, next);
  }
}

class Whitener {
 public:
  explicit Whitener(const Whitening& whitening)
      : p_(whitening.p),
        q_(whitening.q),
        ratio_(q_, q_),
        u_(q_, width()),
        strip_(1, q_),
        lower_(q_, q_),
        inverses_(1, q_) {
    for (int i = 0; i < q_; ++i) {
      for (int j = 0; j < q_; ++j) ratio_[q_ - 1 - i][q_ - 1 - j] = whitening.ratio[i * q_ + j];
      for (int j = 0; j < width(); ++j) cells_.push_back(u_[q_ - 1 - i] + place(j));
    }
    for (int top = 0; top < q_; top += kSide) {
      for (int left = 0; left <= top; left += kSide)
        nonzero_.push_back(nonzero_rows(left, std::min(top + kSide, q_)));
    }
  }

  [[nodiscard]] int width() const { return p_ + q_ + 1; }
  /// Where a column of [X Z y] stands here.
  [[nodiscard]] int place(int column) const { return column < p_ ? column : 2 * p_ + q_ - column; }
  /// U, and after `whiten` V.
  [[nodiscard]] Rows<Lanes> matrix() { return u_.view(); }
  /// Those that `whiten` gives its lookahead.
  [[nodiscard]] Index turns() const { return Index{2} * triangle(static_cast<int>(ceil_div(q_, kSide))); }

  void load(const Group<const double>& rows) {
    const auto put = [cells = cells_.data()](int at, Lanes lanes) { *cells[at] = lanes; };
    int begin = 0;
    // Long runs of the zeros under U_z's diagonal are passed over. Their cells stay zero.
    for (int i = kGroup; i < q_; ++i) {
      to_lanes(rows, begin, i * width() + p_, put);
      begin = i * width() + p_ + i;
    }
    to_lanes(rows, begin, q_ * width(), put);
  }

  /// Replaces the columns from `first` on by those of V, and returns log|L L'|.
  Lanes whiten(int first, Lookahead& next) {
    Lanes log_determinant{};
    for (int top = 0; top < q_; top += kSide) log_determinant += factor_rows(top, next);
    for (int top = 0; top < q_; top += kSide) {
      for (int left = first; left < width() && first_row(left) < top + kSide; left += kSide) {
        next.take_turn();
        LaneBlock block;
        block.read(u_.view(), top, left);
        block.add<true>(first_row(left), top, rows_from(lower_.view(), top), columns_from(u_.view(), left));
        solve_rows(block, lower_.view(), top, inverses_[0]);
        block.write(u_.view(), top, left);
      }
    }
    return log_determinant;
  }

  /// Adds a block of V'V.
  [[gnu::always_inline]] void add_products(LaneBlock& block, int top, int left) {
    block.add(first_row(std::max(top, left)), q_, columns_from(u_.view(), top),
              columns_from(u_.view(), left));
  }

 private:
  /// Above it the column is zero.
  [[nodiscard]] int first_row(int column) const { return std::max(0, column - p_ - 1); }

  /// The range, among G's first `rows`, outside which a block of its columns is zero. G is often diagonal.
  [[nodiscard]] std::pair<int, int> nonzero_rows(int left, int rows) {
    const auto is_zero = [&](int k) {
      return std::count(ratio_[k] + left, ratio_[k] + left + kSide, 0.0) == kSide;
    };
    int first = 0;
    while (first < rows && is_zero(first)) ++first;
    while (first < rows && is_zero(rows - 1)) --rows;
    return {first, rows};
  }

  /// Finds a block of L's rows, and returns the logarithm of their pivots.
  Lanes factor_rows(int top, Lookahead& next) {
    const Rows<Lanes> z = u_.view(p_ + 1);
    const Rows<Lanes> lower = lower_.view();
    for (int left = 0; left <= top; left += kSide) {
      LaneBlock block;  // of U_z G
      const auto [begin, end] = nonzero_[triangle(top / kSide) + left / kSide];
      block.add(begin, end, rows_from(z, top), columns_from(ratio_.view(), left));
      block.write(strip_.view(), 0, left);
    }
    Lanes product = Lanes{} + 1;
    for (int left = 0; left <= top; left += kSide) {
      next.take_turn();
      LaneBlock block;
      block.add(0, std::min(left + kSide, q_), rows_from(strip_.view(), 0), rows_from(z, left));
      block.add<true>(0, left, rows_from(lower, top), rows_from(lower, left));
      if (left < top) {
        solve_columns(block, lower, left, inverses_[0]);
      } else {
        factor_block(block, [&](int j, Lanes entry) {
          if (top + j >= q_) return Lanes{};
          const Lanes pivot = 1 + (entry > 0 ? entry : Lanes{});
          product *= pivot;
          return inverses_[0][top + j] = inverse_root(pivot);
        });
      }
      block.write(lower, top, left);
    }
    return logarithm(product);
  }

  int p_, q_;
  Padded<double> ratio_;
  Padded<Lanes> u_, strip_, lower_, inverses_;
  std::vector<std::pair<int, int>> nonzero_;  ///< `nonzero_rows` for each block of U_z G
  std::vector<Lanes*> cells_;                 ///< for each entry of a domain's row
};

/// In the order of [X Z y], with U_z' for the lower factor.
class Reducer {
 public:
  explicit Reducer(const ReduceGram& task)
      : p_(task.p), q_(task.q), lower_(q_, q_), rest_(q_, p_ + 1), inverses_(1, q_), unused_(1, 1) {
    const int c = p_ + q_ + 1;
    inputs_ = std::vector(triangle(c), unused_[0]);
    for (int k = 0; k < q_; ++k) {
      for (int j = 0; j < c; ++j) {
        const bool is_varying = j >= p_ && j < c - 1;
        Lanes* cell = is_varying ? lower_[j - p_] + k : rest_[k] + std::min(j, p_);
        const bool is_zero = is_varying && j < p_ + k;
        outputs_.push_back(is_zero ? unused_[1] : cell);
        if (!is_zero) inputs_[symmetric(p_ + k, j)] = cell;
      }
    }
  }

  [[nodiscard]] Index turns() const {
    return triangle(static_cast<int>(ceil_div(q_, kSide))) + ceil_div(q_, kSide) * ceil_div(p_ + 1, kSide);
  }

  void reduce(const Group<const double>& grams, const Group<double>& out, Lookahead& next) {
    to_lanes(grams, triangle(p_), static_cast<int>(inputs_.size()),
             [cells = inputs_.data()](int at, Lanes lanes) { *cells[at] = lanes; });
    for (int top = 0; top < q_; top += kSide) {
      factor_rows(top, next);
      for (int left = 0; left <= p_; left += kSide) {
        next.take_turn();
        LaneBlock block;
        block.read(rest_.view(), top, left);
        block.add<true>(0, top, rows_from(lower_.view(), top), columns_from(rest_.view(), left));
        solve_rows(block, lower_.view(), top, inverses_[0]);
        block.write(rest_.view(), top, left);
      }
    }
    from_lanes(out, static_cast<int>(outputs_.size()),
               [cells = outputs_.data()](int at) { return *cells[at]; });
  }

 private:
  void factor_rows(int top, Lookahead& next) {
    const Rows<Lanes> lower = lower_.view();
    for (int left = 0; left <= top; left += kSide) {
      next.take_turn();
      LaneBlock block;
      block.read(lower, top, left);
      block.add<true>(0, left, rows_from(lower, top), rows_from(lower, left));
      if (left < top) {
        solve_columns(block, lower, left, inverses_[0]);
      } else {
        factor_block(block, [&](int j, Lanes pivot) {
          const auto is_independent = pivot > kRankTolerance * lower[top + j][top + j];
          const Lanes inverse = inverse_root(is_independent ? pivot : Lanes{} + 1);
          return inverses_[0][top + j] = is_independent ? inverse : Lanes{};
        });
      }
      block.for_each([&](int i, int j, Lanes& entry) {
        if (left < top || j <= i) lower[top + i][left + j] = entry;
      });
    }
  }

  int p_, q_;
  Padded<Lanes> lower_, rest_, inverses_;
  Padded<Lanes> unused_;  ///< its first row takes what is not needed, and its second stays zero
  std::vector<Lanes*> inputs_, outputs_;
};

/// Where a group's results go.
class Results {
 public:
  Results(double* out, Index end, Index width) : rows_{out, end, width}, spare_(width) {}
  [[nodiscard]] Rows<double> rows() const { return rows_; }
  Group<double> from(Index first) {
    return group_of(rows_, nullptr, first, rows_.count - first, spare_.data());
  }

 private:
  Rows<double> rows_;
  std::vector<double> spare_;
};

}  // namespace

[[gnu::flatten]] void map_blocked(const ReduceGram& task, Rows<const double> rows, Index begin, Index end,
                                  double* out) {
  Reducer reducer(task);
  Results results(out, end, task.shape().outputs);
  for_each_group(
      rows, nullptr, {0, begin, end - begin}, reducer.turns(),
      [&](const auto& group, Index first, Lookahead& next) {
        reducer.reduce(group, results.from(first), next);
      },
      results.rows());
}

[[gnu::flatten]] void map_blocked(const DomainLikelihood& task, Rows<const double> rows, Index begin,
                                  Index end, double* out) {
  const int p = task.whitening.p;
  const int q = task.whitening.q;
  Whitener whitener(task.whitening);
  const Rows<Lanes> u = whitener.matrix();
  std::vector<double> residual(whitener.width());
  for (int j = 0; j < whitener.width(); ++j) residual[whitener.place(j)] = task.residual[j];
  // The products of y - X beta, which takes y's place, and of the varying columns in reverse.
  Padded<Lanes> products(q + 1, q + 1);
  Padded<Lanes> last(1, 4);
  std::vector<const Lanes*> record;
  for (int i = 0; i < q; ++i) {
    for (int j = 0; j <= i; ++j) record.push_back(products[q - j] + q - i);
  }
  for (int i = 0; i < q; ++i) record.push_back(products[q - i]);
  record.push_back(products[0]);
  for (const int place : {kRecordOne, kRecordLogDeterminant, kRecordRank}) record.push_back(last[0] + place);
  last[0][kRecordOne] += 1;

  Results results(out, end, std::ssize(record));
  for_each_group(
      rows, nullptr, {0, begin, end - begin}, whitener.turns(),
      [&](const auto& group, Index first, Lookahead& next) {
        whitener.load(group);
        Lanes rank{};
        for (int i = 0; i < q; ++i) {
          rank += u[i][p + 1 + i] > 0 ? Lanes{} + 1 : Lanes{};
          Lanes sum{};
          for (int j = 0; j <= p + 1 + i; ++j) sum += u[i][j] * residual[j];
          u[i][p] = sum;
        }
        last[0][kRecordRank] = rank;
        last[0][kRecordLogDeterminant] = whitener.whiten(p, next);
        for (int top = 0; top <= q; top += kSide) {
          for (int left = 0; left <= top; left += kSide) {
            LaneBlock block;
            whitener.add_products(block, p + top, p + left);
            block.for_each([&](int /*i*/, int /*j*/, Lanes& entry) { entry *= task.precision; });
            block.write(products.view(), top, left);
          }
        }
        from_lanes(results.from(first), static_cast<int>(record.size()),
                   [cells = record.data()](int at) { return *cells[at]; });
      },
      results.rows());
}

[[gnu::flatten]] void sum_blocked(const WeightedGram& task, Rows<const double> rows, const Index* members,
                                  const Piece& piece, double* sums) {
  Whitener whitener(task.whitening);
  const int c = whitener.width();
  Padded<Lanes> total(c, c);
  Lanes log_determinant{};
  for_each_group(rows, members, piece, whitener.turns(),
                 [&](const auto& group, Index /*first*/, Lookahead& next) {
                   whitener.load(group);
                   log_determinant += whitener.whiten(0, next);
                   for (int top = 0; top < c; top += kSide) {
                     for (int left = 0; left <= top; left += kSide) {
                       LaneBlock block;
                       block.read(total.view(), top, left);
                       whitener.add_products(block, top, left);
                       block.write(total.view(), top, left);
                     }
                   }
                 });
  for (int i = 0; i < c; ++i) {
    for (int j = 0; j <= i; ++j)
      sums[symmetric(whitener.place(i), whitener.place(j))] = sum_lanes<double>(total[i][j]);
  }
  sums[triangle(c)] = sum_lanes<double>(log_determinant);
}

[[gnu::flatten]] void sum_blocked(const ScoreSpread& task, Rows<const double> rows, const Index* members,
                                  const Piece& piece, double* sums) {
  Whitener whitener(task.whitening);
  const int q = task.whitening.q;
  const int c = whitener.width();
  Padded<double> middle(c, c);
  for (int at = 0; at < c * c; ++at)
    middle[whitener.place(at / c)][whitener.place(at % c)] = task.middle[piece.segment * c * c + at];
  Padded<Lanes> h(q, c);
  Padded<Lanes> carried(1, c);  // a block of rows of H Q
  Padded<Lanes> total(q, q);
  for_each_group(rows, members, piece, whitener.turns(),
                 [&](const auto& group, Index /*first*/, Lookahead& next) {
                   whitener.load(group);
                   whitener.whiten(0, next);
                   for (int top = 0; top < q; top += kSide) {
                     for (int left = 0; left < c; left += kSide) {
                       LaneBlock block;
                       whitener.add_products(block, c - q + top, left);
                       block.write(h.view(), top, left);
                     }
                     for (int left = 0; left < c; left += kSide) {
                       LaneBlock block;
                       block.add(0, c, rows_from(h.view(), top), rows_from(middle.view(), left));
                       block.write(carried.view(), 0, left);
                     }
                     for (int left = 0; left <= top; left += kSide) {
                       LaneBlock block;
                       block.read(total.view(), top, left);
                       block.add(0, c, rows_from(carried.view(), 0), rows_from(h.view(), left));
                       block.write(total.view(), top, left);
                     }
                   }
                 });
  for (int i = 0; i < q; ++i) {
    for (int j = 0; j <= i; ++j) sums[symmetric(q - 1 - i, q - 1 - j)] = sum_lanes<double>(total[i][j]);
  }
}

}  // namespace hetra::backend::cpu
