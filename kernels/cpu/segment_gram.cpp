#include <algorithm>
#include <vector>

#include "cpu/operations.hpp"
#include "cpu/parallel.hpp"
#include "cpu/simd.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cpu {
namespace {

constexpr Index kColumns = kTileColumns<double>;

/// Forms one Gram matrix at a time from padded copies of 64 rows, over the tiles of the lower triangle.
class GramBuilder {
 public:
  explicit GramBuilder(Index width)
      : width_(width),
        stride_(round_up(round_up(width, kTileRows), kColumns)),
        rows_(kBatch * stride_),
        lower_(stride_ * stride_) {}

  void build(const double* rows, Index count, double* gram) {
    std::fill(lower_.begin(), lower_.end(), 0.0);
    for (Index first = 0; first < count; first += kBatch)
      add(rows + first * width_, std::min(kBatch, count - first));
    for (Index i = 0; i < width_; ++i) {
      for (Index j = 0; j <= i; ++j) gram[i * width_ + j] = gram[j * width_ + i] = lower_[i * stride_ + j];
    }
  }

 private:
  static constexpr Index kBatch = 64;

  void add(const double* rows, Index count) {
    for (Index i = 0; i < count; ++i) std::copy_n(rows + i * width_, width_, rows_.data() + i * stride_);
    for (Index top = 0; top < width_; top += kTileRows) {
      for (Index left = 0; left < std::min(top + kTileRows, width_); left += kColumns) {
        Tile<double> tile;
        tile.add_product(rows_.data() + top, 1, stride_, rows_.data() + left, stride_, count);
        tile.for_each([&](Index i, Index j, Vector<double>& v) {
          double* total = lower_.data() + (top + i) * stride_ + left + j;
          store(total, load(total) + v);
        });
      }
    }
  }

  Index width_;
  Index stride_;
  std::vector<double> rows_;
  std::vector<double> lower_;
};

/// Leaves out the segments of more than `longest` rows.
void write_grams(int threads, Rows<const double> rows, std::span<const Index> offsets, Index longest,
                 double* grams) {
  // A task takes the segments that start among its rows, so ragged ones share out evenly.
  const Index rows_each = ceil_div(Index{1} << 21, rows.width * (rows.width + 16));
  const auto starts = offsets.first(offsets.size() - 1);
  parallel_ranges(threads, rows.count + 1, rows_each, [&](Index begin, Index end) {
    Index s = std::ranges::lower_bound(starts, begin) - starts.begin();
    if (s == std::ssize(starts) || starts[s] >= end) return;
    GramBuilder builder(rows.width);
    for (; s < std::ssize(starts) && starts[s] < end; ++s) {
      const Index count = offsets[s + 1] - offsets[s];
      if (count <= longest) builder.build(rows[offsets[s]], count, grams + s * rows.width * rows.width);
    }
  });
}

}  // namespace

void segment_gram(int threads, Rows<const double> rows, std::span<const Index> offsets, double* grams) {
  const Index longest = std::max<Index>(8192, 16 * rows.width);
  const Index size = rows.width * rows.width;
  write_grams(threads, rows, offsets, longest, grams);
  for (Index s = 0; s + 1 < std::ssize(offsets); ++s) {
    if (offsets[s + 1] - offsets[s] <= longest) continue;
    const Pieces pieces(offsets.subspan(s, 2), longest);
    std::vector<double> partials(pieces.size() * size);
    write_grams(threads, rows, pieces.offsets(), longest, partials.data());
    pieces.add_up(partials.data(), size, grams + s * size);
  }
}

}  // namespace hetra::backend::cpu
