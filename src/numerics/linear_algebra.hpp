// Small dense algebra on the host. Eigen's factorisations are slow to compile, so they are instantiated
// once, behind these functions.
#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra {

using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<Dense> as_dense(Matrix& matrix) { return {matrix.data(), matrix.rows(), matrix.columns()}; }
inline Eigen::Map<const Dense> as_dense(const Matrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.columns()};
}
inline Eigen::Map<const Eigen::VectorXd> as_vector(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}
inline std::span<const double> cells_of(const Matrix& matrix) {
  return {matrix.data(), matrix.data() + matrix.rows() * matrix.columns()};
}
inline MatrixView view_of(const Dense& matrix) {
  return MatrixView::row_major(matrix.data(), matrix.rows(), matrix.cols());
}
inline Matrix to_matrix(const Dense& matrix) { return Matrix(view_of(matrix)); }

/// Turns logarithms into shares with sum one, and returns the logarithm of their total.
double normalise_logarithms(std::span<double> values);

/// Of at least one value; the lower of two.
double median(std::vector<double> values);

/// The symmetric matrix whose lower triangle is stored row by row.
Dense unpack_symmetric(const double* packed, Index order);

/// Adds the lower triangle of a square to one that is stored so.
void add_lower_triangle(std::span<double> packed, const double* square, Index order);

/// matrix^-1 right, by LU with partial pivoting.
Dense solve_general(const Dense& matrix, const Dense& right);

/// matrix^-1 right for a positive definite matrix, by Cholesky's method; empty if that breaks down.
Dense solve_definite(const Dense& matrix, const Dense& right);

struct Solution {
  Dense values;
  double log_determinant = 0;  ///< of the matrix
};

Solution solve_with_determinant(const Dense& matrix, const Dense& right);

/// A Gram matrix inverted without the columns that earlier ones explain.
struct PartialInverse {
  Dense inverse;  ///< zero in the dependent rows and columns
  double log_determinant = 0;
  std::vector<Index> dependent;
};

/// `sums_of_squares` is the diagonal before anything was projected out.
PartialInverse invert_independent(Dense gram, const Eigen::VectorXd& sums_of_squares);

/// The row `right` times that inverse of a whole Gram matrix, in a sixth of the work.
Dense solve_independent(Dense gram, Dense right);

struct Spectrum {
  Eigen::VectorXd values;  ///< rising
  Dense vectors;           ///< as columns
};

Spectrum spectrum(const Dense& symmetric);

/// Of a positive semidefinite matrix. Eigenvalues below 1e-12 of the largest count as zero, and stay so.
Dense matrix_power(const Dense& symmetric, double exponent);

inline Dense pseudo_inverse(const Dense& gram) { return matrix_power(gram, -1); }

/// These two are for small matrices, where Eigen's inlined products would only cost compile time.
Dense product(const Dense& left, const Dense& right);
/// outer inner outer'
Dense sandwich(const Dense& outer, const Dense& inner);
/// The same for a symmetric `inner`, and an `outer` that is mostly zeros.
Dense sparse_sandwich(const Dense& outer, const Dense& inner);

}  // namespace hetra
