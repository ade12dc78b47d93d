// What conjugate gradients need of a back end, as tasks of a grid. They work on blocks of a few columns, so
// that one pass over a sparse matrix serves several right-hand sides. mixed/solver/krylov.hpp has the method.
#pragma once

#include "shared/equation_tasks.hpp"
#include "shared/nuisance_tasks.hpp"
#include "shared/table_tasks.hpp"

namespace hetra::backend {

/// A block's row is then a cache line, and the gather of such rows bounds a product.
constexpr Index kBlockColumns = 8;

/// Rows of the lists x columns: start + scale (the matrix) block. A null start stands for zeros.
struct MultiplySparse {
  Lists lists;  ///< of each row's columns
  const double* values;
  Rows<const double> block;
  const double* start;
  double scale;
  double* out;

  /// Single threads already read a block's row together, so only far longer lists than usual gain from teams.
  [[nodiscard]] Index list_length() const { return lists.length / 32; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index i, Index j) const {
    const double sum = team.sum(lists.starts[i], lists.starts[i + 1],
                                [&](Index at) { return values[at] * block[lists.items[at]][j]; });
    const Index place = i * block.width + j;
    team.once([&] { out[place] = (start != nullptr ? start[place] : 0) + scale * sum; });
  }
};

/// Rows of the lists x 1: adds scale left right' at the lists' cells.
struct SampleProduct {
  static constexpr Index kGrain = 512;
  Lists lists;
  const Index* places;  ///< of the cells in `out`; null if they follow one another
  Rows<const double> left, right;
  double scale;
  double* out;

  [[nodiscard]] Index list_length() const { return lists.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index i, Index /*one*/) const {
    team.each(lists.starts[i], lists.starts[i + 1], [&](Index at) {
      out[places != nullptr ? places[at] : at] += scale * inner(left[i], right[lists.items[at]], left.width);
    });
  }
};

/// Chunks x columns: the inner product of the two blocks' columns.
struct SumProducts {
  static constexpr Index kGrain = 256;
  Rows<const double> left;
  const double* right;
  Chunks chunks;
  double* out;

  [[nodiscard]] Index list_length() const { return chunks.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index chunk, Index j) const {
    const double sum = team.sum(chunks.begin(chunk), chunks.end(chunk),
                                [&](Index i) { return left[i][j] * right[i * left.width + j]; });
    team.once([&] { out[chunk * left.width + j] = sum; });
  }
};

/// Rows x columns: start + step, times each column's length. The result may replace either.
struct StepColumns {
  static constexpr Index kGrain = 65'536;
  Rows<const double> start;
  const double* step;
  double* out;
  double lengths[kBlockColumns];

  HETRA_HOST_DEVICE void operator()(Index i, Index j) const {
    out[i * start.width + j] = start[i][j] + lengths[j] * step[i * start.width + j];
  }
};

/// Unknowns x kBlockColumns. Those from `first` up to `end` are dealt to the blocks, eight at a time. Each
/// has a row of Hadamard's matrix with a random sign in its own block, and zeros in the others. So the
/// products z z' / 8 of all columns add up to I in the mean, and to I itself once no block has two eights.
struct DrawProbes {
  Index first, end, block, blocks;
  std::uint64_t seed;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index a, Index j) const {
    const Index place = a - first;
    const Index shared = place & j;
    // One round would spread the signs of neighbours more evenly than chance, which biases the sums.
    std::uint64_t word = seed + static_cast<std::uint64_t>(a);
    for (int round = 0; round < 3; ++round) word = HashRows::scrambled(word);
    const auto drawn = static_cast<Index>(word >> 63);
    const bool is_own = a >= first && a < end && place / kBlockColumns % blocks == block;
    out[a * kBlockColumns + j] = !is_own                                                   ? 0
                                 : ((shared ^ shared >> 1 ^ shared >> 2 ^ drawn) & 1) != 0 ? -1
                                                                                           : 1;
  }
};

/// Random unknowns x 1: the unknown's row of A'W A + I, at its neighbours.
struct AssembleNeighbours : Equations {
  static constexpr Index kGrain = 64;
  static constexpr bool kKeepsToWarps = true;  ///< a block's warps would only take turns at `scatter`
  double identity;                             ///< as in `AssembleSchur`
  double* out;

  [[nodiscard]] Index list_length() const { return entries_of.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index a, Index /*one*/) const {
    team.each(neighbours.starts[a], neighbours.starts[a + 1],
              [&](Index at) { out[at] = neighbours.items[at] == a ? identity : 0; });
    team.wait();
    team.scatter(entries_of.starts[a], entries_of.starts[a + 1], rows.sparse(),
                 [&](Index at, Index k) -> Addend {
                   const Place entry = entries_of.items[at];
                   const Index i = row_of(entry);
                   const Index b = entry == i * rows.sparse() + k ? a : rows.unknown(i, k);
                   if (b < 0 || b >= rows.random) return {};
                   return {out + neighbour(a, b), expansions.weights[i] * value_of(entry) * rows.value(i, k)};
                 });
  }
};

/// Random unknowns x 1. The first of a component writes its whole matrix and its Cholesky factor, in the
/// layout of the cells.
struct RootComponents : Equations {
  static constexpr Index kGrain = 1024;
  double *squares, *roots;

  HETRA_HOST_DEVICE void operator()(Index a, Index /*one*/) const {
    if (a != first(a)) return;
    const Rows<double> root{roots + row_starts[a] + a, end(a) - a, end(a) - a};
    for (Index i = 0; i < root.count; ++i) {
      for (Index j = 0; j < root.count; ++j) {
        squares[row_starts[a + i] + a + j] = j <= i ? cell(a + i, a + j) : cell(a + j, a + i);
        root[i][j] = j <= i ? cell(a + i, a + j) : 0;
      }
    }
    factorise_lower(root);
  }
};

}  // namespace hetra::backend
