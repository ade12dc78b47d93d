// The instructions of kernels/cuda/instructions.cuh. Which lane and register hold an entry is CuTe's to say.
#pragma once

#include <cuda_runtime.h>

#include <cfloat>
#include <cmath>

namespace hetra::backend::cuda {

inline int architecture() { return emulator::running_architecture(); }

inline double* dynamic_shared() { return emulator::dynamic_shared(); }

inline float exp2_or_zero(float x) { return std::exp2(x) < FLT_MIN ? 0 : std::exp2(x); }

inline void mma_8x8x4(double& d0, double& d1, double a, double b) {
  double d[2] = {d0, d1};
  emulator::multiply_add(emulator::Product::Double8x8x4, d, {a, b});
  d0 = d[0];
  d1 = d[1];
}

inline void mma_16x8x8(double (&d)[4], const double (&a)[4], const double (&b)[2]) {
  emulator::multiply_add(emulator::Product::Double16x8x8, d, {a[0], a[1], a[2], a[3], b[0], b[1]});
}

/// The operands lose their last 13 bits, and the sum is rounded towards zero.
inline void mma_16x8x8(float (&d)[4], const float (&a)[4], const float (&b)[2]) {
  const auto cut = [](float value) -> double {
    return __uint_as_float(__float_as_uint(value) & 0xffffe000U);
  };
  double sums[4] = {d[0], d[1], d[2], d[3]};
  emulator::multiply_add(emulator::Product::Tf32x16x8x8, sums,
                         {cut(a[0]), cut(a[1]), cut(a[2]), cut(a[3]), cut(b[0]), cut(b[1])});
  for (int e = 0; e < 4; ++e) {
    d[e] = static_cast<float>(sums[e]);
    if (std::abs(d[e]) > std::abs(sums[e])) d[e] = std::nextafter(d[e], 0.0F);
  }
}

}  // namespace hetra::backend::cuda
