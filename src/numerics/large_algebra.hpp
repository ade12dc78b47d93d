// Dense algebra on host data, which goes to the job's back end once the matrices are large.
#pragma once

#include "core/job.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra {

/// `Backend::cholesky` on a square matrix in host memory. An inverse fills both triangles, and a factor has
/// zeros above its diagonal. Returns the factor's diagonal, which ends in NaN if the matrix is not definite.
Eigen::VectorXd cholesky(const Job& job, double* matrix, Index order, backend::Leave result);

/// `invert_independent`, through the back end's Cholesky factorisation once that is faster.
PartialInverse invert_independent(const Job& job, Dense gram, const Eigen::VectorXd& sums_of_squares);

/// Of a matrix, a block of one or a transpose, where it lies.
template <class Block>
MatrixView strided(const Block& block) {
  return {block.data(), block.rows(), block.cols(), block.rowStride(), block.colStride()};
}

Dense large_product(const Job& job, MatrixView left, MatrixView right);

/// rows' rows, of at least one row.
Dense large_gram(const Job& job, MatrixView rows);

}  // namespace hetra
