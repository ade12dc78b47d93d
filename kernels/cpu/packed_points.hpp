// Points laid out so that a register tile gives -gamma |x - y|^2 = 2 gamma x.y - gamma |x|^2 - gamma |y|^2.
// The smaller set is packed once into panels; the larger streams past it in blocks that stay in cache.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

#include "cpu/aligned.hpp"
#include "cpu/exponential.hpp"
#include "cpu/paired_product.hpp"
#include "cpu/prefetcher.hpp"
#include "shared/gaussian.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cpu {

/// Sums take the kernel as a power of two, and pair their terms where that is faster. Single values do
/// neither: ranks on different makes of processor must agree on them.
enum class Purpose { Values, Sums };

/// A loop of its own. One that also stored would be compiled twice, in case the arrays overlap, and the two
/// would round differently: results would then depend on addresses.
template <class Sum, class T>
Sum centred_squares(const T* point, const T* origin, Index begin, Index end) {
  Sum total = 0;
  for (Index k = begin; k < end; ++k) {
    const Sum centred = point[k] - origin[k];
    total += centred * centred;
  }
  return total;
}

/// Points in panels one tile wide, coordinate by coordinate. No panel spans two sets, and an unused slot is
/// infinitely far from everything.
template <class T>
class Panels {
 public:
  static constexpr Index kWidth = kWidestTile * kLanes<T>;

  Panels(Rows<const T> points, std::span<const Index> offsets, double gamma, Purpose purpose)
      : pieces_(offsets, kWidth),
        is_paired_(purpose == Purpose::Sums && has_spare_adders()),
        gamma_(purpose == Purpose::Sums ? gamma * std::numbers::log2e : gamma),
        origin_(points.width),
        values_(pieces_.size() * points.width * kWidth),
        bias_(pieces_.size() * kWidth, -std::numeric_limits<T>::infinity()) {
    constexpr int kFarthest = std::numeric_limits<T>::max_exponent / 2;
    if (is_paired_)
      row_factor_ = std::ldexp(T{1}, std::clamp(std::ilogb(4 * gamma_) / 2, -kFarthest, kFarthest));
    for (Index k = 0; k < points.width; ++k) origin_[k] = expansion_origin(points, k);
    for (Index panel = 0; panel < size(); ++panel) {
      for (Index slot = 0; slot < piece(panel).count; ++slot)
        pack(points[piece(panel).begin + slot], panel, slot);
    }
  }

  Panels(Rows<const T> points, double gamma, Purpose purpose)
      : Panels(points, std::array<Index, 2>{0, points.count}, gamma, purpose) {}

  [[nodiscard]] Index size() const { return pieces_.size(); }
  [[nodiscard]] const Piece& piece(Index panel) const { return pieces_.items[panel]; }
  [[nodiscard]] Index first_panel(Index set) const { return pieces_.first[set]; }
  [[nodiscard]] bool is_paired() const { return is_paired_; }
  [[nodiscard]] double gamma() const { return gamma_; }
  /// The streamed rows' share of the factor 2 gamma; a power of two.
  [[nodiscard]] T row_factor() const { return row_factor_; }
  [[nodiscard]] const T* origin() const { return origin_.data(); }
  [[nodiscard]] Index width() const { return std::ssize(origin_); }
  [[nodiscard]] const T* values(Index panel) const { return values_.data() + panel * width() * kWidth; }
  [[nodiscard]] const T* bias(Index panel) const { return bias_.data() + panel * kWidth; }

 private:
  void pack(const T* point, Index panel, Index slot) {
    T* packed = values_.data() + panel * width() * kWidth + slot;
    const double factor = 2 * gamma_ / row_factor_;
    for (Index k = 0; k < width(); ++k) packed[k * kWidth] = static_cast<T>(factor * (point[k] - origin_[k]));
    const auto norm = centred_squares<double>(point, origin(), 0, width());
    const double excess = is_paired_ ? paired_excess(packed, kWidth, width()) : 0;
    bias_[panel * kWidth + slot] = static_cast<T>(-gamma_ * norm - excess);
  }

  Pieces pieces_;
  bool is_paired_;
  double gamma_;
  T row_factor_ = 1;
  std::vector<T> origin_;
  Aligned<T> values_;
  std::vector<T> bias_;
};

constexpr Index kBlockRows = 64 / kWidestTile * kTileRows;

/// Room for one block against one panel; it stays in the first-level cache.
template <class T>
struct Strip {
  alignas(64) std::array<T, kBlockRows * Panels<T>::kWidth> values;
  /// The panel's points, out to whole vectors.
  Index width = 0;

  [[nodiscard]] const T* row(Index i) const { return values.data() + i * width; }
};

/// Up to kBlockRows streamed rows about the panels' origin and times their `row_factor`, each followed by a
/// one and padded to whole tiles.
template <class T>
class Block {
 public:
  explicit Block(const Panels<T>& panels)
      : panels_(panels), stride_(stride_for(panels.width())), values_(kBlockRows * stride_) {}

  static Index stride_for(Index width) { return round_up(width + 1, kTileRows); }

  void load_rows(Rows<const T> points, Index begin, Index count) {
    count_ = round_up(count, 2 * kTileRows);
    const T* origin = panels_.origin();
    const T factor = panels_.row_factor();
    const Index width = points.width;
    for (Index i = 0; i < count; ++i) {
      const T* source = points[begin + i];
      T* row = values_.data() + i * stride_;
      Vector<T> squares{};
      Index k = 0;
      for (; k + kLanes<T> <= width; k += kLanes<T>) {
        const Vector<T> centred = load(source + k) - load(origin + k);
        squares += centred * centred;
        store(row + k, centred * factor);
      }
      const T norm = static_cast<T>(sum_lanes<T>(squares)) + centred_squares<T>(source, origin, k, width);
      for (; k < width; ++k) row[k] = (source[k] - origin[k]) * factor;
      row[width] = 1;
      bias_[i] = static_cast<T>(-panels_.gamma() * norm);
      if (panels_.is_paired()) bias_[i] -= paired_excess(row, 1, width);
    }
  }

  /// Writes -gamma |x - y|^2 against one panel, out to whole tiles of either kind.
  void exponents(Index panel, Strip<T>& out) const {
    const Index vectors = ceil_div(panels_.piece(panel).count, kLanes<T>);
    out.width = vectors * kLanes<T>;
    const auto write = [&]<class Sums>(const Sums& /*zeros*/) {
      write_tiles<Sums>(panel, out.values.data());
    };
    if (panels_.is_paired()) {
      with_tile<T, kPairedRows>(vectors, write);
    } else {
      with_tile<T>(vectors, write);
    }
  }

  /// The kernel's values, against panels for sums.
  void kernel(Index panel, Strip<T>& out) const {
    exponents(panel, out);
    raise_two(out.values.data(), count_ * out.width);
  }

  [[nodiscard]] const T* values() const { return values_.data(); }
  [[nodiscard]] Index stride() const { return stride_; }

 private:
  template <class Sums>
  [[gnu::flatten, gnu::noinline]] void write_tiles(Index panel, T* out) const {
    // As members, these would be read again after every store.
    const T* column_bias = panels_.bias(panel);
    const T* right = panels_.values(panel);
    const T* left = values_.data();
    const Index width = panels_.width();
    const Index stride = stride_;
    Prefetcher next_panel(panels_.values((panel + 1) % panels_.size()), width * Panels<T>::kWidth,
                          count_ / Sums::kRows);
    for (const T *bias = bias_.data(), *end = bias + count_; bias < end; bias += Sums::kRows) {
      next_panel.take_turn();
      Sums tile;
      tile.for_each([&](Index i, Index j, Vector<T>& v) { v = bias[i] + load(column_bias + j); });
      if constexpr (Sums::kRows == kPairedRows) {
        add_paired_product(tile, left, stride, right, width);
      } else {
        tile.add_product(left, stride, 1, right, Panels<T>::kWidth, width);
      }
      tile.write_to(out, Sums::kColumns);
      left += Sums::kRows * stride;
      out += Sums::kRows * Sums::kColumns;
    }
  }

  const Panels<T>& panels_;
  Index stride_;
  Index count_ = 0;
  std::vector<T> values_;
  std::array<T, kBlockRows> bias_{};
};

}  // namespace hetra::backend::cpu
