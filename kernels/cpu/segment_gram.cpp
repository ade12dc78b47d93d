#include <algorithm>
#include <vector>

#include "cpu/operations.hpp"
#include "cpu/prefetcher.hpp"
#include "cpu/simd.hpp"
#include "shared/segments.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

constexpr Index kColumns = kTileColumns<double>;

/// Forms one Gram matrix at a time, over tiles that start on the diagonal. They read the rows where they lie.
/// What a tile reads past a row's end goes to entries that are never used.
class GramBuilder {
 public:
  explicit GramBuilder(Rows<const double> table)
      : table_(table),
        width_(table.width),
        stride_(width_ + kOverhang),
        upper_(round_up(width_, kTileRows) * stride_) {}

  void build(Index begin, Index end, double* gram) {
    std::fill(upper_.begin(), upper_.end(), 0.0);
    Prefetcher target(gram, width_ * width_, 1 + (end - begin) / kBatch);
    for (Index first = begin; first < end; first += kBatch) {
      target.take_turn();
      add(first, std::min(kBatch, end - first));
    }
    for (Index i = 0; i < width_; ++i) {
      for (Index j = i; j < width_; ++j)
        gram[i * width_ + j] = gram[j * width_ + i] = upper_[i * stride_ + j];
    }
  }

 private:
  static constexpr Index kBatch = 64;
  static constexpr Index kOverhang = std::max(kColumns, kTileRows);

  void add(Index first, Index count) {
    const double* rows = table_[first];
    const Index after = (table_.count - first - count) * width_;
    std::vector<double> padded;
    if (after < kOverhang) {
      padded.resize(count * width_ + kOverhang);
      std::copy_n(rows, count * width_, padded.begin());
      rows = padded.data();
    }
    // Each band of tiles fetches its columns of the next batch.
    const double* next = table_[after >= count * width_ ? first + count : first];
    for (Index top = 0; top < width_; top += kTileRows) {
      const auto add_tile = [&](auto tile, Index left) {
        tile.add_product(rows + top, 1, width_, rows + left, width_, count, next + top, width_);
        tile.add_to(upper_.data() + top * stride_ + left, stride_);
      };
      Index left = top;
      for (; left + kLanes<double> < width_; left += kColumns) add_tile(Tile<double>{}, left);
      if (left < width_) add_tile(Tile<double, kTileRows, 1>{}, left);
    }
  }

  Rows<const double> table_;
  Index width_;
  Index stride_;
  std::vector<double> upper_;
};

/// Leaves out the segments of more than `longest` rows.
void write_grams(Threads threads, Rows<const double> rows, std::span<const Index> offsets, Index longest,
                 double* grams) {
  // A task takes the segments that start among its rows, so ragged ones share out evenly.
  const Index rows_each = ceil_div(Index{1} << 21, rows.width * (rows.width + 16));
  const auto starts = offsets.first(offsets.size() - 1);
  parallel_ranges(threads, rows.count + 1, rows_each, [&](Index begin, Index end) {
    Index s = std::ranges::lower_bound(starts, begin) - starts.begin();
    if (s == std::ssize(starts) || starts[s] >= end) return;
    GramBuilder builder(rows);
    for (; s < std::ssize(starts) && starts[s] < end; ++s) {
      const Index count = offsets[s + 1] - offsets[s];
      if (count <= longest) builder.build(offsets[s], offsets[s + 1], grams + s * rows.width * rows.width);
    }
  });
}

}  // namespace

void segment_gram(Threads threads, Rows<const double> rows, std::span<const Index> offsets, double* grams) {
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
