// The sparse part of a mixed model's normal equations, as tasks of a grid. A level has the inverse C of its
// own block, and the block B = Z'W (a column) against each unknown that it meets. With P = C B, eliminating
// it takes B'P from the other unknowns' matrix. An item writes only what belongs to its own level or unknown,
// so there are no atomic sums, and results do not depend on the threads. Gathers from memory bound them all.
#pragma once

#include "shared/row_tasks.hpp"

namespace hetra::backend {

/// A component of up to so many unknowns is one item's work. Larger ones go to the dense operations.
constexpr Index kSmallComponent = 32;

struct Equations {
  MixedRows rows;
  Expansions expansions;
  const double* inverses;  ///< C
  /// B and P, q values for each coupling. Those of each level's dense columns begin at `dense_couplings`.
  double *blocks, *regressions;
  Index dense_couplings;
  const Place* level_of_coupling;
  Lists couplings_of, entries_of;  ///< each unknown

  // Two random unknowns meet only within a component, whose matrix is a square.
  const Index* bounds;
  const Place* component_of;
  const Index* row_starts;  ///< the cell (a, b) is at row_starts[a] + b
  double* cells;
  /// A row for each unknown, and a column for each fixed one and each dense column. It has no width while
  /// the coefficients are held.
  Rows<double> border;

  [[nodiscard]] HETRA_HOST_DEVICE Index dense() const { return border.width > 0 ? rows.dense.width : 0; }
  [[nodiscard]] HETRA_HOST_DEVICE Index unknowns() const {
    return rows.random + (border.width > 0 ? rows.fixed : 0);
  }
  [[nodiscard]] HETRA_HOST_DEVICE Index first(Index a) const { return bounds[component_of[a]]; }
  [[nodiscard]] HETRA_HOST_DEVICE Index end(Index a) const { return bounds[component_of[a] + 1]; }
  [[nodiscard]] HETRA_HOST_DEVICE Index dense_coupling(Index level, Index j) const {
    return dense_couplings + level * rows.dense.width + j;
  }
  /// The last column is the working response.
  [[nodiscard]] HETRA_HOST_DEVICE double dense_value(Index i, Index j) const {
    return j + 1 < rows.dense.width ? rows.dense[i][j] : expansions.response(i);
  }
  [[nodiscard]] HETRA_HOST_DEVICE double& cell(Index a, Index b) const {
    if (b >= rows.random) return border[a][b - rows.random];
    return a < rows.random ? cells[row_starts[a] + b] : border[b][a - rows.random];
  }
  /// Of the symmetric cells, those in which the matrix is assembled.
  [[nodiscard]] HETRA_HOST_DEVICE bool is_assembled(Index a, Index b) const {
    return b < rows.random ? b >= 0 && b <= a && a < rows.random : border.width > 0;
  }
};

/// Levels x 1: B and P.
struct CoupleLevels : Equations {
  static constexpr Index kGrain = 64;

  HETRA_HOST_DEVICE void operator()(Index level, Index /*one*/) const {
    const Index q = rows.q;
    const auto for_couplings = [&](const auto& use) {
      for (Index k = rows.couplings.starts[level]; k < rows.couplings.starts[level + 1]; ++k) use(k * q);
      for (Index j = 0; j < dense(); ++j) use(dense_coupling(level, j) * q);
    };
    for_couplings([&](Index at) {
      for (Index r = 0; r < q; ++r) blocks[at + r] = 0;
    });
    for (Index i = rows.starts[level]; i < rows.starts[level + 1]; ++i) {
      const auto add = [&](Index coupling, double value) {
        for (Index r = 0; r < q && coupling >= 0; ++r)
          blocks[coupling * q + r] += expansions.weights[i] * value * rows.entries[i][r];
      };
      for (Index k = 0; k < rows.sparse(); ++k)
        add(rows.coupling_of[i * rows.sparse() + k], rows.value(i, k));
      for (Index j = 0; j < dense(); ++j) add(dense_coupling(level, j), dense_value(i, j));
    }
    for_couplings([&](Index at) {
      for (Index r = 0; r < q; ++r)
        regressions[at + r] = inner(inverses + (level * q + r) * q, blocks + at, q);
    });
  }
};

/// Unknowns x 1: the unknown's row of the Schur complement, by Gustavson's method.
struct AssembleSchur : Equations {
  static constexpr Index kGrain = 16;
  double identity;  ///< 1 on one rank and 0 on the others, since their matrices are added up

  HETRA_HOST_DEVICE void operator()(Index a, Index /*one*/) const {
    if (a < rows.random) {
      for (Index b = first(a); b < end(a); ++b) cell(a, b) = b == a ? identity : 0;
    }
    for (Index j = 0; j < border.width; ++j) border[a][j] = 0;
    for (Index at = entries_of.starts[a]; at < entries_of.starts[a + 1]; ++at)
      add_row(a, entries_of.items[at]);
    for (Index at = couplings_of.starts[a]; at < couplings_of.starts[a + 1]; ++at)
      eliminate(a, couplings_of.items[at]);
  }

  HETRA_HOST_DEVICE void add_row(Index a, Place entry) const {
    const Index i = entry / static_cast<Place>(rows.sparse());
    const double weighted = expansions.weights[i] * rows.value(i, entry - i * rows.sparse());
    for (Index k = 0; k < rows.sparse(); ++k) {
      const Index b = rows.unknown(i, k);
      if (is_assembled(a, b)) cell(a, b) += weighted * rows.value(i, k);
    }
    for (Index j = 0; j < dense(); ++j) border[a][rows.fixed + j] += weighted * dense_value(i, j);
  }

  HETRA_HOST_DEVICE void eliminate(Index a, Index own) const {
    const Index q = rows.q;
    const Index level = level_of_coupling[own];
    const Place* others = rows.couplings.items;
    const Index begin = rows.couplings.starts[level];
    for (Index r = 0; r < q; ++r) {
      const double block = blocks[own * q + r];
      if (a < rows.random) {
        double* row = cells + row_starts[a];
        for (Index k = begin; k <= own; ++k) row[others[k]] -= block * regressions[k * q + r];
      }
      if (border.width == 0) continue;
      for (Index k = rows.couplings.starts[level + 1] - 1; k >= begin && others[k] >= rows.random; --k)
        cell(a, others[k]) -= block * regressions[k * q + r];
      for (Index j = 0; j < dense(); ++j)
        border[a][rows.fixed + j] -= block * regressions[dense_coupling(level, j) * q + r];
    }
  }
};

/// Random unknowns x 1. The first of a small component inverts it. A large one has had `Backend::cholesky`,
/// and each unknown fills its row. `diagonal` becomes parts of the log-determinant.
struct InvertComponents : Equations {
  static constexpr Index kGrain = 64;
  double* diagonal;

  HETRA_HOST_DEVICE void operator()(Index a, Index /*one*/) const {
    const Index order = end(a) - first(a);
    if (order <= kSmallComponent) {
      diagonal[a] = a == first(a) ? invert_definite(&cell(a, a), order) : 0;
      return;
    }
    for (Index b = a + 1; b < end(a); ++b) cell(a, b) = cell(b, a);
    diagonal[a] = 2 * std::log(diagonal[a]);
  }
};

/// Random unknowns x columns: the small components' matrices times `right`.
struct MultiplyComponents : Equations {
  Rows<const double> right;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index a, Index j) const {
    if (end(a) - first(a) > kSmallComponent) return;
    double sum = 0;
    for (Index b = first(a); b < end(a); ++b) sum += cell(a, b) * right[b][j];
    out[a][j] = sum;
  }
};

/// Random unknowns x 1. Once the border holds its part of the whole inverse, -T Cov, this adds T Cov T' to
/// the components' own inverses. T is those times the border as it was assembled.
struct CompleteComponents : Equations {
  static constexpr Index kGrain = 16;
  const double* through;  ///< T

  HETRA_HOST_DEVICE void operator()(Index a, Index /*one*/) const {
    for (Index b = first(a); b < end(a); ++b)
      cell(a, b) -= inner(border[a], through + b * border.width, border.width);
  }
};

/// Unknowns x 1: P Q at the unknown's couplings, where Q is the inverse in the cells. The dense columns count
/// twice, for their two places in P Q P'.
struct PullCouplings : Equations {
  static constexpr Index kGrain = 16;
  double* pulled;

  HETRA_HOST_DEVICE void operator()(Index a, Index /*one*/) const {
    for (Index at = couplings_of.starts[a]; at < couplings_of.starts[a + 1]; ++at) {
      const Index own = couplings_of.items[at];
      for (Index r = 0; r < rows.q; ++r) pulled[own * rows.q + r] = pull(a, level_of_coupling[own], r);
    }
  }

  [[nodiscard]] HETRA_HOST_DEVICE double pull(Index a, Index level, Index r) const {
    const Place* others = rows.couplings.items;
    const Index stop = rows.couplings.starts[level + 1];
    Index k = rows.couplings.starts[level];
    double sum = 0;
    if (a < rows.random) {
      const double* row = cells + row_starts[a];
      for (; k < stop && others[k] < rows.random; ++k) sum += row[others[k]] * regressions[k * rows.q + r];
    }
    for (; k < stop && border.width > 0; ++k) sum += cell(a, others[k]) * regressions[k * rows.q + r];
    for (Index j = 0; j < dense(); ++j)
      sum += 2 * border[a][rows.fixed + j] * regressions[dense_coupling(level, j) * rows.q + r];
    return sum;
  }
};

/// Levels x q: a row of the level's block of the whole inverse, C + P Q P'.
struct CompleteLevels : Equations {
  static constexpr Index kGrain = 256;
  const double* pulled;
  const double* corner;  ///< Q among the dense columns
  double* out;

  HETRA_HOST_DEVICE void operator()(Index level, Index r) const {
    const Index q = rows.q;
    double* row = out + (level * q + r) * q;
    for (Index s = 0; s < q; ++s) row[s] = inverses[(level * q + r) * q + s];
    for (Index k = rows.couplings.starts[level];
         k < rows.couplings.starts[level + 1] && rows.couplings.items[k] < unknowns(); ++k) {
      for (Index s = 0; s < q; ++s)
        row[s] +=
            (regressions[k * q + r] * pulled[k * q + s] + regressions[k * q + s] * pulled[k * q + r]) / 2;
    }
    for (Index i = 0; i < dense(); ++i) {
      const double* own = regressions + dense_coupling(level, 0) * q;
      double sum = 0;
      for (Index j = 0; j < dense(); ++j) sum += corner[i * dense() + j] * own[j * q + r];
      for (Index s = 0; s < q; ++s) row[s] += sum * own[i * q + s];
    }
  }
};

/// Rows x 1: the derivative of log|H| in the row's predictor, through its weight. That is bend weight a'H^-1
/// a, for its entries a at all random effects.
struct DeterminantSlopes : Equations {
  const double *covariances, *pulled;  ///< of the two tasks above
  double* out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    const Index q = rows.q;
    const double* z = rows.entries[i];
    double variance = 0;
    for (Index r = 0; r < q; ++r)
      variance += z[r] * inner(covariances + (rows.level_of[i] * q + r) * q, z, q);
    for (Index k = 0; k < rows.sparse(); ++k) {
      const Index a = rows.unknown(i, k);
      if (a < 0 || a >= rows.random) continue;
      variance -= 2 * rows.value(i, k) * inner(pulled + rows.coupling_of[i * rows.sparse() + k] * q, z, q);
      for (Index other = 0; other < rows.sparse(); ++other) {
        const Index b = rows.unknown(i, other);
        if (b >= 0 && b < rows.random) variance += rows.value(i, k) * rows.value(i, other) * cell(a, b);
      }
    }
    out[i] = expansions.bends[i] * expansions.weights[i] * variance;
  }
};

// A solve for the random effects is the next three tasks, with the components' inverses before the last.

/// Levels x 1: C (Z'scores - u), where u may be null.
struct SolveLevels : Equations {
  static constexpr Index kGrain = 256;
  const double *scores, *effects;
  double *scratch, *out;

  HETRA_HOST_DEVICE void operator()(Index level, Index /*one*/) const {
    const Index q = rows.q;
    for (Index r = 0; r < q; ++r) {
      double sum = effects != nullptr ? -effects[level * q + r] : 0;
      for (Index i = rows.starts[level]; i < rows.starts[level + 1]; ++i)
        sum += scores[i] * rows.entries[i][r];
      scratch[level * q + r] = sum;
    }
    for (Index r = 0; r < q; ++r)
      out[level * q + r] = inner(inverses + (level * q + r) * q, scratch + level * q, q);
  }
};

/// Unknowns from `from` on x 1: (the column)'scores - u - B'leading, where the last two may be null.
struct ReduceScores : Equations {
  static constexpr Index kGrain = 64;
  Index from;
  const double *scores, *effects, *leading;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index place, Index /*one*/) const {
    const Index a = from + place;
    double sum = effects != nullptr ? -effects[a] : 0;
    for (Index at = entries_of.starts[a]; at < entries_of.starts[a + 1]; ++at) {
      const Index i = entries_of.items[at] / static_cast<Place>(rows.sparse());
      sum += scores[i] * rows.value(i, entries_of.items[at] - i * rows.sparse());
    }
    for (Index at = couplings_of.starts[a]; leading != nullptr && at < couplings_of.starts[a + 1]; ++at) {
      const Index own = couplings_of.items[at];
      sum -= inner(blocks + own * rows.q, leading + level_of_coupling[own] * rows.q, rows.q);
    }
    out[place] = sum;
  }
};

/// Levels x q: takes P further from the leading effects.
struct SubstituteBack : Equations {
  static constexpr Index kGrain = 256;
  const double* further;
  double* leading;

  HETRA_HOST_DEVICE void operator()(Index level, Index r) const {
    for (Index k = rows.couplings.starts[level];
         k < rows.couplings.starts[level + 1] && rows.couplings.items[k] < rows.random; ++k)
      leading[level * rows.q + r] -= regressions[k * rows.q + r] * further[rows.couplings.items[k]];
  }
};

/// Levels x effects: out = map (a level's effects) + length step. Null stands for levels that follow one
/// another, for the identity, and for no step.
struct MoveEffects {
  Index width;
  const Index* places;
  const double *map, *effects;
  double length;
  const double* step;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index level, Index k) const {
    const Index first = places != nullptr ? places[level] : level * width;
    out[first + k] = (map != nullptr ? inner(map + k * width, effects + first, width) : effects[first + k]) +
                     (step != nullptr ? length * step[first + k] : 0);
  }
};

}  // namespace hetra::backend
