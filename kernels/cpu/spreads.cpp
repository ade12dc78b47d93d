#include "cpu/spreads.hpp"

#include "cpu/product.hpp"
#include "cpu/simd.hpp"

namespace hetra::backend::cpu {
namespace {

static_assert(kBlockSlices % kTileRows == 0);

/// spread += left w, where left[i][k] is at i * row_step + k * depth_step.
void add_product(const double* left, Index row_step, Index depth_step, const Dense& w, Dense& spread) {
  for (Index top = 0; top < spread.rows(); top += kTileRows) {
    // When a square is read along its rows, they are still in memory, so each band fetches the next.
    const double* next = left + std::min(top + kTileRows, spread.rows() - kTileRows) * w.rows();
    for (Index column = 0; column < w.cols(); column += kTileColumns<double>) {
      Tile<double> tile;
      tile.add_product(left + top * row_step, row_step, depth_step, w.data() + column, w.cols(), w.rows(),
                       next, kTileRows);
      tile.add_to(&spread(top, column), w.cols());
    }
  }
}

}  // namespace

template <class Visit>
void Spreads::for_each_square(const Team& team, const Visit& visit) const {
  Index rounds = 0;
  for (Index k = team.begin; k < team.end; ++k)
    rounds = std::max(rounds, blocks_.first[k + 1] - blocks_.first[k]);
  // Round r pairs those blocks of a component whose numbers add up to r, modulo their count.
  for (Index round = 0; round < rounds; ++round) {
    team.for_each_block(blocks_, [&](Index block) {
      const Index k = blocks_.items[block].segment;
      const Index first = blocks_.first[k];
      const Index count = blocks_.first[k + 1] - first;
      const Index other = first + (round + count - (block - first)) % count;
      if (round < count && other <= block) visit(block, other);
    });
  }
}

Spreads::Spreads(Threads threads, Memory& memory, const Pieces& blocks,
                 std::vector<Rows<const double>> slices, Index rank)
    : blocks_(blocks), slices_(std::move(slices)), rank_(rank) {
  for (const auto& rows : slices_) {
    const Index padded = round_up(rows.count, kTileRows);
    transposed_.emplace_back(Dense::Zero(rows.width, padded)).leftCols(rows.count) =
        ConstDenseMap(rows.data, rows.count, rows.width).transpose();
    concepts_.emplace_back(Dense::Zero(padded, round_up(rank, kTileColumns<double>)));
  }
  spreads_ = concepts_;
  for (Index k = 0; k < blocks.segments(); ++k) {
    const Index last = blocks.first[k + 1] - 1;
    const Index size = square_start(last, last) + concepts_[last].rows() * concepts_[last].rows();
    kept_.emplace_back(memory, size <= memory.room<double>() * 3 / 4 ? size : 0);
  }
  for_each_square({0, blocks.segments(), threads}, [&](Index block, Index other) {
    const auto& kept = kept_[blocks.items[block].segment];
    if (kept.size() > 0) write_square(block, other, kept.data() + square_start(block, other));
  });
}

void Spreads::update(const Team& team, const Dense& w) {
  team.for_each_block(blocks_, [&](Index b) {
    const Piece& block = blocks_.items[b];
    concepts_[b].topLeftCorner(block.count, rank_) = w.middleRows(block.begin, block.count);
    spreads_[b].setZero();
  });
  for_each_square(team, [this](Index block, Index other) { add_square(block, other); });
}

Dense Spreads::of_block(Index block) const {
  return spreads_[block].topLeftCorner(blocks_.items[block].count, rank_);
}

void Spreads::write_square(Index block, Index other, double* out) const {
  const Dense& right = transposed_[other];
  multiply(slices_[block], {right.data(), right.rows(), right.cols()}, out);
  DenseMap square(out, concepts_[block].rows(), right.cols());
  square.bottomRows(square.rows() - slices_[block].count).setZero();
  square = square.cwiseAbs();
}

Index Spreads::square_start(Index block, Index other) const {
  const Index first = blocks_.first[blocks_.items[block].segment];
  const Index above = (block - first) * (block - first + 1) / 2;
  return (above * kBlockSlices + (other - first) * concepts_[block].rows()) * kBlockSlices;
}

void Spreads::add_square(Index block, Index other) {
  const auto& kept = kept_[blocks_.items[block].segment];
  const Index width = concepts_[other].rows();
  Dense fresh(kept.size() > 0 ? 0 : concepts_[block].rows(), width);
  if (kept.size() == 0) write_square(block, other, fresh.data());
  const double* square = kept.size() > 0 ? kept.data() + square_start(block, other) : fresh.data();
  add_product(square, width, 1, concepts_[other], spreads_[block]);
  if (other != block) add_product(square, 1, width, concepts_[block], spreads_[other]);
}

}  // namespace hetra::backend::cpu
