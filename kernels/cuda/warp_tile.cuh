// The parts of the factorization's fused kernels. Each warp holds 16 rows, a block's four warps share a tile
// of other rows in shared memory, and the products between the two stay in registers.
#pragma once

#include "cuda/shared_tile.cuh"

namespace hetra::backend::cuda {

constexpr int kTileWarps = 4;
constexpr int kTileThreads = kTileWarps * kWarp;
constexpr int kTileSide = 64;
constexpr int kTileSquares = kTileSide / 8;

using BlockTile = SharedTile<double, kTileSquares, kTileSquares, kTileThreads>;

/// Takes the first rows from this even column on, and zeros past their ends. All threads call it, and
/// `also()` may start further copies to shared memory. Memory bounds some of its callers, so a warp copies a
/// whole row at a time.
template <class Also>
__device__ __forceinline__ void load_tile(BlockTile& tile, Rows<const double> rows, Index first_column,
                                          const Also& also) {
  constexpr int kEach = kTileSide / kTileWarps;
  const int top = warp_index() * kEach;
  const int below = static_cast<int>(smaller(rows.count, kTileSide)) - top;
  const int column = 2 * lane_index();
  const int across = static_cast<int>(smaller(kTileSide, rows.width - first_column)) - column;
  const double* source = rows[top] + first_column + column;
  __syncthreads();
  if (is_paired(rows) && across > 0 && below >= kEach) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kEach; ++n, source += rows.width)
      __pipeline_memcpy_async(tile.row(n) + top * BlockTile::kStride + column, source, 2 * sizeof(double));
  } else {
    HETRA_DEVICE_NO_UNROLL
    for (int n = 0; n < kEach; ++n, source += rows.width)
      start_pair_copy(tile.row(top + n) + column, source, n < below ? across : 0);
  }
  also();
  await_copies();
  __syncthreads();
}

__device__ __forceinline__ void load_tile(BlockTile& tile, Rows<const double> rows, Index first_column) {
  load_tile(tile, rows, first_column, [] {});
}

/// How many squares across a tile takes from this column on.
__device__ __forceinline__ int squares_across(Index width, Index first_column) {
  return static_cast<int>(smaller(kTileSquares, ceil_div(width - first_column, 8)));
}

/// 16 x 64 values in a warp's registers.
struct WarpTile {
  static constexpr int kRows = 16;

  Fragment<double> at[kTileSquares] = {};

  /// Calls visit(row, column, entry) on this lane's entries.
  template <class Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kTileSquares; ++n)
      at[n].for_each([&](int row, int column, double& entry) { visit(row, 8 * n + column, entry); });
  }

  /// Adds the dot products of the `held` rows with the tile's, in its columns. The held rows come through the
  /// first-level cache, so they may have any width that is even. The last stands in for those beyond it.
  __device__ __forceinline__ void add_dots(Rows<const double> held, Index first_column,
                                           const BlockTile& tile) {
    const double* upper = held[smaller(fragment_row(), held.count - 1)] + first_column + fragment_column();
    const double* lower =
        held[smaller(8 + fragment_row(), held.count - 1)] + first_column + fragment_column();
    const int columns = static_cast<int>(smaller(kTileSide, held.width - first_column));
    for (int column = 0; column < columns; column += 8) {
      // Past the end the tile has zeros, so any of the row's entries will do.
      const int own = column + fragment_column() < columns ? column : -fragment_column();
      const Left<double> left = read_left(upper + own, lower + own);
      HETRA_DEVICE_UNROLL
      for (int down = 0; down < kTileSquares; ++down)
        multiply_add(at[down], left, tile.square(down, column / 8));
    }
  }

  /// Adds weights x tile, in at least that many squares across. Entries past them mean nothing.
  __device__ __forceinline__ void add_product(const WarpTile& weights, const BlockTile& tile, int squares) {
    if (squares <= 2) {
      add_squares<2>(weights, tile);
    } else if (squares <= 4) {
      add_squares<4>(weights, tile);
    } else {
      add_squares<kTileSquares>(weights, tile);
    }
  }

 private:
  template <int Squares>
  __device__ __forceinline__ void add_squares(const WarpTile& weights, const BlockTile& tile) {
    HETRA_DEVICE_UNROLL
    for (int down = 0; down < kTileSquares; ++down) {
      const Left<double> left(weights.at[down]);
      HETRA_DEVICE_UNROLL
      for (int across = 0; across < Squares; ++across)
        multiply_add(at[across], left, tile.transposed_square(down, across));
    }
  }
};

}  // namespace hetra::backend::cuda
