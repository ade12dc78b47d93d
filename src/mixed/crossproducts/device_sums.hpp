// Sums of arrays that lie in a back end's memory, of which only the totals come to the host. Any may be
// empty.
#pragma once

#include "core/staging.hpp"
#include "hetra/communicator.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

using backend::Buffer;

/// `Backend::run_grid`, for a grid that may be empty, as a rank's share can be.
inline void run(backend::Backend& backend, const backend::TableTask& task, Index rows, Index columns = 1) {
  if (rows > 0 && columns > 0) backend.run_grid(task, rows, columns);
}

/// Of the rows times any weights. It adds chunks and then their sums, which keeps the rounding of a million
/// terms small.
Eigen::VectorXd column_sums(backend::Backend& backend, backend::Rows<const double> rows,
                            const double* weights = nullptr);

/// rows' rows
Dense gram_of(backend::Backend& backend, backend::Rows<const double> rows);

/// The largest size in each column.
Eigen::VectorXd column_reach(backend::Backend& backend, backend::Rows<const double> rows);

/// These cells, as rows that follow one another.
Buffer<double> gathered(backend::Backend& backend, const backend::Picked<double>& cells, Index rows,
                        Index columns);

/// values + length step
Buffer<double> plus(backend::Backend& backend, const double* values, double length, const double* step,
                    Index count);

Buffer<double> zeros(backend::Backend& backend, Index count);

/// Collective. Their sums over all ranks then lie in another place.
void add_up_ranks(backend::Backend& backend, Communicator& ranks, Buffer<double>& values);

Dense fetched(backend::Backend& backend, backend::Rows<const double> rows);

}  // namespace hetra::diffs
