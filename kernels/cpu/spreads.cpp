#include "cpu/spreads.hpp"

#include "cpu/parallel.hpp"
#include "cpu/product.hpp"
#include "cpu/simd.hpp"

namespace hetra::backend::cpu {
namespace {

using SpreadTile = Tile<double, 4>;
constexpr Index kColumns = kTileColumns<double>;

Index whole_tiles(Index rows) { return round_up(rows, SpreadTile::kRows); }

}  // namespace

Spreads::Spreads(int threads, Memory& memory, const Pieces& blocks, std::vector<Rows<const double>> slices,
                 Index rank)
    : blocks_(blocks), slices_(std::move(slices)), rank_(rank) {
  Index total = 0;
  for (Index k = 0; k < blocks.segments(); ++k) {
    Index count = 0;
    for (Index b = blocks.first[k]; b < blocks.first[k + 1]; ++b) count += blocks.items[b].count;
    const Index size = whole_tiles(count) * count;
    kept_.emplace_back(memory, size <= memory.room<double>() * 3 / 4 ? size : 0);
    total += count;
  }
  padded_w_.setZero(total, round_up(rank, kColumns));
  for (const auto& rows : slices_)
    transposed_.emplace_back(ConstDenseMap(rows.data, rows.count, rows.width).transpose());
  parallel_for(threads, blocks.size(), [&](Index b) {
    const Index k = blocks.items[b].segment;
    for (Index other = blocks.first[k]; kept_[k].size() > 0 && other < blocks.first[k + 1]; ++other)
      write_square(b, other, kept_square(b, other));
  });
}

void Spreads::set_concepts(const Dense& w) { padded_w_.leftCols(rank_) = w; }

void Spreads::write_square(Index block, Index other, double* out) const {
  const Dense& right = transposed_[other];
  const Index rows = slices_[block].count;
  multiply(slices_[block], {right.data(), right.rows(), right.cols()}, out);
  DenseMap square(out, whole_tiles(rows), right.cols());
  square.bottomRows(square.rows() - rows).setZero();
  square = square.cwiseAbs();
}

double* Spreads::kept_square(Index block, Index other) const {
  const Piece& own = blocks_.items[block];
  if (kept_[own.segment].size() == 0) return nullptr;
  const Index begin = blocks_.items[blocks_.first[own.segment]].begin;
  const Piece& last = blocks_.items[blocks_.first[own.segment + 1] - 1];
  return kept_[own.segment].data() + (own.begin - begin) * (last.begin + last.count - begin) +
         whole_tiles(own.count) * (blocks_.items[other].begin - begin);
}

Dense Spreads::of_block(Index block) const {
  const Piece& own = blocks_.items[block];
  const Index stride = padded_w_.cols();
  Dense spread = Dense::Zero(whole_tiles(own.count), stride);
  std::vector<double> fresh;
  for (Index other = blocks_.first[own.segment]; other < blocks_.first[own.segment + 1]; ++other) {
    const Piece& columns = blocks_.items[other];
    const double* square = kept_square(block, other);
    if (square == nullptr) {
      fresh.resize(spread.rows() * columns.count);
      write_square(block, other, fresh.data());
      square = fresh.data();
    }
    for (Index top = 0; top < own.count; top += SpreadTile::kRows) {
      for (Index left = 0; left < stride; left += kColumns) {
        SpreadTile tile;
        tile.add_product(square + top * columns.count, columns.count, 1,
                         padded_w_.data() + columns.begin * stride + left, stride, columns.count);
        tile.for_each([&](Index i, Index j, Vector<double>& v) {
          double* total = &spread(top + i, left + j);
          store(total, load(total) + v);
        });
      }
    }
  }
  return spread.topLeftCorner(own.count, rank_);
}

}  // namespace hetra::backend::cpu
