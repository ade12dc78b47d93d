// Vectors of the width this file is compiled for, and the register tile that the fused kernels share.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "shared/rows.hpp"

#ifndef HETRA_VECTOR_BYTES
#if defined(__AVX512F__)
#define HETRA_VECTOR_BYTES 64
#elif defined(__AVX__)
#define HETRA_VECTOR_BYTES 32
#else
#define HETRA_VECTOR_BYTES 16
#endif
#endif

namespace hetra::backend::cpu {

template <class T>
struct Simd;

template <>
struct Simd<double> {
  using Vector = double __attribute__((vector_size(HETRA_VECTOR_BYTES)));
  using Bits = std::uint64_t __attribute__((vector_size(HETRA_VECTOR_BYTES)));
};

template <>
struct Simd<float> {
  using Vector = float __attribute__((vector_size(HETRA_VECTOR_BYTES)));
  using Bits = std::uint32_t __attribute__((vector_size(HETRA_VECTOR_BYTES)));
};

template <class T>
using Vector = typename Simd<T>::Vector;

template <class T>
constexpr Index kLanes = HETRA_VECTOR_BYTES / sizeof(T);

template <class T>
Vector<T> load(const T* source) {
  Vector<T> value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
void store(T* target, Vector<T> value) {
  std::memcpy(target, &value, sizeof value);
}

template <class T>
double sum_lanes(Vector<T> value) {
  double total = 0;
  for (Index lane = 0; lane < kLanes<T>; ++lane) total += value[lane];
  return total;
}

constexpr Index kTileRows = 6;
constexpr Index kTileVectors = 2;

template <class T>
constexpr Index kTileColumns = kTileVectors* kLanes<T>;

/// AVX-512's 32 registers hold four vectors a row. That needs fewer loads for each multiply-add.
constexpr Index kWidestTile = HETRA_VECTOR_BYTES == 64 ? 4 : kTileVectors;

/// Six rows of two vectors by default: twelve accumulators hide the latency of two multiply-add units, and
/// leave room for the operands in sixteen registers.
template <class T, Index Height = kTileRows, Index Vectors = kTileVectors>
struct Tile {
  static constexpr Index kRows = Height;
  static constexpr Index kColumns = Vectors * kLanes<T>;
  std::array<std::array<Vector<T>, Vectors>, kRows> at{};

  /// Calls visit(row, first column, vector) on each vector.
  template <class Visit>
  [[gnu::always_inline]] void for_each(const Visit& visit) {
#pragma GCC unroll 8
    for (Index row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (Index v = 0; v < Vectors; ++v) visit(row, v * kLanes<T>, at[row][v]);
    }
  }

  /// tile[i][j] += sum over k < depth of left[i * row_step + k * depth_step] * right[k * right_step + j].
  /// Step k also fetches `coming` + k * `coming_step` into the second-level cache, unless that is null.
  [[gnu::always_inline]] void add_product(const T* left, Index row_step, Index depth_step, const T* right,
                                          Index right_step, Index depth, const T* coming = nullptr,
                                          Index coming_step = 0) {
    auto sums = at;

#pragma GCC unroll 4
    for (Index k = 0; k < depth; ++k, left += depth_step, right += right_step) {
      if (coming != nullptr) __builtin_prefetch(coming + k * coming_step, 0, 2);
      std::array<Vector<T>, Vectors> columns;
#pragma GCC unroll 8
      for (Index v = 0; v < Vectors; ++v) columns[v] = load(right + v * kLanes<T>);
#pragma GCC unroll 8
      for (Index row = 0; row < kRows; ++row) {
        const T factor = left[row * row_step];
#pragma GCC unroll 8
        for (Index v = 0; v < Vectors; ++v) sums[row][v] += factor * columns[v];
      }
    }
    at = sums;
  }

  [[gnu::always_inline]] void write_to(T* out, Index row_step) {
    for_each([=](Index i, Index j, Vector<T>& v) { store(out + i * row_step + j, v); });
  }

  [[gnu::always_inline]] void add_to(T* totals, Index row_step) {
    for_each([=](Index i, Index j, Vector<T>& v) {
      store(totals + i * row_step + j, load(totals + i * row_step + j) + v);
    });
  }
};

/// Calls work(tile) with a tile of zeros that is `vectors` wide, from 1 to `kWidestTile`.
template <class T, Index Height = kTileRows, Index Most = kWidestTile, class Work>
[[gnu::always_inline]] inline void with_tile(Index vectors, const Work& work) {
  if constexpr (Most > 1) {
    if (vectors < Most) return with_tile<T, Height, Most - 1>(vectors, work);
  }
  work(Tile<T, Height, Most>{});
}

}  // namespace hetra::backend::cpu
