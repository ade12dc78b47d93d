// The stages of a sweep. Each is one launch for all components.
#pragma once

#include <cmath>

#include "cuda/tile_product.cuh"
#include "shared/factorization.hpp"

namespace hetra::backend::cuda {

/// Tall and narrow, because every product of a sweep has `rank` columns.
using FactorTile = TileProduct<4, 1, 1, 2, 32>;
constexpr int kFactorThreads = FactorTile::kThreads;

/// One tile of one product.
struct ProductTask {
  Strided left;
  Strided right;
  Index depth;
  double* out;
  Index out_stride;
};

/// A block for each task, so products of different shapes share a launch. Latency bounds it.
static __global__ void __launch_bounds__(kFactorThreads) grouped_products(const ProductTask* tasks) {
  __shared__ FactorTile::Shared shared;
  const ProductTask task = tasks[block_index()];
  FactorTile tile;
  tile.add(shared, task.left, task.right, task.depth, [](int /*k*/) {});
  tile.for_each(task.left.items, task.right.items,
                [&](int i, int j, double sum) { task.out[i * task.out_stride + j] = sum; });
}

/// The state of all components, and what the products leave for the stages between them.
struct SweepState {
  Index slices;
  Index rank;
  const Index* offsets;    ///< each component's first slice
  const Index* component;  ///< of each slice
  CoordinateStep step;
  // slices x rank
  double* w;
  double* v;
  double* next_v;
  double* weighted_v;     ///< G V
  double* spread;         ///< |K| W
  double* signed_spread;  ///< K W
  double* pull;           ///< K G V
  // rank x rank for each component
  double* overlap;     ///< A
  double* basis_gram;  ///< B'B
};

/// A thread for each entry of the new W.
static __global__ void __launch_bounds__(kFactorThreads) update_concepts(SweepState state) {
  const Index at = block_index() * kFactorThreads + thread_index();
  if (at >= state.slices * state.rank) return;
  const Index slice = at / state.rank;
  const double* overlap = state.overlap + state.component[slice] * state.rank * state.rank + at % state.rank;
  double p_plus_n = 0;
  double p_minus_n = 0;
  for (Index k = 0; k < state.rank; ++k) {
    p_plus_n += state.spread[slice * state.rank + k] * std::fabs(overlap[k * state.rank]);
    p_minus_n += state.signed_spread[slice * state.rank + k] * overlap[k * state.rank];
  }
  state.w[at] = multiplicative_update(state.w[at], state.pull[at], p_plus_n, p_minus_n);
}

/// A thread for each entry of the new V, before rescaling.
static __global__ void __launch_bounds__(kFactorThreads) update_coordinates(SweepState state) {
  const Index at = block_index() * kFactorThreads + thread_index();
  if (at >= state.slices * state.rank) return;
  const Index slice = at / state.rank;
  const Index column = at % state.rank;
  const Rows<const double> v{state.v, state.slices, state.rank};
  const double* basis_gram = state.basis_gram + state.component[slice] * state.rank * state.rank + column;
  double misfit = -state.signed_spread[at];
  for (Index k = 0; k < state.rank; ++k) misfit += v[slice][k] * basis_gram[k * state.rank];
  state.next_v[at] = state.step(v, slice, column, misfit);
}

constexpr int kColumnThreads = 512;

/// A block for each column of each component finds its largest value and rescales it. Bound by latency.
static __global__ void __launch_bounds__(kColumnThreads) normalise_columns(SweepState state) {
  const Index column = block_index() % state.rank;
  const Index first = state.offsets[block_index() / state.rank] + thread_index();
  const Index end = state.offsets[block_index() / state.rank + 1];
  double largest = 0;
  for (Index slice = first; slice < end; slice += kColumnThreads) {
    largest = std::fmax(largest, std::fabs(state.next_v[slice * state.rank + column]));
  }
  const double scale =
      column_scale(reduce_over<kColumnThreads>(largest, [](double a, double b) { return std::fmax(a, b); }));
  for (Index slice = first; slice < end; slice += kColumnThreads) {
    const Index at = slice * state.rank + column;
    state.w[at] *= scale;
    state.v[at] = state.next_v[at] / scale;
    state.weighted_v[at] = state.step.weights[slice] * state.v[at];
  }
}

}  // namespace hetra::backend::cuda
