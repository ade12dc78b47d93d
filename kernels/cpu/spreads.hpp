#pragma once

#include <vector>

#include "buffer.hpp"
#include "cpu/eigen.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cpu {

/// |K| W for all components, where K = Z Z': the one product of a sweep that is quadratic in the slices. A
/// component's |K| is kept if it takes at most three quarters of the memory that is left, and is otherwise
/// formed anew, square by square, with the same result.
class Spreads {
 public:
  /// `slices` has the rows of Z for each of `blocks`, whose full length is a multiple of four.
  Spreads(int threads, Memory& memory, const Pieces& blocks, std::vector<Rows<const double>> slices,
          Index rank);

  void set_concepts(const Dense& w);
  /// One block's rows of |K| W.
  [[nodiscard]] Dense of_block(Index block) const;

 private:
  /// |K| between two blocks, with zeros out to whole tiles of rows.
  void write_square(Index block, Index other, double* out) const;
  /// Where that is kept, or null.
  [[nodiscard]] double* kept_square(Index block, Index other) const;

  const Pieces& blocks_;
  std::vector<Rows<const double>> slices_;
  std::vector<Dense> transposed_;
  std::vector<Buffer<double>> kept_;
  Index rank_;
  Dense padded_w_;
};

}  // namespace hetra::backend::cpu
