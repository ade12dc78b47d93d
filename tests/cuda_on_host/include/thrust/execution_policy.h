#pragma once

#include <cuda_runtime.h>

namespace thrust::cuda {

struct Policy {
  cudaStream_t stream = nullptr;

  [[nodiscard]] Policy on(cudaStream_t chosen) const { return {chosen}; }
};
inline constexpr Policy par_nosync;

}  // namespace thrust::cuda
