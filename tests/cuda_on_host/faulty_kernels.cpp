#include "faulty_kernels.hpp"

#include <cuda_runtime.h>

namespace emulator::test {
namespace {

__device__ void wait_for(Wait wait) {
  if (wait == Wait::Shuffle) __shfl_sync(~0U, 0.0, 0);
  if (wait == Wait::Warp) __syncwarp();
  if (wait == Wait::Block) __syncthreads();
}

}  // namespace

__global__ void swap_values(double* out, int partner, Wait wait) {
  __shared__ double values[64];
  values[threadIdx.x] = 0;
  __syncthreads();
  values[threadIdx.x] = threadIdx.x;
  wait_for(wait);
  out[threadIdx.x] = values[threadIdx.x ^ partner];
}

__global__ void overwrite_value(double* out, int writer, Wait wait) {
  __shared__ double value;
  if (threadIdx.x == 0) value = 1;
  __syncthreads();
  out[threadIdx.x] = value;
  wait_for(wait);
  if (std::cmp_equal(threadIdx.x, writer)) value = 2;
}

__global__ void read_shared(double* out, int writing_blocks) {
  __shared__ double value;
  if (threadIdx.x == 0 && std::cmp_less(blockIdx.x, writing_blocks)) value = 1;
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = value;
}

__global__ void fill_bytes(char* out, int stride) { out[blockIdx.x * stride + threadIdx.x] = 1; }

__global__ void copy_first(double* out, const double* source) { out[threadIdx.x] = *source; }

__global__ void multiply_and_add(double* out, double a, double b, double c) { out[threadIdx.x] = a * b + c; }

}  // namespace emulator::test
