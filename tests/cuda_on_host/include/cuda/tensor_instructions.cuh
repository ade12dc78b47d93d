// The tensor cores' instructions as the PTX manual lays out their registers. With g = lane / 4 and t = lane %
// 4:
//   m8n8k4    a (g, t)                                           b (t, g)              d (g, 2t), (g, 2t + 1)
//   m16n8k8   a (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)   b (t, g), (t + 4, g)  d as above, then g + 8
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cmath>

namespace hetra::backend::cuda {

inline int architecture() { return emulator::architecture; }

inline void mma_8x8x4(double& d0, double& d1, double a, double b) {
  const auto lanes = emulator::exchange({a, b});
  const unsigned g = threadIdx.x % 32 / 4;
  const unsigned t = threadIdx.x % 4;
  for (unsigned k = 0; k < 4; ++k) {
    d0 += lanes[4 * g + k][0] * lanes[4 * (2 * t) + k][1];
    d1 += lanes[4 * g + k][0] * lanes[4 * (2 * t + 1) + k][1];
  }
}

inline void mma_16x8x8(double (&d)[4], const double (&a)[4], const double (&b)[2]) {
  const auto lanes = emulator::exchange({a[0], a[1], a[2], a[3], b[0], b[1]});
  const unsigned g = threadIdx.x % 32 / 4;
  const unsigned t = threadIdx.x % 4;
  for (unsigned e = 0; e < 4; ++e) {
    for (unsigned k = 0; k < 8; ++k)
      d[e] += lanes[4 * g + k % 4][e / 2 + k / 4 * 2] * lanes[4 * (2 * t + e % 2) + k % 4][4 + k / 4];
  }
}

/// The operands lose their last 13 bits, and the sum is rounded towards zero.
inline void mma_16x8x8(float (&d)[4], const float (&a)[4], const float (&b)[2]) {
  const auto cut = [](float value) -> double {
    return __uint_as_float(__float_as_uint(value) & 0xffffe000U);
  };
  double sums[4] = {d[0], d[1], d[2], d[3]};
  mma_16x8x8(sums, {cut(a[0]), cut(a[1]), cut(a[2]), cut(a[3])}, {cut(b[0]), cut(b[1])});
  for (int e = 0; e < 4; ++e) {
    d[e] = static_cast<float>(sums[e]);
    if (std::abs(d[e]) > std::abs(sums[e])) d[e] = std::nextafter(d[e], 0.0F);
  }
}

}  // namespace hetra::backend::cuda
