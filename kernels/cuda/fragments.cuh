// Small matrices spread over a warp's registers, and their product on the tensor cores.
//
// The instructions give a lane the depths t and t + 4 of both operands. A sum may take its terms in any
// order, so here they stand for 2 t and 2 t + 1. Operands and results then share one layout, and a result can
// enter the next product where it is.
#pragma once

#include "cuda/instructions.cuh"
#include "cuda/threads.cuh"

namespace hetra::backend::cuda {

__device__ __forceinline__ int fragment_row() { return lane_index() / 4; }
__device__ __forceinline__ int fragment_column() { return lane_index() % 4 * 2; }

/// 8 x 8. A lane has the entry at `fragment_row` and `fragment_column`, and the next in that row.
template <class T>
struct alignas(2 * sizeof(T)) Square {
  T at[2];
};

/// In one load, from an address that is aligned to both entries.
template <class T>
__device__ __forceinline__ Square<T> read_square(const T* first) {
  return *reinterpret_cast<const Square<T>*>(first);
}

template <class T>
__device__ __forceinline__ void write_square(T* first, const Square<T>& square) {
  *reinterpret_cast<Square<T>*>(first) = square;
}

/// 16 x 8: one square above another.
template <class T>
struct Fragment {
  Square<T> half[2];

  /// Calls visit(row, column, entry) on this lane's four entries.
  template <class Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4; ++e)
      visit(e / 2 * 8 + fragment_row(), fragment_column() + e % 2, half[e / 2].at[e % 2]);
  }
};

/// An operand's entry is one double, or a float's nearest TF32 number and what that leaves.
template <class T>
// NOLINTNEXTLINE(bugprone-sizeof-expression): it is 1 for double
constexpr int kParts = sizeof(double) / sizeof(T);

template <class T>
__device__ __forceinline__ T part_of(T whole, int part) {
  if constexpr (kParts<T> == 1) {
    return whole;
  } else {
    const float head = __uint_as_float((__float_as_uint(whole) + 0x1000U) & 0xffffe000U);
    return part == 0 ? head : whole - head;
  }
}

/// A fragment as a product's left operand. The instructions want its entries in neighbouring registers and in
/// another order than a result's, so one that is used many times is converted once.
template <class T>
struct Left {
  T part[kParts<T>][4];

  Left() = default;
  __device__ __forceinline__ explicit Left(const Fragment<T>& whole) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4 * kParts<T>; ++e)
      part[e / 4][e % 4] = part_of(whole.half[e % 2].at[e / 2 % 2], e / 4);
  }
};

/// From this lane's first entries in each half. They are read one by one, so that each lands in its register.
template <class T>
__device__ __forceinline__ Left<T> read_left(const T* upper, const T* lower) {
  return Left<T>({{{{upper[0], upper[1]}}, {{lower[0], lower[1]}}}});
}

/// A square as a product's right operand.
template <class T>
struct Right {
  Square<T> part[kParts<T>];
};

/// For Turing, which has neither kind of instruction.
template <class T>
__device__ __attribute__((noinline)) Fragment<T> sum_by_shuffles(Fragment<T> sums, Left<T> left,
                                                                 Right<T> right) {
  if constexpr (kParts<T> == 2) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4; ++e) left.part[0][e] += left.part[1][e];
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 2; ++e) right.part[0].at[e] += right.part[1].at[e];
  }
  HETRA_DEVICE_UNROLL
  for (int k = 0; k < 8; ++k) {
    const T upper = from_lane(left.part[0][k % 2 * 2], 4 * fragment_row() + k / 2);
    const T lower = from_lane(left.part[0][k % 2 * 2 + 1], 4 * fragment_row() + k / 2);
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 2; ++e) {
      const T factor = from_lane(right.part[0].at[k % 2], 4 * (fragment_column() + e) + k / 2);
      sums.half[0].at[e] += upper * factor;
      sums.half[1].at[e] += lower * factor;
    }
  }
  return sums;
}

template <class T>
__device__ __forceinline__ void add_in_one_instruction(Fragment<T>& sums, const T (&left)[4],
                                                       const Square<T>& right) {
  T d[4] = {sums.half[0].at[0], sums.half[0].at[1], sums.half[1].at[0], sums.half[1].at[1]};
  mma_16x8x8(d, left, right.at);
  sums = {{{{d[0], d[1]}}, {{d[2], d[3]}}}};
}

/// sums += left right'. The whole warp calls this together.
__device__ __forceinline__ void multiply_add(Fragment<double>& sums, const Left<double>& left,
                                             const Right<double>& right) {
  if (architecture() >= 900) {
    add_in_one_instruction(sums, left.part[0], right.part[0]);
  } else if (architecture() >= 800) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4; ++e)
      mma_8x8x4(sums.half[e % 2].at[0], sums.half[e % 2].at[1], left.part[0][e], right.part[0].at[e / 2]);
  } else {
    sums = sum_by_shuffles(sums, left, right);
  }
}

__device__ __forceinline__ void multiply_add(Fragment<double>& sums, const Fragment<double>& left,
                                             const Square<double>& right) {
  multiply_add(sums, Left<double>(left), Right<double>{{right}});
}

/// Three TF32 products give single precision. The tensor cores round towards zero, which would bias a long
/// sum, so they start from zero each time.
__device__ __forceinline__ void multiply_add(Fragment<float>& sums, const Left<float>& left,
                                             const Right<float>& right) {
  if (architecture() < 800) {
    sums = sum_by_shuffles(sums, left, right);
    return;
  }
  Fragment<float> product{};
  add_in_one_instruction(product, left.part[1], right.part[0]);
  add_in_one_instruction(product, left.part[0], right.part[1]);
  add_in_one_instruction(product, left.part[0], right.part[0]);
  HETRA_DEVICE_UNROLL
  for (int e = 0; e < 4; ++e) sums.half[e / 2].at[e % 2] += product.half[e / 2].at[e % 2];
}

}  // namespace hetra::backend::cuda
