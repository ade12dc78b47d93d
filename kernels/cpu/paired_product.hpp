// Winograd's inner product of 1968: x0 y0 + x1 y1 = (x0 + y1) (x1 + y0) - x0 x1 - y0 y1. The last two terms
// join the points' norms at no cost, so two additions replace a multiply-add. Where adders stand idle beside
// the multipliers, doing that for half of the terms keeps both busy. x and y must be of like size.
#pragma once

#include "cpu/simd.hpp"

namespace hetra::backend::cpu {

inline bool has_spare_adders() {
#if defined(HETRA_SPARE_ADDERS)
  return true;
#elif defined(__FMA__)
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

/// Four rows leave registers for the sums of the pairs.
constexpr Index kPairedRows = 4;

/// What a point's own terms add to each of its paired products. `step` is between its coordinates.
template <class T>
T paired_excess(const T* point, Index step, Index depth) {
  std::array<T, 4> totals{};
  for (Index k = 0; k + 4 <= depth; k += 4)
    totals[k / 4 % 4] += point[(k + 2) * step] * point[(k + 3) * step];
  return (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

/// Like `Tile::add_product` for contiguous rows and one panel, plus the excess of both points.
template <class T, Index Vectors>
[[gnu::always_inline]] inline void add_paired_product(Tile<T, kPairedRows, Vectors>& tile, const T* left,
                                                      Index row_step, const T* right, Index depth) {
  constexpr Index kStep = kWidestTile * kLanes<T>;
  for (Index fours = depth / 4; fours > 0; --fours, left += 4, right += 4 * kStep) {
    tile.add_product(left, row_step, 1, right, kStep, 2);
    std::array<Vector<T>, Vectors> third;
    std::array<Vector<T>, Vectors> fourth;
#pragma GCC unroll 8
    for (Index v = 0; v < Vectors; ++v) {
      third[v] = load(right + 2 * kStep + v * kLanes<T>);
      fourth[v] = load(right + 3 * kStep + v * kLanes<T>);
    }
    tile.for_each([&](Index i, Index j, Vector<T>& v) {
      v += (left[i * row_step + 2] + fourth[j / kLanes<T>]) * (left[i * row_step + 3] + third[j / kLanes<T>]);
    });
  }
  tile.add_product(left, row_step, 1, right, kStep, depth % 4);
}

}  // namespace hetra::backend::cpu
