// Each tensor instruction through hetra's wrapper, or with THROUGH_CUTE through CuTe's, on the same
// registers. The two builds must give the same machine code, or the layouts would not be those of hetra's
// operands.
#include <cute/arch/mma_sm80.hpp>
#include <cute/arch/mma_sm90.hpp>

#include "cuda/instructions.cuh"

template <class T>
struct Registers {
  T d[4], a[4], b[2];
};

extern "C" __global__ void double_8x8x4(Registers<double>* lanes) {
  Registers<double> own = lanes[threadIdx.x];
  auto& [d, a, b] = own;
#ifdef THROUGH_CUTE
  cute::SM80_8x8x4_F64F64F64F64_TN::fma(d[0], d[1], a[0], b[0], d[0], d[1]);
#else
  hetra::backend::cuda::mma_8x8x4(d[0], d[1], a[0], b[0]);
#endif
  lanes[threadIdx.x + 32] = own;
}

extern "C" __global__ void double_16x8x8(Registers<double>* lanes) {
  Registers<double> own = lanes[threadIdx.x];
  auto& [d, a, b] = own;
#ifdef THROUGH_CUTE
  cute::SM90::MMA_16x8x8_F64F64F64F64_TN::fma(d[0], d[1], d[2], d[3], a[0], a[1], a[2], a[3], b[0], b[1],
                                              d[0], d[1], d[2], d[3]);
#else
  hetra::backend::cuda::mma_16x8x8(d, a, b);
#endif
  lanes[threadIdx.x + 32] = own;
}

extern "C" __global__ void half_16x8x16(Registers<float>* lanes) {
  Registers<float> own = lanes[threadIdx.x];
  auto& [d, a, b] = own;
#ifdef THROUGH_CUTE
  const auto bits = [](float value) { return __float_as_uint(value); };
  cute::SM80_16x8x16_F32F16F16F32_TN::fma(d[0], d[1], d[2], d[3], bits(a[0]), bits(a[1]), bits(a[2]),
                                          bits(a[3]), bits(b[0]), bits(b[1]), d[0], d[1], d[2], d[3]);
#else
  hetra::backend::cuda::mma_16x8x8(d, a, b);
#endif
  lanes[threadIdx.x + 32] = own;
}
