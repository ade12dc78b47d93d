// What only nvcc can compile; the emulator has its own version of this file. Each mma is d += a b on the
// tensor cores for a whole warp, with its registers in the order of the PTX manual.
#pragma once

#include <cuda_fp16.h>

namespace hetra::backend::cuda {

#ifdef __CUDA_ARCH__
__device__ constexpr int architecture() { return __CUDA_ARCH__; }
#else
__device__ constexpr int architecture() { return 0; }
#endif

/// The shared memory that the launch asked for.
__device__ __forceinline__ double* dynamic_shared() {
  extern __shared__ __align__(16) double launch_cells[];
  return launch_cells;
}

/// 2^x in one instruction. exp2f spends three more on results below 1e-38, which are 0 here.
__device__ __forceinline__ float exp2_or_zero(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

__device__ __forceinline__ void mma_8x8x4(double& d0, double& d1, double a, double b) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+d"(d0), "+d"(d1)
               : "d"(a), "d"(b));
#endif
}

__device__ __forceinline__ void mma_16x8x8(double (&d)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#endif
}

/// The bits of the two nearest half-precision numbers, held as a float.
__device__ __forceinline__ float two_halves(float first, float second) {
  const __half2_raw pair = __floats2half2_rn(first, second);
  return __uint_as_float(pair.x | static_cast<unsigned>(pair.y) << 16);
}

/// Each entry of `a` and `b` is `two_halves`, and a product of two is the sum of their halves' products.
__device__ __forceinline__ void mma_16x8x8(float (&d)[4], const float (&a)[4], const float (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
        "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
#endif
}

}  // namespace hetra::backend::cuda
