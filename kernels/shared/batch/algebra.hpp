// The numbers and the memory of a team that fits responses.
//
// A `Team::Number` has a lane for each of the team's responses: one on a GPU, and a vector's on the CPU.
// Every step is taken in all lanes, and a `Mask` decides where it counts. So no response's result depends on
// its neighbours. The members share out the levels, and meet only in `Team::total`. Each has memory of its
// own, and all repeat the dense algebra, which costs a warp no more than it would cost one thread.
#pragma once

#include "shared/team.hpp"

namespace hetra::backend {

/// A team of one member and one lane.
struct OneResponse : ScalarMath {
  static constexpr int kLanes = 1;
  static constexpr int kMembers = 1;

  HETRA_HOST_DEVICE static double lane(double value, int /*lane*/) { return value; }
  template <class Get>
  HETRA_HOST_DEVICE static double gather(const Get& get) {
    return get(0);
  }
  HETRA_HOST_DEVICE static int member() { return 0; }
  /// Over the members, who all get the same bits.
  HETRA_HOST_DEVICE static double total(double value) { return value; }
};

template <class Team>
using NumberOf = typename Team::Number;
template <class Team>
using MaskOf = decltype(NumberOf<Team>{} < NumberOf<Team>{});

/// A member's memory. Those of a team are interleaved, so that a warp reads whole lines.
template <class Team>
struct MemberCells {
  NumberOf<Team>* data = nullptr;

  HETRA_HOST_DEVICE NumberOf<Team>& operator[](Index k) const { return data[k * Team::kMembers]; }
  HETRA_HOST_DEVICE MemberCells operator+(Index k) const { return {data + k * Team::kMembers}; }

  HETRA_HOST_DEVICE void clear(Index count) const {
    for (Index k = 0; k < count; ++k) (*this)[k] = NumberOf<Team>{};
  }
  HETRA_HOST_DEVICE void take(MemberCells from, Index count) const {
    for (Index k = 0; k < count; ++k) (*this)[k] = from[k];
  }
  HETRA_HOST_DEVICE void take_where(MaskOf<Team> mask, MemberCells from, Index count) const {
    for (Index k = 0; k < count; ++k) (*this)[k] = mask ? from[k] : (*this)[k];
  }
  /// Over the members.
  HETRA_HOST_DEVICE void add_up(Index count) const {
    for (Index k = 0; Team::kMembers > 1 && k < count; ++k) (*this)[k] = Team::total((*this)[k]);
  }
  [[nodiscard]] HETRA_HOST_DEVICE NumberOf<Team> dot(MemberCells other, Index count) const {
    NumberOf<Team> sum{};
    for (Index k = 0; k < count; ++k) sum += (*this)[k] * other[k];
    return sum;
  }
};

/// The most that any member has.
struct MemberShare {
  Index levels = 0, columns = 0, rows = 0;
};

/// Deals out a member's memory. Without any, it only counts.
template <class Team>
struct MemberMemory {
  MemberShare share;
  MemberCells<Team> start = {};
  Index used = 0;

  HETRA_HOST_DEVICE MemberCells<Team> take(Index count) {
    used += count;
    return start.data != nullptr ? start + (used - count) : start;
  }
};

template <class Number>
HETRA_HOST_DEVICE Number larger(Number a, Number b) {
  return a > b ? a : b;
}
template <class Number>
HETRA_HOST_DEVICE Number lesser(Number a, Number b) {
  return a < b ? a : b;
}
/// NaN becomes the lower bound.
template <class Number>
HETRA_HOST_DEVICE Number bounded(Number x, double low, double high) {
  return lesser(larger(x, Number{} + low), Number{} + high);
}
template <class Number>
HETRA_HOST_DEVICE auto is_finite(Number x) {
  return x * 0 == 0;
}

/// Gauss and Jordan's inversion of a positive definite matrix in place, over some of its pivots. After the
/// first k, the leading square of that order holds its own inverse. It calls note(k, pivot).
template <class Cells, class Note>
HETRA_HOST_DEVICE void sweep(Cells a, int order, int stride, int from, int to, const Note& note) {
  for (int k = from; k < to; ++k) {
    const Cells own = a + k * stride;
    note(k, own[k]);
    const auto inverse = 1 / own[k];
    for (int j = 0; j < order; ++j) own[j] *= inverse;
    own[k] = inverse;
    for (int i = 0; i < order; ++i) {
      if (i == k) continue;
      const Cells row = a + i * stride;
      const auto factor = row[k];
      for (int j = 0; j < order; ++j) row[j] -= factor * own[j];
      row[k] = -factor * inverse;
    }
  }
}

/// A sum of logarithms, which takes one for every few terms. Each term lies between 1e-25 and 1e25.
template <class Team>
class LogProduct {
 public:
  HETRA_HOST_DEVICE void times(NumberOf<Team> factor) {
    product_ *= factor;
    if (++count_ % 12 != 0) return;
    sum_ = value();
    product_ = NumberOf<Team>{} + 1;
  }
  [[nodiscard]] HETRA_HOST_DEVICE NumberOf<Team> value() const { return sum_ + Team::log(product_); }

 private:
  NumberOf<Team> sum_{}, product_ = NumberOf<Team>{} + 1;
  int count_ = 0;
};

/// A matrix in registers.
template <class Number, int Height, int Width = 1>
struct Small {
  static constexpr int kCells = Height * Width;
  Number cells[kCells] = {};

  HETRA_HOST_DEVICE Number& operator()(int i, int j = 0) { return cells[i * Width + j]; }
  HETRA_HOST_DEVICE const Number& operator()(int i, int j = 0) const { return cells[i * Width + j]; }

  template <class Cells>
  HETRA_HOST_DEVICE static Small at(Cells from) {
    Small found;
    for (int k = 0; k < kCells; ++k) found.cells[k] = from[k];
    return found;
  }
  template <class Cells>
  HETRA_HOST_DEVICE void store(Cells to) const {
    for (int k = 0; k < kCells; ++k) to[k] = cells[k];
  }
  HETRA_HOST_DEVICE static Small identity() {
    Small found;
    for (int k = 0; k < Height; ++k) found(k, k) += 1;
    return found;
  }
  /// The other's entries may be plain numbers.
  template <class Other>
  HETRA_HOST_DEVICE void add(Number scale, const Small<Other, Height, Width>& other) {
    for (int k = 0; k < kCells; ++k) cells[k] += scale * other.cells[k];
  }
  template <class Other>
  [[nodiscard]] HETRA_HOST_DEVICE Number dot(const Small<Other, Height, Width>& other) const {
    Number sum = cells[0] * other.cells[0];
    for (int k = 1; k < kCells; ++k) sum += cells[k] * other.cells[k];
    return sum;
  }
  [[nodiscard]] HETRA_HOST_DEVICE Small<Number, Width, Height> transposed() const {
    Small<Number, Width, Height> found;
    for (int i = 0; i < Height; ++i) {
      for (int j = 0; j < Width; ++j) found(j, i) = (*this)(i, j);
    }
    return found;
  }
  template <class Other, int Columns>
  HETRA_HOST_DEVICE Small<Number, Height, Columns> operator*(
      const Small<Other, Width, Columns>& right) const {
    Small<Number, Height, Columns> found;
    for (int i = 0; i < Height; ++i) {
      for (int j = 0; j < Columns; ++j) {
        found(i, j) = (*this)(i, 0) * right(0, j);
        for (int k = 1; k < Width; ++k) found(i, j) += (*this)(i, k) * right(k, j);
      }
    }
    return found;
  }
  HETRA_HOST_DEVICE Small operator*(Number scale) const {
    Small found;
    for (int k = 0; k < kCells; ++k) found.cells[k] = cells[k] * scale;
    return found;
  }
  HETRA_HOST_DEVICE Small operator+(Small other) const {
    for (int k = 0; k < kCells; ++k) other.cells[k] += cells[k];
    return other;
  }
  HETRA_HOST_DEVICE Small operator-(Small other) const {
    for (int k = 0; k < kCells; ++k) other.cells[k] = cells[k] - other.cells[k];
    return other;
  }
};

}  // namespace hetra::backend
