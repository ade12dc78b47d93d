// Algebra on the dense blocks of a mixed model, which goes to the back end once they are large.
#pragma once

#include "core/job.hpp"
#include "core/linear_algebra.hpp"

namespace hetra::diffs {

/// `Backend::cholesky` on a square matrix in host memory. An inverse fills both triangles, and a factor has
/// zeros above its diagonal. Returns the factor's diagonal, which ends in NaN if the matrix is not definite.
Eigen::VectorXd cholesky(const Job& job, double* matrix, Index order, backend::Leave result);

/// Of a matrix, a block of one or a transpose, where it lies.
template <class Block>
MatrixView strided(const Block& block) {
  return {block.data(), block.rows(), block.cols(), block.rowStride(), block.colStride()};
}

Dense large_product(const Job& job, MatrixView left, MatrixView right);

/// For each column of a Gram matrix, whether the earlier ones explain it. Only the lower triangle is read.
std::vector<bool> dependent_columns(const Job& job, const Dense& gram);

/// Makes these rows and columns those of the identity, times `diagonal`.
void isolate(Dense& matrix, const std::vector<bool>& chosen, double diagonal);

}  // namespace hetra::diffs
