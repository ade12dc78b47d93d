#pragma once

#include <deque>

#include "cuda/part_sums.hpp"

namespace hetra::backend::cuda {

/// A square of |K| on or above the diagonal: `rows` of the slices against `columns` of them.
struct StoredSquare {
  Rows<const double> entries;
  const double *w_of_rows, *w_of_columns;
  double *to_rows, *to_columns;  ///< parts of |K| W; the second is null on the diagonal
  int rank, ranks_left;          ///< the pointers start within a row of W, with this many entries to its end
};

/// Some slices against a run of others.
struct FreshStrip {
  Rows<const double> own, others;
  const double* w_of_others;
  double* to_own;
  Index rank, first_rank;
};

/// |K| W for all components, where K = Z Z': the one product of a sweep that is quadratic in the slices.
class Spreads {
 public:
  Spreads(Device& device, PartSums& sums) : device_(device), sums_(sums) {}

  /// Keeps half of |K| if that is faster and takes at most `room` numbers, and otherwise forms it anew in
  /// each sweep. The width of `z` is even. `out` is complete once the sums have run too.
  void add(Rows<const double> z, Rows<const double> w, double* out, Index room);
  void run();

 private:
  void add_stored(Rows<const double> z, Rows<const double> w, double* out);
  void add_fresh(Rows<const double> z, Rows<const double> w, double* out);

  Device& device_;
  PartSums& sums_;
  std::deque<Buffer<double>> kept_;
  TaskList<StoredSquare> stored_;
  TaskList<FreshStrip> fresh_;
};

}  // namespace hetra::backend::cuda
