// Small matrices with a different domain in each vector lane.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "cpu/aligned.hpp"
#include "cpu/eigen.hpp"
#include "cpu/simd.hpp"

namespace hetra::backend::cpu {

using Lanes = Vector<double>;
constexpr int kGroup = kLanes<double>;
using LaneSquare = std::array<Lanes, kGroup>;

/// Applies one of Eigen's functions on arrays, which it has in vector form.
template <class Function>
Lanes through_eigen(Lanes values, const Function& function) {
  Eigen::Array<double, kGroup, 1> array;
  store(array.data(), values);
  array = function(array);
  return load(array.data());
}

inline Lanes logarithm(Lanes values) {
  return through_eigen(values, [](const auto& array) { return array.log(); });
}

/// get(0), get(1) and so on, side by side.
template <class Get>
[[gnu::always_inline]] inline Lanes in_lanes(const Get& get) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) { return Lanes{get(int{Lane})...}; }
  (std::make_index_sequence<kGroup>());
}

/// `ScalarMath` for each lane.
struct VectorMath {
  using Number = Lanes;

  template <class Mask>
  static bool any(Mask holds) {
    return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) { return (holds[Lane] | ...) != 0; }
    (std::make_index_sequence<kGroup>());
  }
  static Lanes abs(Lanes x) {
    return std::bit_cast<Lanes>(std::bit_cast<Simd<double>::Bits>(x) & ~(std::uint64_t{1} << 63));
  }
  static Lanes sign(Lanes x) { return x < 0 ? Lanes{} - 1 : Lanes{} + 1; }
  static Lanes sqrt(Lanes x) {
    return in_lanes([&](int lane) { return std::sqrt(x[lane]); });
  }
  [[gnu::flatten]] static Lanes log(Lanes x) { return logarithm(x); }
  [[gnu::flatten]] static Lanes exp(Lanes x) {
    return through_eigen(x, [](const auto& array) { return array.exp(); });
  }
  /// Eigen has none in vector form. Near 0 this takes Taylor's series.
  static Lanes expm1(Lanes x) {
    Lanes series = Lanes{} + 1;
#pragma GCC unroll 16
    for (int power = 12; power > 1; --power) series = series * (x * (1.0 / power)) + 1;
    return abs(x) < 0.25 ? series * x : exp(x) - 1;
  }
};

/// Place i of the two vectors end to end is a[i] or b[i - kGroup].
template <std::size_t... Place>
[[gnu::always_inline]] inline Lanes shuffled(Lanes a, Lanes b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Place...);
#else
  return __builtin_shuffle(a, b, Simd<double>::Bits{Place...});
#endif
}

template <std::size_t Step, std::size_t... Lane>
[[gnu::always_inline]] inline void swap_corners(Lanes& a, Lanes& b, std::index_sequence<Lane...> /*lanes*/) {
  const Lanes low = shuffled<((Lane & Step) != 0 ? kGroup + (Lane ^ Step) : Lane)...>(a, b);
  b = shuffled<((Lane & Step) != 0 ? kGroup + Lane : Lane ^ Step)...>(a, b);
  a = low;
}

/// Swaps the off-diagonal corners of all squares of side 2, then 4, and so on.
template <std::size_t Step = 1>
[[gnu::always_inline]] inline void transpose(LaneSquare& square) {
  if constexpr (Step < kGroup) {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kGroup; ++row) {
      if ((row & Step) == 0)
        swap_corners<Step>(square[row], square[row | Step], std::make_index_sequence<kGroup>());
    }
    transpose<2 * Step>(square);
  }
}

/// The rows of the domains in one vector's lanes.
template <class T>
using Group = std::array<T*, kGroup>;

/// Up to `count` rows from place `first` of a list, or of all rows if that is null. The other lanes get
/// `spare`.
template <class T>
Group<T> group_of(Rows<T> rows, const Index* members, Index first, Index count, T* spare) {
  Group<T> group;
  for (Index lane = 0; lane < kGroup; ++lane)
    group[lane] = lane >= count ? spare : rows[members != nullptr ? members[first + lane] : first + lane];
  return group;
}

/// Entries `at` to `at + kGroup - 1` of the rows.
[[gnu::always_inline]] inline LaneSquare square_at(const Group<const double>& rows, int at) {
  LaneSquare square;
#pragma GCC unroll 8
  for (int lane = 0; lane < kGroup; ++lane) square[lane] = load(rows[lane] + at);
  transpose(square);
  return square;
}

/// Calls put(at, lanes) for the entries from `begin` up to `end`, and for some of them twice.
template <class Put>
[[gnu::always_inline]] inline void to_lanes(const Group<const double>& rows, int begin, int end,
                                            const Put& put) {
  if (end < kGroup) {
    for (int at = begin; at < end; ++at) {
      Lanes lanes;
      for (int lane = 0; lane < kGroup; ++lane) lanes[lane] = rows[lane][at];
      put(at, lanes);
    }
    return;
  }
  for (int next = begin; next < end; next += kGroup) {
    const int at = std::min(next, end - kGroup);
    const LaneSquare square = square_at(rows, at);
#pragma GCC unroll 8
    for (int k = 0; k < kGroup; ++k) {
      if (end - begin >= kGroup || at + k >= begin) put(at + k, square[k]);
    }
  }
}

/// Writes get(0) ... get(count - 1) to the rows.
template <class Get>
[[gnu::always_inline]] inline void from_lanes(const Group<double>& rows, int count, const Get& get) {
  if (count < kGroup) {
    for (int at = 0; at < count; ++at) {
      const Lanes lanes = get(at);
      for (int lane = 0; lane < kGroup; ++lane) rows[lane][at] = lanes[lane];
    }
    return;
  }
  for (int next = 0; next < count; next += kGroup) {
    const int at = std::min(next, count - kGroup);
    LaneSquare square;
#pragma GCC unroll 8
    for (int k = 0; k < kGroup; ++k) square[k] = get(at + k);
    transpose(square);
#pragma GCC unroll 8
    for (int lane = 0; lane < kGroup; ++lane) store(rows[lane] + at, square[lane]);
  }
}

/// The side of a block whose entries and operands fit the registers.
constexpr int kSide = HETRA_VECTOR_BYTES == 64 ? 4 : 3;

/// It starts as zeros, and has room for a block to start at any entry.
template <class T>
class Padded {
 public:
  // An odd stride spreads a column over the cache's sets.
  Padded(Index rows, Index columns)
      : stride_((columns + kSide - 1) | 1), cells_((rows + kSide - 1) * stride_) {}

  [[nodiscard]] Rows<T> view(Index first_column = 0) { return {cells_.data() + first_column, 0, stride_}; }
  [[nodiscard]] T* operator[](Index row) { return view()[row]; }

 private:
  Index stride_;
  Aligned<T> cells_;
};

/// A block of a product, in registers. A dot product alone would need two loads for each multiply-add.
struct LaneBlock {
  std::array<std::array<Lanes, kSide>, kSide> at{};

  template <class Visit>
  [[gnu::always_inline]] void for_each(const Visit& visit) {
#pragma GCC unroll 4
    for (int i = 0; i < kSide; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kSide; ++j) visit(i, j, at[i][j]);
    }
  }

  /// at[i][j] += the sum of left(i, k) right(j, k) from k = `begin` up to `end`; with `Subtracts`, minus it.
  template <bool Subtracts = false, class Left, class Right>
  [[gnu::always_inline]] void add(int begin, int end, const Left& left, const Right& right) {
    for (Index k = begin; k < end; ++k) {
      std::array<Lanes, kSide> lefts;
#pragma GCC unroll 4
      for (int i = 0; i < kSide; ++i) lefts[i] = left(i, k);
#pragma GCC unroll 4
      for (int j = 0; j < kSide; ++j) {
        const auto factor = right(j, k);
#pragma GCC unroll 4
        for (int i = 0; i < kSide; ++i)
          at[i][j] = Subtracts ? at[i][j] - lefts[i] * factor : at[i][j] + lefts[i] * factor;
      }
    }
  }

  [[gnu::always_inline]] void read(Rows<Lanes> matrix, int top, int left) {
    for_each([=](int i, int j, Lanes& entry) { entry = matrix[top + i][left + j]; });
  }
  [[gnu::always_inline]] void write(Rows<Lanes> matrix, int top, int left) {
    for_each([=](int i, int j, Lanes& entry) { matrix[top + i][left + j] = entry; });
  }
};

// Operands of `LaneBlock::add`.
template <class T>
auto rows_from(Rows<T> matrix, int top) {
  return [first = matrix[top], stride = matrix.width](int i, Index k) { return first[i * stride + k]; };
}

template <class T>
auto columns_from(Rows<T> matrix, int left) {
  return
      [first = matrix.data + left, stride = matrix.width](int j, Index k) { return first[k * stride + j]; };
}

}  // namespace hetra::backend::cpu
