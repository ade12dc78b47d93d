// Points laid out so that a register tile gives -gamma |x - y|^2 = 2 gamma x.y - gamma |x|^2 - gamma |y|^2.
// The smaller set is packed once into panels; the larger streams past it in blocks that stay in cache.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <vector>

#include "cpu/simd.hpp"
#include "shared/gaussian.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cpu {

/// Points in panels one tile wide, coordinate by coordinate. No panel spans two sets, and an unused slot is
/// infinitely far from everything.
template <class T>
class Panels {
 public:
  static constexpr Index kWidth = kTileColumns<T>;

  Panels(Rows<const T> points, std::span<const Index> offsets, double gamma)
      : pieces_(offsets, kWidth),
        gamma_(gamma),
        origin_(points.width),
        values_(pieces_.size() * points.width * kWidth),
        bias_(pieces_.size() * kWidth, -std::numeric_limits<T>::infinity()) {
    for (Index k = 0; k < points.width; ++k) origin_[k] = expansion_origin(points, k);
    for (Index panel = 0; panel < size(); ++panel) {
      for (Index slot = 0; slot < piece(panel).count; ++slot) {
        double norm = 0;
        for (Index k = 0; k < points.width; ++k) {
          const double centred = points[piece(panel).begin + slot][k] - origin_[k];
          values_[(panel * points.width + k) * kWidth + slot] = static_cast<T>(2 * gamma * centred);
          norm += centred * centred;
        }
        bias_[panel * kWidth + slot] = static_cast<T>(-gamma * norm);
      }
    }
  }

  Panels(Rows<const T> points, double gamma) : Panels(points, std::array<Index, 2>{0, points.count}, gamma) {}

  [[nodiscard]] Index size() const { return pieces_.size(); }
  [[nodiscard]] const Piece& piece(Index panel) const { return pieces_.items[panel]; }
  [[nodiscard]] Index first_panel(Index set) const { return pieces_.first[set]; }
  [[nodiscard]] double gamma() const { return gamma_; }
  [[nodiscard]] const T* origin() const { return origin_.data(); }
  [[nodiscard]] Index width() const { return std::ssize(origin_); }
  [[nodiscard]] const T* values(Index panel) const { return values_.data() + panel * width() * kWidth; }
  [[nodiscard]] const T* bias(Index panel) const { return bias_.data() + panel * kWidth; }

 private:
  Pieces pieces_;
  double gamma_;
  std::vector<T> origin_;
  std::vector<T> values_;
  std::vector<T> bias_;
};

constexpr Index kBlockRows = 16 * kTileRows;

/// Up to kBlockRows streamed rows about the panels' origin, each followed by a one and padded to whole tiles.
template <class T>
class Block {
 public:
  explicit Block(const Panels<T>& panels)
      : panels_(panels), stride_(stride_for(panels.width())), values_(kBlockRows * stride_) {}

  static Index stride_for(Index width) { return round_up(width + 1, kTileRows); }

  void load_rows(Rows<const T> points, Index begin, Index count) {
    count_ = count;
    const T* origin = panels_.origin();
    for (Index i = 0; i < count; ++i) {
      const T* source = points[begin + i];
      T* row = values_.data() + i * stride_;
      T norm = 0;
#pragma omp simd reduction(+ : norm)
      for (Index k = 0; k < points.width; ++k) {
        row[k] = source[k] - origin[k];
        norm += row[k] * row[k];
      }
      row[points.width] = 1;
      bias_[i] = static_cast<T>(-panels_.gamma() * norm);
    }
  }

  /// Writes -gamma |x - y|^2 against one panel to `out`, a row of the panel's width for each row.
  void exponents(Index panel, T* out) const {
    constexpr Index kWidth = Panels<T>::kWidth;
    for (Index first = 0; first < count_; first += kTileRows) {
      Tile<T> tile;
      tile.for_each(
          [&](Index i, Index j, Vector<T>& v) { v = bias_[first + i] + load(panels_.bias(panel) + j); });
      tile.add_product(values_.data() + first * stride_, stride_, 1, panels_.values(panel), kWidth,
                       panels_.width());
      tile.for_each([&](Index i, Index j, Vector<T>& v) { store(out + (first + i) * kWidth + j, v); });
    }
  }

  /// The same, with the kernel's values.
  void kernel(Index panel, T* out) const {
    exponents(panel, out);
    const Index size = count_ * Panels<T>::kWidth;
#pragma GCC unroll 4
    for (Index at = 0; at < size; at += kLanes<T>) store(out + at, exp_of_negative<T>(load(out + at)));
  }

  [[nodiscard]] const T* values() const { return values_.data(); }
  [[nodiscard]] Index stride() const { return stride_; }

 private:
  const Panels<T>& panels_;
  Index stride_;
  Index count_ = 0;
  std::vector<T> values_;
  std::array<T, kBlockRows> bias_{};
};

/// Room for one block against one panel; it stays in the first-level cache.
template <class T>
struct alignas(64) Strip : std::array<T, kBlockRows * kTileColumns<T>> {
  T* row(Index i) { return this->data() + i * kTileColumns<T>; }
};

}  // namespace hetra::backend::cpu
