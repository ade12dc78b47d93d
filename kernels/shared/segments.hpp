#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "shared/rows.hpp"

namespace hetra::backend {

/// Rows [begin, begin + count), all of one segment.
struct Piece {
  Index segment;
  Index begin;
  Index count;
};

/// Ragged segments cut into units of work. Segment s has pieces [first[s], first[s + 1]).
struct Pieces {
  std::vector<Piece> items;
  std::vector<Index> first{0};

  Pieces(std::span<const Index> offsets, Index longest) {
    for (Index segment = 0; segment + 1 < std::ssize(offsets); ++segment) {
      const Index end = offsets[segment + 1];
      for (Index begin = offsets[segment]; begin < end; begin += longest) {
        items.push_back({segment, begin, std::min(longest, end - begin)});
      }
      first.push_back(size());
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(items); }
  [[nodiscard]] Index segments() const { return std::ssize(first) - 1; }

  /// The pieces as segments of their own. There is at least one.
  [[nodiscard]] std::vector<Index> offsets() const {
    std::vector<Index> cuts{items.front().begin};
    for (const Piece& piece : items) cuts.push_back(piece.begin + piece.count);
    return cuts;
  }

  /// out[s] is the sum of the rows of `partials`, one for each piece, over segment s.
  void add_up(const double* partials, Index width, double* out) const {
    std::fill_n(out, segments() * width, 0.0);
    for (Index index = 0; index < size(); ++index) {
      for (Index at = 0; at < width; ++at)
        out[items[index].segment * width + at] += partials[index * width + at];
    }
  }
};

}  // namespace hetra::backend
