// Rows pass through shared memory in tiles. The next tile travels while the warps multiply by this one.
#pragma once

#include <cmath>

#include "cuda/shared_tile.cuh"

namespace hetra::backend::cuda {

/// A tile's extent in squares. Rows of up to 64 columns fit one tile, and a warp then keeps its own points in
/// registers. Wider rows take several, and the warp reads its points anew for each, so those tiles are
/// taller.
template <int AcrossSquares, bool IsWide = false>
struct TileShape {
  static constexpr bool kIsWide = IsWide;
  static constexpr int kDown = IsWide ? 8 : 4;
  static constexpr int kAcross = AcrossSquares;
  static constexpr int kRows = 8 * kDown;
  static constexpr int kColumns = 8 * kAcross;
};

/// A float times the scale. One that is then too large lies thousands of kernel widths from the origin, and
/// its norm makes its kernel 0.
template <class T>
__device__ __forceinline__ T in_range(T value, T scale) {
  if constexpr (kParts<T> == 2) return fmaxf(-kLargestHalf, fminf(value * scale, kLargestHalf));
  return value;
}

/// The rows x that a block streams, and the terms of the exponent that depend on them alone.
template <class T>
struct Streamed {
  Rows<const T> rows;
  const T* weights;  ///< may be null
  const T* origin;   ///< with zeros out to whole tiles
  T gamma;           ///< times log2(e)
  T scale;           ///< a power of two that brings a float's x - origin into the range of half precision
  bool is_paired;
};

/// Visits the tiles of each strip of rows from left to right, `Passes` times. All of a block's threads make
/// the same calls.
template <class T, class Shape, int Threads, int Passes>
class TileStream {
 public:
  using Plane = SharedTile<T, Shape::kDown, Shape::kAcross, Threads>;

  struct Tile {
    Plane rows;            ///< scale (x - origin), as right operands
    T bias[Shape::kRows];  ///< -gamma |x - origin|^2, or -infinity past the end; in a strip's last tile
    T weights[Shape::kRows];
  };

  /// It takes rows [begin, begin + count).
  __device__ __forceinline__ TileStream(Tile (&tiles)[2], const Streamed<T>& source, Index begin, int count)
      : tiles_(tiles), source_(source), row_(begin + Plane::own_row()), rows_left_(count) {
    start_copy();
  }

  /// One barrier serves for both tiles: past it, every warp has filled its share of this one, and has
  /// finished with the other.
  __device__ __forceinline__ const Tile& next() {
    await_copies();
    Tile& tile = tiles_[turn_];
    centre(tile);
    __syncthreads();
    advance();
    if (rows_left_ > 0) start_copy();
    return tile;
  }

 private:
  [[nodiscard]] __device__ __forceinline__ bool leads_row() const {
    return thread_index() % Plane::kSharers == 0;
  }
  [[nodiscard]] __device__ __forceinline__ bool has_row() const { return Plane::own_row() < rows_left_; }

  __device__ __forceinline__ void advance() {
    turn_ ^= 1;
    if constexpr (Shape::kIsWide) {
      left_ += Shape::kColumns;
      if (left_ < source_.rows.width) return;
      left_ = 0;
      if (++pass_ < Passes) return;
      pass_ = 0;
    }
    row_ += Shape::kRows;
    rows_left_ -= Shape::kRows;
  }

  __device__ __forceinline__ void start_copy() {
    Tile& tile = tiles_[turn_];
    tile.rows.start_copy(source_.rows[row_] + left_ + Plane::own_column(),
                         has_row() ? static_cast<int>(source_.rows.width) - left_ : 0, source_.is_paired);
    if (source_.weights == nullptr || !leads_row()) return;
    if (has_row()) {
      __pipeline_memcpy_async(&tile.weights[Plane::own_row()], source_.weights + row_, sizeof(T));
    } else {
      tile.weights[Plane::own_row()] = 0;
    }
  }

  /// Each thread works on the share that it copied, so this needs no barrier.
  __device__ __forceinline__ void centre(Tile& tile) {
    if (left_ == 0) norm_ = 0;
    const T* origins = source_.origin + left_ + Plane::own_column();
    Plane::for_own_pairs([&](int at) {
      const Square<T> raw = read_square(tile.rows.own_share() + at);
      const Square<T> origin = read_square(origins + at);
      const T first = raw.at[0] - origin.at[0];
      const T second = raw.at[1] - origin.at[1];
      norm_ += first * first;
      norm_ += second * second;
      write_square(tile.rows.own_share() + at, Square<T>{{as_right(in_range(first, source_.scale)),
                                                          as_right(in_range(second, source_.scale))}});
    });
    if (Shape::kIsWide && left_ + Shape::kColumns < source_.rows.width) return;
    const T bias = -source_.gamma * sum_over_lanes<Plane::kSharers>(norm_);
    if (leads_row()) tile.bias[Plane::own_row()] = has_row() ? bias : -INFINITY;
  }

  Tile (&tiles_)[2];
  const Streamed<T>& source_;
  // These describe the tile that is on its way.
  Index row_;  ///< the one that this thread has a share of
  int rows_left_;
  int left_ = 0, pass_ = 0, turn_ = 0;
  T norm_ = 0;
};

}  // namespace hetra::backend::cuda
