#include <algorithm>
#include <cmath>

#include "cuda/spreads.hpp"
#include "cuda/warp_tile.cuh"

namespace hetra::backend::cuda {
namespace {

constexpr int kSquareTiles = 4;
constexpr Index kSquareSide = kSquareTiles * kTileSide;
constexpr int kRanksAtOnce = 16;

/// |K| between this warp's share of the first 64 of `own`, and the first 64 of `others`.
__device__ __forceinline__ WarpTile absolute_dots(BlockTile& tile, Rows<const double> own,
                                                  Rows<const double> others) {
  const Index top = WarpTile::kRows * warp_index();
  WarpTile dots;
  for (Index column = 0; column < own.width; column += kTileSide) {
    load_tile(tile, others, column);
    if (top < own.count) dots.add_dots({own[top], own.count - top, own.width}, column, tile);
  }
  dots.for_each([](int /*row*/, int /*column*/, double& dot) { dot = std::fabs(dot); });
  return dots;
}

/// Writes a block's 64 x 64 values, as far as `out` and `columns` reach.
__device__ __forceinline__ void write_tile(WarpTile& values, Rows<double> out, Index columns) {
  values.for_each([&](int own_row, int column, double value) {
    const int row = WarpTile::kRows * warp_index() + own_row;
    if (row < out.count && column < columns) out[row][column] = value;
  });
}

struct GramTile {
  Rows<const double> own, others;
  Rows<double> out;
};

__global__ void __launch_bounds__(kTileThreads) store_absolute_dots(const GramTile* tasks) {
  __shared__ BlockTile tile;
  const GramTile task = tasks[block_index()];
  WarpTile dots = absolute_dots(tile, task.own, task.others);
  write_tile(dots, task.out, task.others.count);
}

/// Bound by the tensor cores.
__global__ void __launch_bounds__(kTileThreads, 2) spread_fresh(const FreshStrip* tasks) {
  __shared__ BlockTile tile;
  const FreshStrip task = tasks[block_index()];
  WarpTile spread;
  for (Index done = 0; done < task.others.count; done += kTileSide) {
    const Index left = task.others.count - done;
    const WarpTile dots = absolute_dots(tile, task.own, {task.others[done], left, task.others.width});
    load_tile(tile, {task.w_of_others + done * task.rank, left, task.rank}, task.first_rank);
    spread.add_product(dots, tile, squares_across(task.rank, task.first_rank));
  }
  write_tile(spread, {task.to_own + task.first_rank, task.own.count, task.rank}, task.rank - task.first_rank);
}

/// 64 rows of W, in 16 of its columns.
using ConceptTile = SharedTile<double, kTileSquares, kRanksAtOnce / 8, kTileThreads>;

/// Takes `w` from row `first` on, with zeros past its end and past so many columns.
__device__ __forceinline__ void start_copy(ConceptTile& tile, Rows<const double> w, int first, int ranks) {
  const int row = first + ConceptTile::own_row();
  tile.start_copy(w[row] + ConceptTile::own_column(), row < w.count ? ranks : 0, is_paired(w));
}

/// 16 rows of |K| W, in 16 of its columns.
struct Spread {
  Fragment<double> at[kRanksAtOnce / 8] = {};

  /// Adds `entries` times the kth eight rows of `w`.
  __device__ __forceinline__ void add(const Fragment<double>& entries, const ConceptTile& w, int k) {
    const Left<double> left(entries);
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kRanksAtOnce / 8; ++n) multiply_add(at[n], left, w.transposed_square(k, n));
  }

  __device__ __forceinline__ void write(Rows<double> out, int top, int ranks) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kRanksAtOnce / 8; ++n) {
      at[n].for_each([&](int i, int j, double value) {
        if (top + i < out.count && 8 * n + j < ranks) out[top + i][8 * n + j] = value;
      });
    }
  }
};

struct StoredTiles {
  BlockTile entries;
  ConceptTile w_of_rows, w_of_columns;
};

/// Each tile is read once, and serves both as it is and transposed. Bound by reading half of |K|.
__global__ void __launch_bounds__(kTileThreads, 3) spread_stored(const StoredSquare* tasks) {
  auto& shared = *reinterpret_cast<StoredTiles*>(dynamic_shared());
  BlockTile& tile = shared.entries;
  const StoredSquare task = tasks[block_index()];
  const Rows<const double> entries = task.entries;
  const int own = 2 * warp_index();
  Spread of_rows[kSquareTiles];
  for (int left = 0; left < entries.width; left += kTileSide) {
    Spread of_columns;
    HETRA_DEVICE_UNROLL
    for (int down = 0; down < kSquareTiles; ++down) {
      const int top = down * kTileSide;
      if (top >= entries.count) break;
      load_tile(tile, {entries[top], entries.count - top, entries.width}, left, [&] {
        if (down == 0)
          start_copy(shared.w_of_columns, {task.w_of_columns, entries.width, task.rank}, left,
                     task.ranks_left);
        if (task.to_columns != nullptr)
          start_copy(shared.w_of_rows, {task.w_of_rows, entries.count, task.rank}, top, task.ranks_left);
      });
      HETRA_DEVICE_NO_UNROLL
      for (int k = 0; k < kTileSquares; ++k) {
        of_rows[down].add({{tile.square(own, k), tile.square(own + 1, k)}}, shared.w_of_columns, k);
        if (task.to_columns != nullptr)
          of_columns.add({{tile.transposed_square(k, own), tile.transposed_square(k, own + 1)}},
                         shared.w_of_rows, k);
      }
    }
    if (task.to_columns != nullptr)
      of_columns.write({task.to_columns, entries.width, task.rank}, left + 8 * own, task.ranks_left);
  }
  HETRA_DEVICE_UNROLL
  for (int down = 0; down < kSquareTiles; ++down)
    of_rows[down].write({task.to_rows, entries.count, task.rank}, down * kTileSide + 8 * own,
                        task.ranks_left);
}

Rows<const double> rows_from(Rows<const double> rows, Index first, Index most) {
  return {rows[first], std::min(most, rows.count - first), rows.width};
}

void list_tiles(Rows<const double> own, Rows<const double> others, double* out, TaskList<GramTile>& tiles) {
  for (Index i = 0; i < own.count; i += kTileSide) {
    for (Index j = 0; j < others.count; j += kTileSide) {
      tiles.add({rows_from(own, i, kTileSide),
                 rows_from(others, j, kTileSide),
                 {out + i * others.count + j, own.count - i, others.count}});
    }
  }
}

/// Half of |K| with its diagonal squares whole, and the parts of |K| W.
Index stored_size(Index slices, Index rank) {
  return slices * (slices + kSquareSide) / 2 + ceil_div(slices, kSquareSide) * slices * rank;
}

}  // namespace

void Spreads::add(Rows<const double> z, Rows<const double> w, double* out, Index room) {
  // Few squares would leave the GPU empty. And an entry of half of |K| is read in the time of about 27
  // multiply-adds, once for every 16 dimensions.
  const bool pays = z.count > 2 * kSquareSide && z.width + w.width > 27 * ceil_div(w.width, kRanksAtOnce);
  if (pays && stored_size(z.count, w.width) <= room) {
    add_stored(z, w, out);
  } else {
    add_fresh(z, w, out);
  }
}

void Spreads::add_stored(Rows<const double> z, Rows<const double> w, double* out) {
  const Index size = w.count * w.width;
  const int rank = static_cast<int>(w.width);
  double* parts = sums_.parts_of(out, size, ceil_div(z.count, kSquareSide));
  double* entries = kept_.emplace_back(device_, z.count * (z.count + kSquareSide) / 2).data();
  TaskList<GramTile> tiles;
  for (Index top = 0; top < z.count; top += kSquareSide) {
    for (Index left = top; left < z.count; left += kSquareSide) {
      const auto rows = rows_from(z, top, kSquareSide);
      const auto columns = rows_from(z, left, kSquareSide);
      list_tiles(rows, columns, entries, tiles);
      for (int k = 0; k < rank; k += kRanksAtOnce) {
        stored_.add({.entries = {entries, rows.count, columns.count},
                     .w_of_rows = w[top] + k,
                     .w_of_columns = w[left] + k,
                     .to_rows = parts + left / kSquareSide * size + top * rank + k,
                     .to_columns = left == top ? nullptr : parts + top / kSquareSide * size + left * rank + k,
                     .rank = rank,
                     .ranks_left = rank - k});
      }
      entries += rows.count * columns.count;
    }
  }
  tiles.run(device_, store_absolute_dots, kTileThreads);
}

void Spreads::add_fresh(Rows<const double> z, Rows<const double> w, double* out) {
  const Index runs_wanted = ceil_div(2 * device_.multiprocessors(), ceil_div(z.count, kTileSide));
  const Index run = round_up(ceil_div(z.count, runs_wanted), 2 * kTileSide);
  double* part = sums_.parts_of(out, w.count * w.width, ceil_div(z.count, run));
  for (Index first = 0; first < z.count; first += run, part += w.count * w.width) {
    for (Index top = 0; top < z.count; top += kTileSide) {
      for (Index k = 0; k < w.width; k += kTileSide)
        fresh_.add({rows_from(z, top, kTileSide), rows_from(z, first, run), w[first], part + top * w.width,
                    w.width, k});
    }
  }
}

void Spreads::run() {
  stored_.run(device_, spread_stored, kTileThreads, sizeof(StoredTiles));
  fresh_.run(device_, spread_fresh, kTileThreads);
}

}  // namespace hetra::backend::cuda
