// Cholesky's method and the inverse, a block of pivots at a time. With A_kk = L L' and U = L^-1 A_k., both
// take U'U from the other blocks. The factor does that below the pivots only. The inverse is Goodnight's
// sweep: it does so everywhere, and puts A_kk^-1 A_k. and -A_kk^-1 in the pivots' rows, which ends in -A^-1.
// So nearly all work is one product of a packed panel with itself, which the multiply-add units bound.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "cpu/aligned.hpp"
#include "cpu/operations.hpp"
#include "cpu/simd.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

using Sums = Tile<double, 4, kWidestTile>;
constexpr Index kStrip = Sums::kColumns;
// A strip of the panel then takes at most 24 KiB, and stays in the first-level cache.
constexpr Index kPivots = 96;

class Elimination {
 public:
  Elimination(Threads threads, Rows<double> matrix, Leave result)
      : threads_(threads),
        a_(matrix),
        order_(matrix.count),
        inverts_(result == Leave::Inverse),
        most_(round_up(std::min(kPivots, order_), Sums::kRows)),
        root_(most_ * most_),
        panel_(order_ > kPivots ? kPivots * round_up(order_, kStrip) : 0) {}

  /// Returns whether the matrix is definite.
  bool run(double* diagonal) {
    for (first_ = 0; first_ < order_; first_ += kPivots) {
      count_ = std::min(kPivots, order_ - first_);
      if (!factor_pivots(diagonal)) return false;
      const Index begin = inverts_ ? 0 : first_ + kPivots;
      const Index bands = ceil_div(std::max<Index>(0, order_ - begin), kPivots);
      const auto for_other_bands = [&](const auto& work) {
        // The longest come first, so that the threads end together.
        parallel_for(threads_, bands, [&](Index band) {
          const Index top = begin + (bands - 1 - band) * kPivots;
          if (top != first_) work(top, std::min(order_, top + kPivots));
        });
      };
      for_other_bands([&](Index top, Index end) {
        for (Index left = top; left < end; left += kStrip) solve_strip(left);
      });
      for_other_bands([&](Index top, Index end) { update_band(top, end, begin); });
      if (inverts_) invert_pivots();
    }
    for (Index i = 0; i < order_ && inverts_; ++i) {
      for (Index j = 0; j <= i; ++j) a_[i][j] = -a_[i][j];
    }
    return true;
  }

 private:
  [[nodiscard]] double* strip(Index left) { return panel_.data() + left * kPivots; }
  [[nodiscard]] double* pivot_row(Index i) const { return a_[first_ + i] + first_; }
  /// Of pivot k and another row or column, wherever the lower triangle holds it.
  [[nodiscard]] double& entry(Index k, Index other) const {
    return other < first_ ? a_[first_ + k][other] : a_[other][first_ + k];
  }

  /// Leaves L in the matrix, and its inverse in `root_`.
  bool factor_pivots(double* diagonal) {
    std::ranges::fill(root_, 0.0);
    for (Index i = 0; i < count_; ++i) {
      double* l = pivot_row(i);
      double* inverse = root_.data() + i * most_;
      inverse[i] = 1;
      for (Index j = 0; j <= i; ++j) {
        const double* above = pivot_row(j);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (Index k = 0; k < j; ++k) sum += l[k] * above[k];
        if (j == i && !(l[i] > sum)) return false;
        l[j] = j < i ? (l[j] - sum) / above[j] : std::sqrt(l[i] - sum);
      }
      for (Index j = 0; j < i; ++j) {
        for (Index k = 0; k <= j; ++k) inverse[k] -= l[j] * root_[j * most_ + k];
      }
      for (Index k = 0; k <= i; ++k) inverse[k] /= l[i];
      diagonal[first_ + i] = l[i];
    }
    return true;
  }

  /// Packs a strip of U, and gives the pivots' entries there their final values.
  void solve_strip(Index left) {
    const Index width = std::min(kStrip, order_ - left);
    std::array<double, kPivots * kStrip> entries{};
    for (Index j = 0; j < width; ++j) {
      for (Index k = 0; k < count_; ++k) entries[k * kStrip + j] = entry(k, left + j);
    }
    for (Index top = 0; top < count_; top += Sums::kRows) {
      Sums tile;
      tile.add_product(&root_[top * most_], most_, 1, entries.data(), kStrip, top + Sums::kRows);
      tile.write_to(strip(left) + top * kStrip, kStrip);
    }
    for (Index top = 0; top < count_ && inverts_; top += Sums::kRows) {
      Sums tile;
      tile.add_product(&root_[top * most_ + top], 1, most_, strip(left) + top * kStrip, kStrip, count_ - top);
      tile.write_to(entries.data() + top * kStrip, kStrip);
    }
    const double* result = inverts_ ? entries.data() : strip(left);
    for (Index j = 0; j < width; ++j) {
      for (Index k = 0; k < count_; ++k) entry(k, left + j) = result[k * kStrip + j];
    }
  }

  [[gnu::flatten, gnu::noinline]] void update_band(Index top, Index end, Index begin) {
    for (Index left = begin; left < end; left += kStrip) {
      if (left >= first_ && left < first_ + kPivots) continue;
      for (Index row = std::max(top, left); row < end; row += Sums::kRows) {
        Sums tile;
        tile.add_product(strip(row - row % kStrip) + row % kStrip, 1, kStrip, strip(left), kStrip, count_);
        if (row + Sums::kRows <= order_ && left + kStrip <= order_) {
          tile.for_each([&](Index i, Index j, Vector<double>& sums) {
            store(a_[row + i] + left + j, load(a_[row + i] + left + j) - sums);
          });
          continue;
        }
        std::array<double, Sums::kRows * kStrip> edge;
        tile.write_to(edge.data(), kStrip);
        for (Index i = 0; i < std::min(Sums::kRows, order_ - row); ++i) {
          for (Index j = 0; j < std::min(kStrip, order_ - left); ++j)
            a_[row + i][left + j] -= edge[i * kStrip + j];
        }
      }
    }
  }

  void invert_pivots() {
    for (Index i = 0; i < count_; ++i) {
      double* out = pivot_row(i);
      std::fill_n(out, i + 1, 0.0);
      for (Index k = i; k < count_; ++k) {
        const double* inverse = root_.data() + k * most_;
        for (Index j = 0; j <= i; ++j) out[j] -= inverse[i] * inverse[j];
      }
    }
  }

  Threads threads_;
  Rows<double> a_;
  Index order_;
  bool inverts_;
  Index most_;  ///< pivots in a block, padded to whole tiles
  std::vector<double> root_;
  Aligned<double> panel_;  ///< U, strip after strip
  Index first_ = 0, count_ = 0;
};

}  // namespace

void cholesky(Threads threads, Rows<double> matrix, Leave result, double* diagonal) {
  if (!Elimination(threads, matrix, result).run(diagonal)) diagonal[matrix.count - 1] = NAN;
}

}  // namespace hetra::backend::cpu
