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

/// The bits of the nearest half-precision number.
inline unsigned half_bits(float value) {
  if (!(std::abs(value) < 65520)) return 0x7c00;
  const int exponent = std::max(-14, std::ilogb(value));
  const auto units = static_cast<unsigned>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent)));
  return (std::signbit(value) ? 0x8000 : 0) | ((static_cast<unsigned>(exponent + 14) << 10) + units);
}

inline float two_halves(float first, float second) {
  return __uint_as_float(half_bits(first) | half_bits(second) << 16);
}

/// The sum is rounded towards zero.
inline void mma_16x8x8(float (&d)[4], const float (&a)[4], const float (&b)[2]) {
  emulator::Registers halves{};
  for (int n = 0; n < 12; ++n) {
    const unsigned bits = __float_as_uint(n < 8 ? a[n / 2] : b[n / 2 - 4]) >> n % 2 * 16;
    const int exponent = static_cast<int>(bits >> 10 & 31);
    const double size = std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
    halves[n] = exponent == 31 ? NAN : (bits & 0x8000) != 0 ? -size : size;
  }
  double sums[4] = {d[0], d[1], d[2], d[3]};
  emulator::multiply_add(emulator::Product::Half16x8x16, sums, halves);
  for (int e = 0; e < 4; ++e) {
    d[e] = static_cast<float>(sums[e]);
    if (std::abs(d[e]) > std::abs(sums[e])) d[e] = std::nextafter(d[e], 0.0F);
  }
}

}  // namespace hetra::backend::cuda
