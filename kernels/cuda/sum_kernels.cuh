// Sums over a kernel matrix that is never stored. The tensor cores bound them, and with few columns the
// exponential does.
#pragma once

#include <cmath>

#include "cuda/streamed_tile.cuh"
#include "shared/gaussian.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cuda {

/// 2^min(x, 0), and 0 near underflow. The range is tested on the bits, because arithmetic in double is dear.
__device__ __forceinline__ double power_of_two(double x) {
  constexpr double kRounder = 0x1.8p52;
  constexpr unsigned kMinusThousand = 0xc08f4000U;
  const int bits = __double2hiint(x);
  const double shifted = x + kRounder;
  const double fraction = two_to_fraction<double>(x - (shifted - kRounder));
  const double power = __hiloint2double(
      static_cast<int>(__double2hiint(fraction) + (static_cast<unsigned>(__double2loint(shifted)) << 20)),
      __double2loint(fraction));
  if (static_cast<unsigned>(bits) > kMinusThousand) return 0;
  return bits >= 0 ? 1 : power;
}

__device__ __forceinline__ float power_of_two(float x) { return exp2f(fminf(x, 0)); }

/// Points z for which the kernel is 2^(scaled . (x - origin) + bias - gamma |x - origin|^2).
template <class T>
struct HeldPoints {
  Rows<const T> scaled;
  const T* bias;
  const T* origin;
  T gamma;  ///< times log2(e)
};

/// One warp's share of a block's held points.
template <class T, int Groups>
class WarpPoints {
 public:
  using Tile = WarpTile<T, Groups>;
  static constexpr int kInBlock = kStreamWarps * Tile::kRows;

  struct Shared {
    StreamedTile<T> tile;
    T bias[kTileSide];
  };

  __device__ __forceinline__ WarpPoints(const HeldPoints<T>& all, Index begin, Index end)
      : all_(all), first_(begin + warp_index() * Tile::kRows), count_(end - first_) {}

  [[nodiscard]] __device__ bool is_idle() const { return count_ <= 0; }
  /// Whether this lane has an nth point, and its number.
  [[nodiscard]] __device__ bool has(int n) const { return 8 * n + fragment_row() < count_; }
  [[nodiscard]] __device__ Index point(int n) const { return first_ + 8 * n + fragment_row(); }

  /// The kernel between these points and the first 64 rows, and 0 past the rows' end. It leaves their last
  /// columns in the tile. All threads call it.
  __device__ __forceinline__ Tile kernel(Shared& shared, Rows<const T> rows) const {
    Tile values;
    T norms[2] = {};
    for (Index column = 0; column < rows.width; column += kTileSide) {
      shared.tile.load(rows, column, all_.origin);
      for (int across = 0; across < squares_across(rows.width, column); ++across) {
        HETRA_DEVICE_UNROLL
        for (int h = 0; h < 2; ++h) {
          const Square<T> part = shared.tile.square(2 * warp_index() + h, across);
          norms[h] += part.at[0] * part.at[0] + part.at[1] * part.at[1];
        }
      }
      if (!is_idle()) values.add_dots({all_.scaled[first_], count_, all_.scaled.width}, column, shared.tile);
    }
    HETRA_DEVICE_UNROLL
    for (int h = 0; h < 2; ++h) {
      const int row = 16 * warp_index() + 8 * h + fragment_row();
      const T bias = -all_.gamma * sum_along_row(norms[h]);
      if (fragment_column() == 0) shared.bias[row] = row < rows.count ? bias : -INFINITY;
    }
    __syncthreads();
    if (is_idle()) return values;
    T own[2 * Groups];
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < 2 * Groups; ++n) own[n] = has(n) ? all_.bias[point(n)] : 0;
    values.for_each(
        [&](int n, int row, T& value) { value = power_of_two(value + own[n] + shared.bias[row]); });
    return values;
  }

 private:
  HeldPoints<T> all_;
  Index first_;
  Index count_;
};

template <class T>
using ProductPoints = WarpPoints<T, 2>;

/// Weights, and their points cut into pieces that each lie within one set.
template <class T>
struct WeightedPieces {
  const T* weights;
  const Piece* pieces;
  Index count;
};

/// A block for each piece of 128 held points and run of streamed ones.
template <class T>
__global__ void __launch_bounds__(kStreamThreads, 2)
    product_partials(HeldPoints<T> held, WeightedPieces<T> groups, Rows<const T> streamed,
                     WeightedPieces<T> runs, double* partials) {
  constexpr int kEach = ProductPoints<T>::Tile::kRows / 8;
  __shared__ typename ProductPoints<T>::Shared shared;
  __shared__ T weights[2][kTileSide];
  const Piece group = groups.pieces[block_index() / runs.count];
  const Piece run = runs.pieces[block_index() % runs.count];
  const ProductPoints<T> points(held, group.begin, group.begin + group.count);
  double total = 0;
  for (Index done = 0; done < run.count; done += kTileSide) {
    // Two in turn, because another warp may still be reading the last tile's.
    T* tile_weights = weights[done / kTileSide % 2];
    const Index row = done + thread_index();
    if (thread_index() < kTileSide)
      tile_weights[thread_index()] = row < run.count ? runs.weights[run.begin + row] : 0;
    auto kernel = points.kernel(shared, {streamed[run.begin + done], run.count - done, streamed.width});
    T sums[kEach] = {};
    kernel.for_each([&](int n, int j, T value) { sums[n] += value * tile_weights[j]; });
    T tile_total = 0;
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kEach; ++n)
      tile_total += points.has(n) ? groups.weights[points.point(n)] * sums[n] : 0;
    total += tile_total;
  }
  total = block_reduce<kStreamThreads>(total, [](double a, double b) { return a + b; });
  if (thread_index() == 0) partials[block_index()] = total;
}

/// One group, because the moments need as many registers as the kernel's values.
template <class T>
using MomentPoints = WarpPoints<T, 1>;

/// A block's own part of the partial sums, which has a row for each point: K X about the origin, and K 1.
template <class T>
class MomentSums {
 public:
  using Tile = typename MomentPoints<T>::Tile;

  __device__ __forceinline__ MomentSums(const MomentPoints<T>& points, Rows<double> partial)
      : points_(points), partial_(partial) {}

  __device__ __forceinline__ void add_kernel(Tile& kernel) {
    T sums[kEach] = {};
    kernel.for_each([&](int n, int /*row*/, T value) { sums[n] += value; });
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kEach; ++n) kernel_sums_[n] += sums[n];
  }

  /// Moves the moments, which start at this column, from the registers to memory.
  __device__ __forceinline__ void flush(Index first_column, bool is_first) {
    const int columns = static_cast<int>(smaller(kTileSide, partial_.width - 1 - first_column));
    moments.for_each([&](int n, int column, T& moment) {
      if (points_.has(n) && column < columns) {
        double& total = partial_[points_.point(n)][first_column + column];
        total = is_first ? moment : total + moment;
      }
      moment = 0;
    });
  }

  __device__ __forceinline__ void finish() const {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kEach; ++n) {
      const double sum = sum_along_row(kernel_sums_[n]);
      if (points_.has(n) && fragment_column() == 0) partial_[points_.point(n)][partial_.width - 1] = sum;
    }
  }

  Tile moments;

 private:
  static constexpr int kEach = Tile::kRows / 8;

  const MomentPoints<T>& points_;
  Rows<double> partial_;
  double kernel_sums_[kEach] = {};
};

/// A block for each group of z and chunk of x. The kernel's values go straight into a second product with the
/// same tile of x. Up to 64 columns, its sums stay in registers for 16 tiles; longer would cost a float
/// digits.
template <class T>
__global__ void __launch_bounds__(kStreamThreads, 2)
    moment_partials(Rows<const T> x, HeldPoints<T> z, Index chunk_rows, double* partials) {
  constexpr int kGroup = MomentPoints<T>::kInBlock;
  __shared__ typename MomentPoints<T>::Shared shared;
  const Index size = z.scaled.count;
  const Index groups = ceil_div(size, kGroup);
  const Index chunk = block_index() / groups;
  const MomentPoints<T> points(z, block_index() % groups * kGroup, size);
  MomentSums<T> sums(points, {partials + chunk * size * (x.width + 1), size, x.width + 1});
  const Index begin = chunk * chunk_rows;
  const Index count = smaller(chunk_rows, x.count - begin);
  const Index last_column = (x.width - 1) / kTileSide * kTileSide;
  const Index between_flushes = last_column > 0 ? kTileSide : 16 * kTileSide;

  for (Index done = 0; done < count; done += kTileSide) {
    const Rows<const T> rows{x[begin + done], count - done, x.width};
    auto kernel = points.kernel(shared, rows);
    sums.add_kernel(kernel);
    const bool is_due = ((done + kTileSide) & (between_flushes - 1)) == 0 || rows.count <= kTileSide;
    for (Index column = last_column; column >= 0; column -= kTileSide) {
      if (column < last_column) shared.tile.load(rows, column, z.origin);
      if (points.is_idle()) continue;
      sums.moments.add_product(kernel, shared.tile, squares_across(x.width, column));
      if (is_due) sums.flush(column, done < between_flushes);
    }
  }
  sums.finish();
}

}  // namespace hetra::backend::cuda
