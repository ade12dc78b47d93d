// The sparse part of a mixed model's normal equations, as tasks of a grid. A level has the inverse C of its
// own block, and the block B = Z'W (a column) against each unknown that it meets. With P = C B, eliminating
// it takes B'P from the other unknowns' matrix. An item writes only what belongs to its own level or unknown,
// so there are no atomic sums, and results do not depend on the threads. Gathers from memory bound them all.
#pragma once

#include <algorithm>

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
  Lists entries_of_coupling;

  // Two random unknowns meet only within a component, whose matrix is a square.
  const Index* bounds;
  const Place* component_of;
  Index component_length;   ///< as a task's `list_length`
  const Index* row_starts;  ///< the cell (a, b) is at row_starts[a] + b
  double* cells;
  /// A row for each unknown, and a column for each fixed one and each dense column. It has no width while
  /// the coefficients are held.
  Rows<double> border;

  // Under the Krylov solver each level of a term is a component, and the cells are only a preconditioner.
  Lists neighbours =
      {};  ///< of each random unknown, rising: its component, and those that share a row with it
  /// What the inverse Q has beyond the components' own, at the neighbours; and P times that, at the
  /// couplings.
  const double *excess = nullptr, *pulled_excess = nullptr;

  [[nodiscard]] HETRA_HOST_DEVICE bool is_cut() const { return neighbours.starts != nullptr; }
  /// The place of b in the list of a.
  [[nodiscard]] HETRA_HOST_DEVICE Index neighbour(Index a, Index b) const {
    Index at = neighbours.starts[a];
    for (Index count = neighbours.starts[a + 1] - at; count > 1; count -= count / 2)
      at += neighbours.items[at + count / 2] <= b ? count / 2 : 0;
    return at;
  }
  /// Of two random unknowns that share a row, once the components are inverted.
  [[nodiscard]] HETRA_HOST_DEVICE double inverse(Index a, Index b) const {
    if (!is_cut()) return cells[row_starts[a] + b];
    return excess[neighbour(a, b)] + (component_of[a] == component_of[b] ? cell(a, b) : 0);
  }
  /// Among the couplings of one level, the first in the component of this one's unknown a.
  [[nodiscard]] HETRA_HOST_DEVICE Index first_beside(Index coupling, Index a) const {
    return is_cut() ? coupling - (a - first(a)) : rows.couplings.starts[level_of_coupling[coupling]];
  }
  /// Among those of the level, the first with a fixed unknown. They come last, and a level meets few.
  [[nodiscard]] HETRA_HOST_DEVICE Index first_fixed(Index level) const {
    const Index* list = rows.couplings.starts + level;
    Index at = list[1];
    while (rows.fixed > 0 && at > list[0] && rows.couplings.items[at - 1] >= rows.random) --at;
    return at;
  }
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
  [[nodiscard]] HETRA_HOST_DEVICE Index row_of(Place entry) const {
    return entry / static_cast<Place>(rows.sparse());
  }
  [[nodiscard]] HETRA_HOST_DEVICE double value_of(Place entry) const {
    return rows.value(row_of(entry), entry - row_of(entry) * rows.sparse());
  }

  /// Writes the coupling's B, which is the sum of term(i, r) over a list, and its P.
  template <class Team, class Term>
  HETRA_HOST_DEVICE void couple(Team team, Index coupling, Index level, const Index* list,
                                const Term& term) const {
    const Index q = rows.q;
    double* block = blocks + coupling * q;
    for (Index r = 0; r < q; ++r) {
      const double sum = team.sum(list[0], list[1], [&](Index i) { return term(i, r); });
      team.once([&] { block[r] = sum; });
    }
    team.once([&] {
      for (Index r = 0; r < q; ++r)
        regressions[coupling * q + r] = inner(inverses + (level * q + r) * q, block, q);
    });
  }
};

/// Couplings x 1: B and P.
struct CoupleUnknowns : Equations {
  static constexpr Index kGrain = 1024;

  [[nodiscard]] Index list_length() const { return entries_of_coupling.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index coupling, Index /*one*/) const {
    couple(team, coupling, level_of_coupling[coupling], entries_of_coupling.starts + coupling,
           [&](Index at, Index r) {
             const Place entry = entries_of_coupling.items[at];
             return expansions.weights[row_of(entry)] * value_of(entry) * rows.entries[row_of(entry)][r];
           });
  }
};

/// Levels x dense columns: B and P.
struct CoupleColumns : Equations {
  static constexpr Index kGrain = 256;

  [[nodiscard]] Index list_length() const { return rows.level_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index j) const {
    couple(team, dense_coupling(level, j), level, rows.starts + level,
           [&](Index i, Index r) { return expansions.weights[i] * dense_value(i, j) * rows.entries[i][r]; });
  }
};

/// Rows x 1: W times what the leading term leaves of the dense columns. An unknown's products with those then
/// take one gather for each of its rows.
struct ReduceColumns : Equations {
  double* out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    const double* own = regressions + dense_coupling(rows.level_of[i], 0) * rows.q;
    const double weight = expansions.weights[i];
    for (Index j = 0; j < rows.dense.width; ++j)
      out[i * rows.dense.width + j] =
          weight * (dense_value(i, j) - inner(rows.entries[i], own + j * rows.q, rows.q));
  }
};

/// An unknown's lists are cut into `count` equal pieces, so that one which most rows meet keeps no one
/// waiting. Piece 0 writes to the matrix, and piece k to row `first_part + k - 1` of the parts.
struct SchurPiece {
  Place unknown, number, count, first_part;
};

struct SchurPieces : Equations {
  const SchurPiece* pieces;
  Rows<double> parts;  ///< each with the border's columns, and then those of the component
};

/// Pieces x 1: a share of the unknown's row of the Schur complement, by Gustavson's method. Of a component's
/// symmetric cells it fills those up to the diagonal.
struct AssembleSchur : SchurPieces {
  static constexpr Index kGrain = 16;
  double identity;                  ///< 1 on one rank and 0 on the others, since their matrices are added up
  const double* columns = nullptr;  ///< of `ReduceColumns`, if the border has any

  /// Both by the other unknown's number.
  struct Row {
    double *cells, *border;
  };

  /// An entry's work is that of its level's couplings, and a piece has few enough for a warp.
  [[nodiscard]] Index list_length() const {
    return std::max(is_cut() ? 0 : rows.couplings.length, std::min(entries_of.length, kListOfWarp));
  }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index index, Index /*one*/) const {
    const SchurPiece piece = pieces[index];
    const Index a = piece.unknown;
    double* own = piece.number == 0 ? border[a] : parts[piece.first_part + piece.number - 1];
    Row row{nullptr, own - rows.random};
    if (a < rows.random) {
      row.cells = piece.number == 0 ? cells + row_starts[a] : own + border.width - first(a);
      team.each(first(a), end(a),
                [&](Index b) { row.cells[b] = b == a && piece.number == 0 ? identity : 0; });
    }
    team.each(0, border.width, [&](Index j) { own[j] = 0; });
    team.wait();
    const auto cut = [&](const Lists& lists, Index number) {
      return lists.starts[a] + (lists.starts[a + 1] - lists.starts[a]) * number / piece.count;
    };
    add_rows(team, a, row, cut(entries_of, piece.number), cut(entries_of, piece.number + 1));
    eliminate(team, a, row, cut(couplings_of, piece.number), cut(couplings_of, piece.number + 1));
  }

  template <class Team>
  HETRA_HOST_DEVICE void add_rows(Team team, Index a, Row row, Index begin, Index stop) const {
    const auto weighted = [&](Place entry) { return expansions.weights[row_of(entry)] * value_of(entry); };
    const Index least = a < rows.random ? first(a) : rows.random;
    team.scatter(begin, stop, rows.sparse(), [&](Index at, Index k) -> Addend {
      const Place entry = entries_of.items[at];
      const Index b = entry == row_of(entry) * rows.sparse() + k ? a : rows.unknown(row_of(entry), k);
      if (b < rows.random ? b < least || b > a : border.width == 0) return {};
      return {(b < rows.random ? row.cells : row.border) + b, weighted(entry) * rows.value(row_of(entry), k)};
    });
    team.add_sums(begin, stop, dense(), row.border + rows.random + rows.fixed, [&](Index at, Index j) {
      return value_of(entries_of.items[at]) * columns[row_of(entries_of.items[at]) * rows.dense.width + j];
    });
  }

  template <class Team>
  HETRA_HOST_DEVICE void eliminate(Team team, Index a, Row row, Index begin, Index stop) const {
    const Index q = rows.q;
    const Place* others = rows.couplings.items;
    for (Index at = begin; at < stop; ++at) {
      const Index own = couplings_of.items[at];
      const double* block = blocks + own * q;
      // One value stays in a register, though the writes might change it for all that the compiler knows.
      const auto taken = [&, leading = block[0]](Index k) {
        return leading * regressions[k * q] + inner(block + 1, regressions + k * q + 1, q - 1);
      };
      if (a < rows.random)
        team.each(first_beside(own, a), own + 1, [&](Index k) { row.cells[others[k]] -= taken(k); });
      if (border.width > 0 && rows.fixed > 0) {
        const Index level = level_of_coupling[own];
        team.each(first_fixed(level), rows.couplings.starts[level + 1],
                  [&](Index k) { row.border[others[k]] -= taken(k); });
      }
      team.wait();
    }
  }
};

/// The first pieces of the unknowns that have several x the parts' columns: adds the other pieces to the
/// matrix.
struct AddSchurPieces : SchurPieces {
  static constexpr Index kGrain = 1024;
  Index piece_length;  ///< an unknown's pieces, as a task's `list_length`

  [[nodiscard]] Index list_length() const { return piece_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index index, Index j) const {
    const SchurPiece piece = pieces[index];
    const Index a = piece.unknown;
    if (a >= unknowns() || (j >= border.width && (a >= rows.random || j - border.width > a - first(a))))
      return;
    double* out = j < border.width ? border[a] + j : &cell(a, first(a) + j - border.width);
    team.add_sums(piece.first_part, piece.first_part + piece.count - 1, 1, out,
                  [&](Index part, Index /*one*/) { return parts[part][j]; });
  }
};

/// Random unknowns x 1. The first of a small component inverts it. A large one has had `Backend::cholesky`,
/// and each unknown fills its row. `diagonal` becomes parts of the log-determinant.
struct InvertComponents : Equations {
  static constexpr Index kGrain = 64;
  double* diagonal;

  [[nodiscard]] Index list_length() const { return component_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index a, Index /*one*/) const {
    const Index order = end(a) - first(a);
    if (order <= kSmallComponent) {
      const double log_determinant = a == first(a) ? invert_definite(team, &cell(a, a), order) : 0;
      team.once([&] { diagonal[a] = log_determinant; });
      return;
    }
    team.each(a + 1, end(a), [&](Index b) { cell(a, b) = cell(b, a); });
    team.once([&] { diagonal[a] = 2 * std::log(diagonal[a]); });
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

  [[nodiscard]] Index list_length() const { return component_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index a, Index /*one*/) const {
    team.each(first(a), end(a),
              [&](Index b) { cell(a, b) -= inner(border[a], through + b * border.width, border.width); });
  }
};

/// Couplings x q: P Q at the coupling, where Q is the inverse in the cells. The dense columns count twice,
/// for their two places in P Q P'. The couplings go by their unknowns, which keeps a long row of Q in the
/// cache.
struct PullCouplings : Equations {
  static constexpr Index kGrain = 512;
  double* pulled;
  bool is_halved = false;  ///< whether only P Q P' is wanted, for which half of Q counts twice

  [[nodiscard]] Index list_length() const { return is_cut() ? 0 : rows.couplings.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index at, Index r) const {
    const Index own = is_cut() ? at : couplings_of.items[at];
    const Index level = level_of_coupling[own];
    const Place* others = rows.couplings.items;
    const Index a = others[own];
    if (a >= unknowns()) return;
    const Index* list = rows.couplings.starts + level;
    const Index fixed = first_fixed(level);
    const double* row = a < rows.random ? cells + row_starts[a] : nullptr;
    double sum = 0;
    if (row != nullptr) {
      const auto term = [&](Index k) { return row[others[k]] * regressions[k * rows.q + r]; };
      sum = team.sum(first_beside(own, a), is_halved ? own : is_cut() ? own + end(a) - a : fixed, term);
      if (is_halved) sum = 2 * sum + term(own);
      if (is_cut()) sum += pulled_excess[own * rows.q + r];
    }
    if (border.width > 0) {
      sum += team.sum(row != nullptr ? fixed : list[0], list[1],
                      [&](Index k) { return cell(a, others[k]) * regressions[k * rows.q + r]; });
    }
    team.once([&] {
      for (Index j = 0; j < dense(); ++j)
        sum += 2 * border[a][rows.fixed + j] * regressions[dense_coupling(level, j) * rows.q + r];
      pulled[own * rows.q + r] = sum;
    });
  }
};

/// Levels x q: a row of the level's block of the whole inverse, C + P Q P'.
struct CompleteLevels : Equations {
  static constexpr Index kGrain = 256;
  const double* pulled;
  const double* corner;  ///< Q among the dense columns
  double* out;

  [[nodiscard]] Index list_length() const { return rows.couplings.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index r) const {
    const Index q = rows.q;
    double* row = out + (level * q + r) * q;
    team.once([&] {
      for (Index s = 0; s < q; ++s) row[s] = inverses[(level * q + r) * q + s];
      for (Index i = 0; i < dense(); ++i) {
        const double* own = regressions + dense_coupling(level, 0) * q;
        double sum = 0;
        for (Index j = 0; j < dense(); ++j) sum += corner[i * dense() + j] * own[j * q + r];
        for (Index s = 0; s < q; ++s) row[s] += sum * own[i * q + s];
      }
    });
    team.add_sums(
        rows.couplings.starts[level], rows.couplings.starts[level + 1], q, row, [&](Index k, Index s) {
          if (rows.couplings.items[k] >= unknowns()) return 0.0;
          return (regressions[k * q + r] * pulled[k * q + s] + regressions[k * q + s] * pulled[k * q + r]) /
                 2;
        });
  }
};

/// Rows x 1: the variance a'H^-1 a of the row's effects, for its entries a at all of them, times any factor.
/// With the bends that is the derivative of log|H| in the row's predictor.
struct RowVariances : Equations {
  const double *covariances, *pulled;  ///< of the two tasks above
  const double* factors;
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
        if (b >= 0 && b < rows.random) variance += rows.value(i, k) * rows.value(i, other) * inverse(a, b);
      }
    }
    out[i] = (factors != nullptr ? factors[i] : 1) * variance;
  }
};

// A solve for the random effects is the next three tasks, with the components' inverses before the last.

/// Levels x 1: C (Z'scores - u), where u may be null.
struct SolveLevels : Equations {
  static constexpr Index kGrain = 256;
  const double *scores, *effects;
  double *scratch, *out;

  [[nodiscard]] Index list_length() const { return rows.level_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index /*one*/) const {
    const Index q = rows.q;
    for (Index r = 0; r < q; ++r) {
      const double sum = team.sum(rows.starts[level], rows.starts[level + 1],
                                  [&](Index i) { return scores[i] * rows.entries[i][r]; });
      team.once([&] { scratch[level * q + r] = sum - (effects != nullptr ? effects[level * q + r] : 0); });
    }
    team.once([&] {
      for (Index r = 0; r < q; ++r)
        out[level * q + r] = inner(inverses + (level * q + r) * q, scratch + level * q, q);
    });
  }
};

/// Unknowns from `from` on x 1: (the column)'scores - u - B'leading, where the last two may be null.
struct ReduceScores : Equations {
  static constexpr Index kGrain = 64;
  Index from;
  const double *scores, *effects, *leading;
  double* out;

  [[nodiscard]] Index list_length() const { return entries_of.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index place, Index /*one*/) const {
    const Index a = from + place;
    double sum = team.sum(entries_of.starts[a], entries_of.starts[a + 1], [&](Index at) {
      return scores[row_of(entries_of.items[at])] * value_of(entries_of.items[at]);
    });
    if (leading != nullptr) {
      sum -= team.sum(couplings_of.starts[a], couplings_of.starts[a + 1], [&](Index at) {
        const Index own = couplings_of.items[at];
        return inner(blocks + own * rows.q, leading + level_of_coupling[own] * rows.q, rows.q);
      });
    }
    team.once([&] { out[place] = sum - (effects != nullptr ? effects[a] : 0); });
  }
};

/// Levels x q: takes P further from the leading effects.
struct SubstituteBack : Equations {
  static constexpr Index kGrain = 256;
  const double* further;
  double* leading;

  [[nodiscard]] Index list_length() const { return rows.couplings.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index r) const {
    team.add_sums(rows.couplings.starts[level], rows.couplings.starts[level + 1], 1,
                  leading + level * rows.q + r, [&](Index k, Index /*one*/) {
                    const Index b = rows.couplings.items[k];
                    return b < rows.random ? -regressions[k * rows.q + r] * further[b] : 0;
                  });
  }
};

/// Levels x effects: out = map (a level's effects). Null stands for levels that follow one another.
struct MapEffects {
  Index width;
  const Index* places;
  const double *map, *effects;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index level, Index k) const {
    const Index first = places != nullptr ? places[level] : level * width;
    out[first + k] = inner(map + k * width, effects + first, width);
  }
};

}  // namespace hetra::backend
