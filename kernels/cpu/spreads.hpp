#pragma once

#include <vector>

#include "buffer.hpp"
#include "cpu/eigen.hpp"
#include "shared/segments.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {

/// Whole tiles, and an odd number of cache lines, so that a column of a square spreads over the cache's sets.
constexpr Index kBlockSlices = 120;

/// The components from `begin` up to `end`, and the threads that work on them.
struct Team {
  Index begin, end;
  Threads threads;

  /// Calls task(block) on the numbers of their blocks.
  template <class Task>
  void for_each_block(const Pieces& blocks, const Task& task) const {
    const Index first = blocks.first[begin];
    parallel_for(threads, blocks.first[end] - first, [&](Index b) { task(first + b); });
  }
};

/// |K| W for all components, where K = Z Z': the one product of a sweep that is quadratic in the slices. Each
/// square of |K|'s lower half serves both as it is and transposed. A component's squares are kept if they
/// take at most three quarters of the memory that is left, and are otherwise formed anew, with the same
/// result.
class Spreads {
 public:
  /// `slices` has the rows of Z for each of `blocks`, which are cut at `kBlockSlices`.
  Spreads(Threads threads, Memory& memory, const Pieces& blocks, std::vector<Rows<const double>> slices,
          Index rank);

  void update(const Team& team, const Dense& w);
  /// One block's rows of |K| W.
  [[nodiscard]] Dense of_block(Index block) const;

 private:
  /// Calls visit(block, other) for other <= block. Calls that run together share no block, and each block
  /// meets the others in a fixed order.
  template <class Visit>
  void for_each_square(const Team& team, const Visit& visit) const;
  /// |K| between two blocks, with zeros out to whole tiles.
  void write_square(Index block, Index other, double* out) const;
  [[nodiscard]] Index square_start(Index block, Index other) const;
  void add_square(Index block, Index other);

  const Pieces& blocks_;
  std::vector<Rows<const double>> slices_;
  Index rank_;
  std::vector<Buffer<double>> kept_;
  /// For each block, out to whole tiles: Z', W and |K| W.
  std::vector<Dense> transposed_, concepts_, spreads_;
};

}  // namespace hetra::backend::cpu
