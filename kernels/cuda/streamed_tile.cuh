// The parts of the fused kernels. Each warp holds some points, a block's four warps share a tile of other
// points as it passes through shared memory, and the products between the two stay in registers.
#pragma once

#include "cuda/fragments.cuh"

namespace hetra::backend::cuda {

constexpr int kStreamWarps = 4;
constexpr int kStreamThreads = kStreamWarps * kWarp;
constexpr int kTileSide = 64;
constexpr int kTileSquares = kTileSide / 8;

/// Up to 64 x 64 entries of a matrix, with zeros out to whole squares.
template <class T>
class alignas(16) StreamedTile {
 public:
  /// Takes the first rows from this column on, less `origin` unless that is null. All threads call it.
  __device__ __forceinline__ void load(Rows<const T> rows, Index first_column, const T* origin) {
    constexpr int kEach = kTileSide / kStreamWarps;
    const int columns = static_cast<int>(smaller(kTileSide, rows.width - first_column));
    const int top = warp_index() * kEach;
    const int below = static_cast<int>(smaller(rows.count, kTileSide)) - top;
    __syncthreads();
    for (int column = lane_index(); column < (columns + 7) / 8 * 8; column += kWarp) {
      const int present = column < columns ? below : 0;
      const T centre = origin != nullptr && column < columns ? origin[first_column + column] : T{0};
      // All the loads are in flight before the first store.
      T held[kEach];
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < kEach; ++n) held[n] = n < present ? rows[top + n][first_column + column] : centre;
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < kEach; ++n) values_[top + slot(n)][column] = held[n] - centre;
    }
    __syncthreads();
  }

  [[nodiscard]] __device__ __forceinline__ Square<T> square(int down, int across) const {
    return read_square(&values_[8 * down + slot(fragment_row())][8 * across + fragment_column()]);
  }

  [[nodiscard]] __device__ __forceinline__ Square<T> transposed_square(int down, int across) const {
    const int column = 8 * across + fragment_row();
    return {{values_[8 * down + slot(fragment_column())][column],
             values_[8 * down + slot(fragment_column() + 1)][column]}};
  }

 private:
  /// Each stored row starts 32 bytes further along the banks. In this order, within each eight, neither way
  /// of reading a square has a bank conflict.
  __device__ __forceinline__ static int slot(int row) {
    return (row & 8) | (0x57463120 >> 4 * (row & 7) & 7);
  }

  T values_[kTileSide][kTileSide + 32 / sizeof(T)];
};

/// How many squares across a tile takes from this column on.
__device__ __forceinline__ int squares_across(Index width, Index first_column) {
  return static_cast<int>(smaller(kTileSquares, ceil_div(width - first_column, 8)));
}

/// 16 Groups x 64 values in a warp's registers.
template <class T, int Groups>
struct WarpTile {
  static constexpr int kRows = 16 * Groups;

  Fragment<T> at[Groups][kTileSquares] = {};

  /// Calls visit(n, column, entry) on this lane's entries. Its nth row is row 8 n + `fragment_row`.
  template <class Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < 2 * Groups; ++n) {
      HETRA_DEVICE_UNROLL
      for (int k = 0; k < 2 * kTileSquares; ++k)
        visit(n, k / 2 * 8 + fragment_column() + k % 2, at[n / 2][k / 2].half[n % 2].at[k % 2]);
    }
  }

  /// Adds the dot products of the `held` rows with the tile's, in its columns. The held rows come through the
  /// first-level cache, so they may have any width that is even. The last stands in for those beyond it.
  __device__ __forceinline__ void add_dots(Rows<const T> held, Index first_column,
                                           const StreamedTile<T>& tile) {
    const T* starts[2 * Groups];
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < 2 * Groups; ++n)
      starts[n] = held[smaller(8 * n + fragment_row(), held.count - 1)] + first_column + fragment_column();
    const int columns = static_cast<int>(smaller(kTileSide, held.width - first_column));
    for (int column = 0; column < columns; column += 8) {
      Fragment<T> left[Groups] = {};
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < 2 * Groups; ++n) {
        if (column + fragment_column() < columns) left[n / 2].half[n % 2] = read_square(starts[n] + column);
      }
      HETRA_DEVICE_UNROLL
      for (int down = 0; down < kTileSquares; ++down) {
        const Square<T> right = tile.square(down, column / 8);
        HETRA_DEVICE_UNROLL
        for (int g = 0; g < Groups; ++g) multiply_add(at[g][down], left[g], right);
      }
    }
  }

  /// Adds weights x tile, in at least that many squares across. Entries past them mean nothing.
  __device__ __forceinline__ void add_product(const WarpTile& weights, const StreamedTile<T>& tile,
                                              int squares) {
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
  __device__ __forceinline__ void add_squares(const WarpTile& weights, const StreamedTile<T>& tile) {
    HETRA_DEVICE_UNROLL
    for (int down = 0; down < kTileSquares; ++down) {
      HETRA_DEVICE_UNROLL
      for (int across = 0; across < Squares; ++across) {
        const Square<T> right = tile.transposed_square(down, across);
        HETRA_DEVICE_UNROLL
        for (int g = 0; g < Groups; ++g) multiply_add(at[g][across], weights.at[g][down], right);
      }
    }
  }
};

}  // namespace hetra::backend::cuda
