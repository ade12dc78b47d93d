// Where a thread stands, and sums across threads.
#pragma once

#include <cuda_runtime.h>

#include "shared/rows.hpp"

namespace hetra::backend::cuda {

constexpr int kWarp = 32;

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int warp_index() { return thread_index() / kWarp; }
__device__ __forceinline__ int lane_index() { return thread_index() % kWarp; }
__device__ __forceinline__ Index block_index() { return blockIdx.x; }
HETRA_HOST_DEVICE Index smaller(Index a, Index b) { return a < b ? a : b; }

/// That lane's value. The whole warp calls this together.
template <class T>
__device__ __forceinline__ T from_lane(T value, int lane) {
  return __shfl_sync(0xffffffffU, value, lane);
}

/// The total over each run of so many lanes, a power of two. The whole warp calls this together.
template <int Lanes, class T>
__device__ __forceinline__ T sum_over_lanes(T value) {
  HETRA_DEVICE_UNROLL
  for (int step = 1; step < Lanes; step *= 2) value += __shfl_xor_sync(0xffffffffU, value, step);
  return value;
}

/// Combines one value from each thread of a warp or of the whole block in a fixed tree, and gives each of
/// them the result. The order of `combine`'s arguments must not matter.
template <int Threads, class Combine>
__device__ __forceinline__ double reduce_over(double value, const Combine& combine) {
  HETRA_DEVICE_UNROLL
  for (int step = 1; step < kWarp; step *= 2)
    value = combine(value, __shfl_xor_sync(0xffffffffU, value, step));
  if constexpr (Threads > kWarp) {
    __shared__ double of_warps[Threads / kWarp];
    if (lane_index() == 0) of_warps[warp_index()] = value;
    __syncthreads();
    value = of_warps[0];
    HETRA_DEVICE_UNROLL
    for (int warp = 1; warp < Threads / kWarp; ++warp) value = combine(value, of_warps[warp]);
    __syncthreads();
  }
  return value;
}

}  // namespace hetra::backend::cuda
