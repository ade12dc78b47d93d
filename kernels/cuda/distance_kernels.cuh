// Kernels over 64 x 64 tiles of squared distances. Each forms a tile by one product, consumes it from
// registers and drops it. They are bound by arithmetic, and work for any number of columns.
#pragma once

#include <cfloat>
#include <cmath>

#include "cuda/tile_product.cuh"
#include "shared/gaussian.hpp"

namespace hetra::backend::cuda {

using PointTile = TileProduct<2, 2, 2, 4, 8>;

constexpr int kPointThreads = PointTile::kThreads;
constexpr int kTilePoints = PointTile::kRows;
static_assert(kPointThreads == 2 * kTilePoints, "each thread takes one norm");

/// Up to a tile's worth of points, about the expansion's origin.
struct Centred {
  const double* data;
  Index items;
  Index width;
  const double* origin;

  [[nodiscard]] __device__ bool contiguous_in_depth() const { return true; }
  __device__ double operator()(int item, Index k) const { return data[item * width + k] - origin[k]; }
};

__device__ inline Centred tile_of(Rows<const double> points, Index begin, Index end, const double* origin) {
  return {points[begin], smaller(kTilePoints, end - begin), points.width, origin};
}

struct DistanceShared {
  PointTile::Shared staged;
  double norms[2 * kTilePoints];
};

/// |x_i - y_j|^2 for one tile. The norms are taken from the staged values, so the points are read once.
__device__ __forceinline__ PointTile squared_distances(DistanceShared& shared, const Centred& x,
                                                       const Centred& y) {
  const int thread = thread_index();
  double norm = 0;
  PointTile tile;
  tile.add(shared.staged, x, y, x.width, [&](int k) {
    const double value =
        thread < kTilePoints ? shared.staged.left[k][thread] : shared.staged.right[k][thread - kTilePoints];
    norm += value * value;
  });
  shared.norms[thread] = norm;
  __syncthreads();
  tile.for_each(kTilePoints, kTilePoints, [&](int i, int j, double& value) {
    value = shared.norms[i] + shared.norms[kTilePoints + j] - 2 * value;
  });
  return tile;
}

/// A block for each tile of the result.
static __global__ void __launch_bounds__(kPointThreads)
    kernel_matrix_tiles(Rows<const double> x, Rows<const double> y, const double* origin, double gamma,
                        double* out) {
  __shared__ DistanceShared shared;
  const Index across = ceil_div(y.count, kTilePoints);
  const Index top = block_index() / across * kTilePoints;
  const Index left = block_index() % across * kTilePoints;
  squared_distances(shared, tile_of(x, top, x.count, origin), tile_of(y, left, y.count, origin))
      .for_each(x.count - top, y.count - left, [&](int i, int j, double distance) {
        out[(top + i) * y.count + left + j] = std::exp(distance > 0 ? -gamma * distance : 0);
      });
}

/// A block for each tile of rows and set of points. Each tile of exponents goes to shared memory, where two
/// threads share a row. Each keeps its sum relative to the largest exponent it has met.
static __global__ void __launch_bounds__(kPointThreads)
    log_densities(Rows<const double> x, Rows<const double> points, const double* log_weights,
                  const Index* offsets, Index sets, const double* origin, double* out) {
  constexpr int kParts = kPointThreads / kTilePoints;
  __shared__ DistanceShared shared;
  __shared__ double exponents[kTilePoints][kTilePoints + 1];
  const Index top = block_index() / sets * kTilePoints;
  const Index set = block_index() % sets;
  const Centred rows = tile_of(x, top, x.count, origin);
  const int row = thread_index() % kTilePoints;
  const int part = thread_index() / kTilePoints;
  double highest = -DBL_MAX;
  double sum = 0;
  const auto add = [&](double exponent, double multiple) {
    const double ratio = std::exp(-std::abs(exponent - highest));
    sum = exponent > highest ? sum * ratio + multiple : sum + ratio * multiple;
    highest = exponent > highest ? exponent : highest;
  };
  for (Index first = offsets[set]; first < offsets[set + 1]; first += kTilePoints) {
    const Centred columns = tile_of(points, first, offsets[set + 1], origin);
    squared_distances(shared, rows, columns)
        .for_each(rows.items, columns.items, [&](int i, int j, double distance) {
          exponents[i][j] = log_weights[first + j] - distance;
        });
    __syncthreads();
    for (int j = part; row < rows.items && j < columns.items; j += kParts) add(exponents[row][j], 1);
  }
  // No other thread reads these two cells in the loop above.
  exponents[row][part] = highest;
  exponents[row][kParts + part] = sum;
  __syncthreads();
  if (part > 0 || row >= rows.items) return;
  for (int other = 1; other < kParts; ++other) add(exponents[row][other], exponents[row][kParts + other]);
  out[(top + row) * sets + set] = highest + std::log(sum);
}

/// A block for each tile of rows. Each tile of distances goes to shared memory, where a thread scans a row.
static __global__ void __launch_bounds__(kPointThreads)
    nearest_centres(Rows<const double> x, Rows<const double> centres, const double* origin, Index* index,
                    double* distance) {
  __shared__ DistanceShared shared;
  __shared__ double distances[kTilePoints][kTilePoints + 1];
  const Index top = block_index() * kTilePoints;
  const Centred rows = tile_of(x, top, x.count, origin);
  const int thread = thread_index();
  double least = INFINITY;
  Index best = 0;
  for (Index first = 0; first < centres.count; first += kTilePoints) {
    const Centred columns = tile_of(centres, first, centres.count, origin);
    squared_distances(shared, rows, columns)
        .for_each(rows.items, columns.items, [&](int i, int j, double value) { distances[i][j] = value; });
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
