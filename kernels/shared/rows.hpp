#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define HETRA_HOST_DEVICE __host__ __device__ __forceinline__
#define HETRA_HOST_DEVICE_CALL __host__ __device__ __noinline__ inline  // for long code that has many callers
#define HETRA_HOST_DEVICE_WHOLE HETRA_HOST_DEVICE_CALL
#else
#define HETRA_HOST_DEVICE inline
#define HETRA_HOST_DEVICE_CALL inline
// The same, where the CPU's vectors must stay in registers through all that it calls.
#define HETRA_HOST_DEVICE_WHOLE [[gnu::flatten, gnu::noinline]] inline
#endif

// Register arrays stay in registers on the device only if every loop over them is unrolled.
#ifdef __CUDA_ARCH__
#define HETRA_DEVICE_UNROLL _Pragma("unroll")
#define HETRA_DEVICE_NO_UNROLL _Pragma("unroll 1")
#else
#define HETRA_DEVICE_UNROLL
#define HETRA_DEVICE_NO_UNROLL
#endif

namespace hetra::backend {

using Index = std::int64_t;

/// The one matrix layout that back ends see: row-major and contiguous.
template <class T>
struct Rows {
  T* data = nullptr;
  Index count = 0;
  Index width = 0;

  HETRA_HOST_DEVICE T* operator[](Index row) const { return data + row * width; }
};

HETRA_HOST_DEVICE constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
HETRA_HOST_DEVICE constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

}  // namespace hetra::backend
