// Small matrices spread over a warp's registers, and their product on the tensor cores.
//
// The instructions give a lane the depths t and t + 4 of both operands. A sum may take its terms in any
// order, so here they stand for 2 t and 2 t + 1. Operands and results then share one layout, and a result can
// enter the next product where it is.
#pragma once

#include "cuda/tensor_instructions.cuh"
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

/// The total over the four lanes that share a fragment's row.
template <class T>
__device__ __forceinline__ T sum_along_row(T value) {
  value += from_lane(value, lane_index() ^ 1);
  return value + from_lane(value, lane_index() ^ 2);
}

/// For Turing, which has neither kind of instruction.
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

template <class T>
__device__ __forceinline__ void add_in_one_instruction(Fragment<T>& sums, const Fragment<T>& left,
                                                       const Square<T>& right) {
  T d[4] = {sums.half[0].at[0], sums.half[0].at[1], sums.half[1].at[0], sums.half[1].at[1]};
  const T a[4] = {left.half[0].at[0], left.half[1].at[0], left.half[0].at[1], left.half[1].at[1]};
  mma_16x8x8(d, a, right.at);
  sums = {{{{d[0], d[1]}}, {{d[2], d[3]}}}};
}

/// sums += left right'. The whole warp calls this together.
__device__ __forceinline__ void multiply_add(Fragment<double>& sums, const Fragment<double>& left,
                                             const Square<double>& right) {
  if (architecture() >= 900) {
    add_in_one_instruction(sums, left, right);
  } else if (architecture() >= 800) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 4; ++e)
      mma_8x8x4(sums.half[e % 2].at[0], sums.half[e % 2].at[1], left.half[e % 2].at[e / 2], right.at[e / 2]);
  } else {
    sums = sum_by_shuffles(sums, left, right);
  }
}

/// Each entry as its nearest TF32 number, and what that leaves.
struct SplitSquare {
  Square<float> head, tail;

  __device__ __forceinline__ explicit SplitSquare(const Square<float>& whole) {
    HETRA_DEVICE_UNROLL
    for (int e = 0; e < 2; ++e) {
      head.at[e] = __uint_as_float((__float_as_uint(whole.at[e]) + 0x1000U) & 0xffffe000U);
      tail.at[e] = whole.at[e] - head.at[e];
    }
  }
};

/// Three TF32 products give single precision. The tensor cores round towards zero, which would bias a long
/// sum, so they start from zero each time.
__device__ __forceinline__ void multiply_add(Fragment<float>& sums, const Fragment<float>& left,
                                             const Square<float>& right) {
  if (architecture() < 800) {
    sums = sum_by_shuffles(sums, left, right);
    return;
  }
  const SplitSquare upper(left.half[0]);
  const SplitSquare lower(left.half[1]);
  const SplitSquare other(right);
  Fragment<float> product{};
  add_in_one_instruction(product, {{upper.tail, lower.tail}}, other.head);
  add_in_one_instruction(product, {{upper.head, lower.head}}, other.tail);
  add_in_one_instruction(product, {{upper.head, lower.head}}, other.head);
  HETRA_DEVICE_UNROLL
  for (int e = 0; e < 4; ++e) sums.half[e / 2].at[e % 2] += product.half[e / 2].at[e % 2];
}

}  // namespace hetra::backend::cuda
