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

  __device__ __forceinline__ void operator+=(const Fragment& other) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4; ++e) half[e / 2].at[e % 2] += other.half[e / 2].at[e % 2];
  }

  /// Calls visit(row, column, entry) on this lane's four entries.
  template <class Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4; ++e)
      visit(e / 2 * 8 + fragment_row(), fragment_column() + e % 2, half[e / 2].at[e % 2]);
  }
};

/// A double is multiplied whole. A float is cut into a head and a tail of half precision, which hold 22 of
/// its bits between them if its size is from 1/4 to `kLargestHalf`; below that the error stays at 3e-8.
template <class T>
// NOLINTNEXTLINE(bugprone-sizeof-expression): it is 1 for double
constexpr int kParts = sizeof(double) / sizeof(T);
constexpr float kLargestHalf = 65504;

__device__ __forceinline__ float head_of(float whole) {
  return __uint_as_float((__float_as_uint(whole) + 0x1000U) & 0xffffe000U);
}

/// An entry of a right operand. Turing has neither kind of instruction, and takes floats whole too.
template <class T>
__device__ __forceinline__ T as_right(T whole) {
  if constexpr (kParts<T> == 2) {
    if (architecture() >= 800) return two_halves(head_of(whole), whole - head_of(whole));
  }
  return whole;
}

/// An entry of one part of a left operand: the head or the tail, twice, to meet both of a right entry's.
template <class T>
__device__ __forceinline__ T as_left(T whole, int part) {
  if constexpr (kParts<T> == 2) {
    const float own = part == 0 ? head_of(whole) : whole - head_of(whole);
    return architecture() >= 800 ? two_halves(own, own) : own;
  }
  return whole;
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
      part[e / 4][e % 4] = as_left(whole.half[e % 2].at[e / 2 % 2], e / 4);
  }
};

/// From this lane's first entries in each half. They are read one by one, so that each lands in its register.
template <class T>
__device__ __forceinline__ Left<T> read_left(const T* upper, const T* lower) {
  return Left<T>({{{{upper[0], upper[1]}}, {{lower[0], lower[1]}}}});
}

/// For Turing.
template <class T>
__device__ __attribute__((noinline)) Fragment<T> sum_by_shuffles(Fragment<T> sums, Fragment<T> left,
                                                                 Square<T> right) {
  HETRA_DEVICE_UNROLL
  for (int k = 0; k < 8; ++k) {
    const T upper = from_lane(left.half[0].at[k % 2], 4 * fragment_row() + k / 2);
    const T lower = from_lane(left.half[1].at[k % 2], 4 * fragment_row() + k / 2);
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 2; ++e) {
      const T factor = from_lane(right.at[k % 2], 4 * (fragment_column() + e) + k / 2);
      sums.half[0].at[e] += upper * factor;
      sums.half[1].at[e] += lower * factor;
    }
  }
  return sums;
}

/// sums += (a part of a left operand) right'. The whole warp calls this together.
template <class T>
__device__ __forceinline__ void add_part(Fragment<T>& sums, const T (&left)[4], const Square<T>& right) {
  if (architecture() < 800) {
    sums = sum_by_shuffles<T>(sums, {{{{left[0], left[2]}}, {{left[1], left[3]}}}}, right);
    return;
  }
  if constexpr (kParts<T> == 1) {
    if (architecture() < 900) {
      HETRA_DEVICE_UNROLL
      for (int e = 0; e < 4; ++e)
        mma_8x8x4(sums.half[e % 2].at[0], sums.half[e % 2].at[1], left[e], right.at[e / 2]);
      return;
    }
  }
  T d[4] = {sums.half[0].at[0], sums.half[0].at[1], sums.half[1].at[0], sums.half[1].at[1]};
  mma_16x8x8(d, left, right.at);
  sums = {{{{d[0], d[1]}}, {{d[2], d[3]}}}};
}

/// sums += left right', where `right` has been through `as_right`. The whole warp calls this together.
__device__ __forceinline__ void multiply_add(Fragment<double>& sums, const Left<double>& left,
                                             const Square<double>& right) {
  add_part(sums, left.part[0], right);
}

__device__ __forceinline__ void multiply_add(Fragment<double>& sums, const Fragment<double>& left,
                                             const Square<double>& right) {
  multiply_add(sums, Left<double>(left), right);
}

/// The tensor cores round floats towards zero, which would bias a long sum, so they start from zero each
/// time.
__device__ __forceinline__ void multiply_add(Fragment<float>& sums, const Left<float>& left,
                                             const Square<float>& right) {
  Fragment<float> product{};
  add_part(product, left.part[1], right);
  add_part(product, left.part[0], right);
  sums += product;
}

}  // namespace hetra::backend::cuda
