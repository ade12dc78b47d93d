// Kernels over 64 x 64 tiles of squared distances. Each forms a tile by one product, consumes it from
// registers and drops it. They are bound by arithmetic, and work for any number of columns.
#pragma once

#include <cfloat>
#include <cmath>

#include "cuda/tile_product.cuh"
#include "shared/gaussian.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cuda {

template <class T>
using PointTile = TileProduct<T, 16, 16, 4, 4, 8>;

constexpr int kPointThreads = PointTile<double>::kThreads;
constexpr int kTilePoints = PointTile<double>::kRows;

/// Up to a tile's worth of points, about the expansion's origin.
template <class T>
struct Centred {
  const T* data;
  Index items;
  Index width;
  const T* origin;

  [[nodiscard]] __device__ bool contiguous_in_depth() const { return true; }
  __device__ T operator()(int item, Index k) const { return data[item * width + k] - origin[k]; }
};

template <class T>
__device__ Centred<T> tile_of(Rows<const T> points, Index begin, Index end, const T* origin) {
  return {points[begin], smaller(kTilePoints, end - begin), points.width, origin};
}

template <class T>
struct DistanceShared {
  typename PointTile<T>::Shared staged;
  T norms[2 * kTilePoints];
};

/// |x_i - y_j|^2 for one tile. The norms are taken from the staged values, so the points are read once.
template <class T>
__device__ __forceinline__ PointTile<T> squared_distances(DistanceShared<T>& shared, const Centred<T>& x,
                                                          const Centred<T>& y) {
  const int thread = thread_index();
  T norm = 0;
  PointTile<T> tile;
  tile.add(shared.staged, x, y, x.width, [&](int k) {
    if (thread >= 2 * kTilePoints) return;
    const T value =
        thread < kTilePoints ? shared.staged.left[k][thread] : shared.staged.right[k][thread - kTilePoints];
    norm += value * value;
  });
  if (thread < 2 * kTilePoints) shared.norms[thread] = norm;
  __syncthreads();
  tile.for_each(kTilePoints, kTilePoints, [&](int i, int j, T& value) {
    value = shared.norms[i] + shared.norms[kTilePoints + j] - 2 * value;
  });
  return tile;
}

template <class T>
__device__ __forceinline__ T gaussian(T squared_distance, T gamma) {
  return std::exp(squared_distance > 0 ? -gamma * squared_distance : T{0});
}

/// A block for each tile of the result.
template <class T>
__global__ void __launch_bounds__(kPointThreads)
    kernel_matrix_tiles(Rows<const T> x, Rows<const T> y, const T* origin, T gamma, T* out) {
  __shared__ DistanceShared<T> shared;
  const Index across = ceil_div(y.count, kTilePoints);
  const Index top = block_index() / across * kTilePoints;
  const Index left = block_index() % across * kTilePoints;
  squared_distances(shared, tile_of(x, top, x.count, origin), tile_of(y, left, y.count, origin))
      .for_each(x.count - top, y.count - left, [&](int i, int j, T distance) {
        out[(top + i) * y.count + left + j] = gaussian(distance, gamma);
      });
}

/// A block for each tile of z and chunk of x. The tile of K passes through shared memory into a second
/// product K X, 64 columns at a time. A block adds to its own m x (d + 1) part of `partials`, whose last
/// column is K 1, so nothing is atomic.
template <class T>
__global__ void __launch_bounds__(kPointThreads)
    moment_partials(Rows<const T> x, Rows<const T> z, const T* origin, T gamma, Index chunk_rows,
                    double* partials) {
  __shared__ DistanceShared<T> shared;
  __shared__ T kernel[kTilePoints * kTilePoints];
  const Index across = ceil_div(z.count, kTilePoints);
  const Index chunk = block_index() / across;
  const Index first_point = block_index() % across * kTilePoints;
  const Centred<T> points = tile_of(z, first_point, z.count, origin);
  const Rows<double> partial{partials + (chunk * z.count + first_point) * (x.width + 1), points.items,
                             x.width + 1};
  const Index begin = chunk * chunk_rows;
  const Index end = smaller(x.count, begin + chunk_rows);
  const int thread = thread_index();
  double kernel_sum = 0;

  for (Index first = begin; first < end; first += kTilePoints) {
    const Centred<T> rows = tile_of(x, first, end, origin);
    squared_distances(shared, rows, points).for_each(rows.items, points.items, [&](int i, int j, T distance) {
      kernel[i * kTilePoints + j] = gaussian(distance, gamma);
    });
    __syncthreads();
    const Strided<T> weights{kernel, points.items, 1, kTilePoints};
    for (Index column = 0; column < x.width; column += kTilePoints) {
      const Strided<T> values{rows.data + column, x.width - column, 1, x.width};
      T tile_sum = 0;
      PointTile<T> moments;
      moments.add(shared.staged, weights, values, rows.items, [&](int k) {
        if (thread < kTilePoints) tile_sum += shared.staged.left[k][thread];
      });
      if (column == 0) kernel_sum += tile_sum;
      moments.for_each(points.items, values.items, [&](int j, int k, T moment) {
        double& total = partial[j][column + k];
        total = first == begin ? moment : total + moment;
      });
    }
  }
  if (thread < points.items) partial[thread][x.width] = kernel_sum;
}

/// Weighted points, cut into pieces that each lie within one set.
template <class T>
struct WeightedPieces {
  Rows<const T> points;
  const T* weights;
  const Piece* pieces;
  Index count;
};

/// A block for each piece of x, which is one tile, and piece of y, which is a run of tiles.
template <class T>
__global__ void __launch_bounds__(kPointThreads)
    product_partials(WeightedPieces<T> x, WeightedPieces<T> y, const T* origin, T gamma, double* partials) {
  __shared__ DistanceShared<T> shared;
  const Piece own = x.pieces[block_index() / y.count];
  const Piece run = y.pieces[block_index() % y.count];
  const Centred<T> rows = tile_of(x.points, own.begin, own.begin + own.count, origin);
  double total = 0;
  for (Index first = run.begin; first < run.begin + run.count; first += kTilePoints) {
    const Centred<T> columns = tile_of(y.points, first, run.begin + run.count, origin);
    T tile_total = 0;
    squared_distances(shared, rows, columns)
        .for_each(rows.items, columns.items, [&](int i, int j, T distance) {
          tile_total += x.weights[own.begin + i] * y.weights[first + j] * gaussian(distance, gamma);
        });
    total += tile_total;
  }
  total = block_reduce<kPointThreads>(total, [](double a, double b) { return a + b; });
  if (thread_index() == 0) partials[block_index()] = total;
}

/// A block for each tile of rows and set of points. Each tile of exponents goes to shared memory, where four
/// threads share a row. Each keeps its sum relative to the largest exponent it has met.
template <class T>
__global__ void __launch_bounds__(kPointThreads)
    log_densities(Rows<const T> x, Rows<const T> points, const T* log_weights, const Index* offsets,
                  Index sets, const T* origin, T* out) {
  constexpr int kParts = kPointThreads / kTilePoints;
  __shared__ DistanceShared<T> shared;
  __shared__ T exponents[kTilePoints][kTilePoints + 1];
  const Index top = block_index() / sets * kTilePoints;
  const Index set = block_index() % sets;
  const Centred<T> rows = tile_of(x, top, x.count, origin);
  const int row = thread_index() % kTilePoints;
  const int part = thread_index() / kTilePoints;
  T highest = -DBL_MAX;
  T sum = 0;
  const auto add = [&](T exponent, T multiple) {
    const T ratio = std::exp(-std::abs(exponent - highest));
    sum = exponent > highest ? sum * ratio + multiple : sum + ratio * multiple;
    highest = exponent > highest ? exponent : highest;
  };
  for (Index first = offsets[set]; first < offsets[set + 1]; first += kTilePoints) {
    const Centred<T> columns = tile_of(points, first, offsets[set + 1], origin);
    squared_distances(shared, rows, columns)
        .for_each(rows.items, columns.items,
                  [&](int i, int j, T distance) { exponents[i][j] = log_weights[first + j] - distance; });
    __syncthreads();
    for (int j = part; row < rows.items && j < columns.items; j += kParts) add(exponents[row][j], 1);
  }
  __syncthreads();
  exponents[row][part] = highest;
  exponents[row][kParts + part] = sum;
  __syncthreads();
  if (part > 0 || row >= rows.items) return;
  for (int other = 1; other < kParts; ++other) add(exponents[row][other], exponents[row][kParts + other]);
  out[(top + row) * sets + set] = highest + std::log(sum);
}

/// A block for each tile of rows. Each tile of distances goes to shared memory, where a thread scans a row.
template <class T>
__global__ void __launch_bounds__(kPointThreads)
    nearest_centres(Rows<const T> x, Rows<const T> centres, const T* origin, Index* index, T* distance) {
  __shared__ DistanceShared<T> shared;
  __shared__ T distances[kTilePoints][kTilePoints + 1];
  const Index top = block_index() * kTilePoints;
  const Centred<T> rows = tile_of(x, top, x.count, origin);
  const int thread = thread_index();
  T least = INFINITY;
  Index best = 0;
  for (Index first = 0; first < centres.count; first += kTilePoints) {
    const Centred<T> columns = tile_of(centres, first, centres.count, origin);
    squared_distances(shared, rows, columns).for_each(rows.items, columns.items, [&](int i, int j, T value) {
      distances[i][j] = value;
    });
    __syncthreads();
    for (int j = 0; thread < rows.items && j < columns.items; ++j) {
      if (distances[thread][j] < least) {
        least = distances[thread][j];
        best = first + j;
      }
    }
  }
  if (thread < rows.items) {
    index[top + thread] = best;
    distance[top + thread] = squared_distance(x[top + thread], centres[best], x.width);
  }
}

}  // namespace hetra::backend::cuda
