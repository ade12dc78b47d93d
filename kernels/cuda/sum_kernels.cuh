// Sums over a kernel matrix that is never stored. Each warp holds 16 points, a block's warps share the rows
// that stream past them, and the kernel's values stay in registers. The tensor cores bound these kernels, and
// with few columns the exponential does.
#pragma once

#include <cmath>

#include "cuda/tile_stream.cuh"
#include "shared/gaussian.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cuda {

/// 2^min(x, 0), and 0 near underflow. The whole warp calls it together.
template <class T>
struct PowerOfTwo {
  __device__ __forceinline__ float operator()(float x) const { return exp2_or_zero(fminf(x, 0)); }
};

/// Arithmetic in double takes the tensor cores' time. So the lanes hold a table of 2^(j / 32), which halves
/// the series, and the range is tested on the bits. The error is within 8e-16.
template <>
class PowerOfTwo<double> {
 public:
  __device__ __forceinline__ double operator()(double x) const {
    // Leaves round(32 x) + 16 in the last bits.
    constexpr double kRounder = 0x1.8p47 + 0.5;
    constexpr unsigned kMinusThousand = 0xc08f4000U;
    const int bits = __double2hiint(x);
    const double shifted = x + kRounder;
    const int steps = __double2loint(shifted);
    const double r = x - (shifted - kRounder);
    double series = r * 1.333362331327431e-3 + 9.618181756538065e-3;
    series = series * r + 5.550410866402609e-2;
    series = series * r + 2.402265069550839e-1;
    series = series * r + 6.931471805599453e-1;
    const double fraction = (series * r + 1) * from_lane(entry_, steps & (kWarp - 1));
    const double power = __hiloint2double(
        static_cast<int>(__double2hiint(fraction) + (static_cast<unsigned>(steps >> 5) << 20)),
        __double2loint(fraction));
    if (static_cast<unsigned>(bits) > kMinusThousand) return 0;
    return bits >= 0 ? 1 : power;
  }

 private:
  double entry_ = two_to_fraction<double>(lane_index() / double{kWarp} - 0.5);
};

/// In floats, a dot product of the two scaled operands is so many times its share of the exponent, and the
/// kernel enters the moments so many times as large. Both keep the operands in the range of half precision.
template <class T>
constexpr T kDotScale = kParts<T> == 2 ? 128 : 1;
template <class T>
constexpr T kKernelScale = kParts<T> == 2 ? 32768 : 1;

constexpr int kWarpPoints = 16;

/// Points z for which the kernel is 2^((scaled . scale (x - origin) + bias) / kDotScale - gamma |x -
/// origin|^2).
template <class T>
struct HeldPoints {
  Rows<const T> scaled;  ///< with zeros out to whole tiles
  const T* bias;
};

/// One warp's share of a block's held points.
template <class T, class Shape>
class WarpPoints {
 public:
  __device__ __forceinline__ WarpPoints(const HeldPoints<T>& all, Index begin, Index end)
      : all_(all),
        first_(begin + warp_index() * kWarpPoints),
        count_(static_cast<int>(smaller(end - first_, kWarpPoints))) {
    HETRA_DEVICE_UNROLL
    for (int h = 0; h < 2; ++h) bias_[h] = has(h) ? all.bias[point(h)] : 0;
    if (!Shape::kIsWide) take_columns(0);
  }

  [[nodiscard]] __device__ bool is_idle() const { return count_ <= 0; }
  /// Whether this lane has a point in that half of a fragment, and its number.
  [[nodiscard]] __device__ bool has(int half) const { return 8 * half + fragment_row() < count_; }
  [[nodiscard]] __device__ Index point(int half) const { return first_ + 8 * half + fragment_row(); }

  /// Calls use(tile, down, values) with the kernel between these points and each eight of the stream's next
  /// strip of rows. It is 0 past the rows' end. `Batch` squares are formed at once, and a wide strip whole.
  template <int Batch, class Stream, class Use>
  __device__ __forceinline__ void for_next_strip(Stream& stream, const Use& use) {
    if constexpr (Shape::kIsWide) {
      Exponents<Shape::kDown> exponents(bias_);
      for (int left = 0; left < all_.scaled.width; left += Shape::kColumns) {
        take_columns(left);
        const auto& tile = stream.next();
        if (is_idle()) continue;
        exponents.add_dots(columns_, tile, 0);
        if (left + Shape::kColumns == all_.scaled.width) exponents.finish(tile, 0, power_, use);
      }
    } else {
      const auto& tile = stream.next();
      if (is_idle()) return;
      HETRA_DEVICE_NO_UNROLL
      for (int first = 0; first < Shape::kDown; first += Batch) {
        Exponents<Batch> exponents(bias_);
        exponents.add_dots(columns_, tile, first);
        exponents.finish(tile, first, power_, use);
      }
    }
  }

 private:
  /// Between the warp's points and a tile's squares from `first` down.
  template <int Down>
  struct Exponents {
    Fragment<T> at[Down];

    __device__ __forceinline__ explicit Exponents(const T (&bias)[2]) {
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < Down; ++n) at[n] = {{{{bias[0], bias[0]}}, {{bias[1], bias[1]}}}};
    }

    template <class Tile>
    __device__ __forceinline__ void add_dots(const Left<T> (&own)[Shape::kAcross], const Tile& tile,
                                             int first) {
      // A tile's few steps are summed on the tensor cores. Floats start from zero, as in `multiply_add`.
      Fragment<T> parts[Down][kParts<T>] = {};
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < Shape::kAcross * Down; ++n) {
        const Square<T> right = tile.rows.square(first + n % Down, n / Down);
        HETRA_DEVICE_UNROLL
        for (int p = 0; p < kParts<T>; ++p)
          add_part(kParts<T> == 1 ? at[n % Down] : parts[n % Down][p], own[n / Down].part[p], right);
      }
      HETRA_DEVICE_UNROLL
      for (int n = 0; kParts<T> == 2 && n < 2 * Down; ++n) at[n / 2] += parts[n / 2][n % kParts<T>];
    }

    template <class Tile, class Use>
    __device__ __forceinline__ void finish(const Tile& tile, int first, const PowerOfTwo<T>& power,
                                           const Use& use) const {
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < Down; ++n) {
        const Square<T> bias = read_square(&tile.bias[8 * (first + n) + fragment_column()]);
        Fragment<T> values;
        HETRA_DEVICE_UNROLL
        for (int e = 0; e < 4; ++e)
          values.half[e / 2].at[e % 2] =
              power(at[n].half[e / 2].at[e % 2] * (1 / kDotScale<T>)+bias.at[e % 2]);
        use(tile, first + n, values);
      }
    }
  };

  /// The first point of all stands in for those that the warp lacks.
  __device__ __forceinline__ void take_columns(int left) {
    const T* upper = all_.scaled[has(0) ? point(0) : 0] + left + fragment_column();
    const T* lower = all_.scaled[has(1) ? point(1) : 0] + left + fragment_column();
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < Shape::kAcross; ++n) columns_[n] = read_left(upper + 8 * n, lower + 8 * n);
  }

  const HeldPoints<T>& all_;
  Index first_;
  int count_;
  T bias_[2];
  PowerOfTwo<T> power_;
  Left<T> columns_[Shape::kAcross];
};

/// Eight warps share a tile, which keeps the streamed rows well within the second-level cache's bandwidth.
constexpr int kProductThreads = 8 * kWarp;
constexpr int kProductPoints = kProductThreads / kWarp * kWarpPoints;

/// Points cut into pieces that each lie within one set.
struct PieceSpan {
  const Piece* pieces;
  Index count;
};

/// A block for each group of held points and run of streamed ones.
template <class T, class Shape>
__global__ void __launch_bounds__(kProductThreads, 2)
    product_partials(HeldPoints<T> held, const T* held_weights, PieceSpan groups, Streamed<T> streamed,
                     PieceSpan runs, double* partials) {
  using Stream = TileStream<T, Shape, kProductThreads, 1>;
  __shared__ typename Stream::Tile tiles[2];
  const Piece group = groups.pieces[block_index() / runs.count];
  const Piece run = runs.pieces[block_index() % runs.count];
  const int count = static_cast<int>(run.count);
  Stream stream(tiles, streamed, run.begin, count);
  WarpPoints<T, Shape> points(held, group.begin, group.begin + group.count);
  double totals[2] = {};
  for (int done = 0; done < count; done += Shape::kRows) {
    T sums[2] = {};
    points.template for_next_strip<2>(stream, [&](const auto& tile, int down, const Fragment<T>& kernel) {
      const Square<T> weights = read_square(&tile.weights[8 * down + fragment_column()]);
      HETRA_DEVICE_UNROLL
      for (int e = 0; e < 4; ++e) sums[e / 2] += kernel.half[e / 2].at[e % 2] * weights.at[e % 2];
    });
    totals[0] += sums[0];
    totals[1] += sums[1];
  }
  double total = 0;
  HETRA_DEVICE_UNROLL
  for (int h = 0; h < 2; ++h) total += points.has(h) ? held_weights[points.point(h)] * totals[h] : 0;
  total = reduce_over<kProductThreads>(total, [](double a, double b) { return a + b; });
  if (thread_index() == 0)
    partials[block_index() % runs.count * groups.count + block_index() / runs.count] = total;
}

/// Four warps, because a reduced set seldom has more than 64 points.
constexpr int kMomentThreads = 4 * kWarp;
constexpr int kMomentPoints = kMomentThreads / kWarp * kWarpPoints;
/// How many blocks a multiprocessor has registers for.
template <class Shape>
constexpr int kMomentBlocks = Shape::kIsWide || Shape::kAcross > 6 ? 2 : (Shape::kAcross > 2 ? 3 : 4);

/// A warp's part of the partial sums, which have a row for each point: K X about the origin and times both
/// scales, out to whole tiles, and then K 1.
template <class T, class Shape>
class MomentSums {
 public:
  __device__ __forceinline__ MomentSums(const WarpPoints<T, Shape>& points, Rows<double> partial)
      : points_(points), partial_(partial) {}

  __device__ __forceinline__ void add_kernel(const Fragment<T>& kernel) {
    HETRA_DEVICE_UNROLL
    for (int h = 0; h < 2; ++h) sums_[h] += kernel.half[h].at[0] + kernel.half[h].at[1];
  }

  /// Adds the kernel at eight of a tile's rows times those rows.
  template <class Tile>
  __device__ __forceinline__ void add_moments(Fragment<T> kernel, const Tile& tile, int down) {
    kernel.for_each([](int /*row*/, int /*column*/, T& value) { value *= kKernelScale<T>; });
    const Left<T> weights(kernel);
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < Shape::kAcross; ++n)
      multiply_add(moments_[n], weights, tile.rows.transposed_square(down, n));
  }

  /// Moves the sums from the registers to memory. The moments start at column `left`.
  __device__ __forceinline__ void flush(int left, bool is_first) {
    const auto add = [is_first](double& total, double value) { total = (is_first ? 0 : total) + value; };
    HETRA_DEVICE_UNROLL
    for (int h = 0; h < 2; ++h) {
      const T sum = sum_over_lanes<4>(sums_[h]);
      if (points_.has(h)) {
        double* own = partial_[points_.point(h)];
        const int first = left + fragment_column();
        if (first == 0) add(own[partial_.width - 1], sum);
        HETRA_DEVICE_UNROLL
        for (int n = 0; n < 2 * Shape::kAcross; ++n)
          add((own + first)[n / 2 * 8 + n % 2], moments_[n / 2].half[h].at[n % 2]);
      }
      sums_[h] = 0;
    }
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < Shape::kAcross; ++n) moments_[n] = {};
  }

 private:
  const WarpPoints<T, Shape>& points_;
  Rows<double> partial_;
  Fragment<T> moments_[Shape::kAcross] = {};
  T sums_[2] = {};
};

/// A block for each group of z and chunk of x. The kernel's values go straight into a second product with the
/// same tile of x. Its sums stay in registers for 1,024 rows; longer would cost a float digits. Wide rows
/// stream past a second time for that product, and their sums go to memory after each tile.
template <class T, class Shape>
__global__ void __launch_bounds__(kMomentThreads, kMomentBlocks<Shape>)
    moment_partials(Streamed<T> x, HeldPoints<T> z, int chunk_rows, double* partials) {
  constexpr int kRowsBetweenFlushes = 1024;
  using Stream = TileStream<T, Shape, kMomentThreads, 2>;
  __shared__ typename Stream::Tile tiles[2];
  const Index size = z.scaled.count;
  const Index groups = ceil_div(size, kMomentPoints);
  const Index chunk = block_index() / groups;
  const int count = static_cast<int>(smaller(chunk_rows, x.rows.count - chunk * chunk_rows));
  Stream stream(tiles, x, chunk * chunk_rows, count);
  WarpPoints<T, Shape> points(z, block_index() % groups * kMomentPoints, size);
  MomentSums<T, Shape> sums(points,
                            {partials + chunk * size * (z.scaled.width + 1), size, z.scaled.width + 1});

  for (int done = 0; done < count; done += Shape::kRows) {
    if constexpr (Shape::kIsWide) {
      Fragment<T> strip[Shape::kDown] = {};
      points.template for_next_strip<1>(stream,
                                        [&](const auto& /*tile*/, int down, const Fragment<T>& kernel) {
                                          sums.add_kernel(kernel);
                                          strip[down] = kernel;
                                        });
      for (int left = 0; left < x.rows.width; left += Shape::kColumns) {
        const auto& tile = stream.next();
        if (points.is_idle()) continue;
        HETRA_DEVICE_UNROLL
        for (int down = 0; down < Shape::kDown; ++down) sums.add_moments(strip[down], tile, down);
        sums.flush(left, done == 0);
      }
    } else {
      points.template for_next_strip<(Shape::kAcross > 6 ? 4 : 2)>(
          stream, [&](const auto& tile, int down, const Fragment<T>& kernel) {
            sums.add_kernel(kernel);
            sums.add_moments(kernel, tile, down);
          });
      const int next = done + Shape::kRows;
      if (next % kRowsBetweenFlushes == 0 || next >= count) sums.flush(0, next <= kRowsBetweenFlushes);
    }
  }
}

}  // namespace hetra::backend::cuda
