#include "numerics/linear_algebra.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <algorithm>

#include "shared/rank.hpp"

namespace hetra {
namespace {

// A matrix of this order takes 72 KiB, and so stays in the second-level cache.
constexpr Index kLargestUnblocked = 96;

/// The same elimination in blocks, where nearly all the work is in products that stay in the cache.
PartialInverse invert_by_halves(const Dense& gram, const Eigen::VectorXd& sums_of_squares) {
  const Index first = gram.rows() / 2;
  const Index second = gram.rows() - first;
  const PartialInverse top =
      invert_independent(gram.topLeftCorner(first, first), sums_of_squares.head(first));
  const Dense factor = product(top.inverse, gram.topRightCorner(first, second));
  const PartialInverse rest = invert_independent(
      gram.bottomRightCorner(second, second) - product(gram.bottomLeftCorner(second, first), factor),
      sums_of_squares.tail(second));
  const Dense cross = -product(factor, rest.inverse);
  Dense inverse(gram.rows(), gram.rows());
  inverse << top.inverse - product(cross, factor.transpose()), cross, cross.transpose(), rest.inverse;
  PartialInverse result{(inverse + inverse.transpose()) / 2, top.log_determinant + rest.log_determinant,
                        top.dependent};
  for (const Index column : rest.dependent) result.dependent.push_back(first + column);
  return result;
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double normalise_logarithms(std::span<double> values) {
  Eigen::Map<Eigen::ArrayXd> entries(values.data(), std::ssize(values));
  const double top = entries.maxCoeff();
  // The floor keeps subnormal numbers, which are slow, out of later products.
  entries = (entries - top).max(-300).exp();
  const double total = entries.sum();
  entries /= total;
  return top + std::log(total);
}

Dense unpack_symmetric(const double* packed, Index order) {
  Dense matrix(order, order);
  for (Index i = 0; i < order; ++i) {
    for (Index j = 0; j <= i; ++j) matrix(i, j) = matrix(j, i) = *packed++;
  }
  return matrix;
}

void add_lower_triangle(std::span<double> packed, const double* square, Index order) {
  double* next = packed.data();
  for (Index i = 0; i < order; ++i) {
    for (Index j = 0; j <= i; ++j) *next++ += square[i * order + j];
  }
}

Dense solve_general(const Dense& matrix, const Dense& right) {
  return Eigen::PartialPivLU<Dense>(matrix).solve(right);
}

Dense solve_definite(const Dense& matrix, const Dense& right) {
  return solve_with_determinant(matrix, right).values;
}

Solution solve_with_determinant(const Dense& matrix, const Dense& right) {
  const Eigen::LLT<Dense> cholesky(matrix);
  if (cholesky.info() != Eigen::Success) return {};
  return {cholesky.solve(right), 2 * cholesky.matrixLLT().diagonal().array().log().sum()};
}

PartialInverse invert_independent(Dense gram, const Eigen::VectorXd& sums_of_squares) {
  PartialInverse result;
  if (gram.rows() > kLargestUnblocked) return invert_by_halves(gram, sums_of_squares);
  // Gauss-Jordan elimination in place.
  for (Index k = 0; k < gram.rows(); ++k) {
    const double pivot = gram(k, k);
    if (backend::is_dependent(pivot, sums_of_squares[k])) {
      result.dependent.push_back(k);
      gram.row(k).setZero();
      gram.col(k).setZero();
      continue;
    }
    result.log_determinant += std::log(pivot);
    gram(k, k) = 1;
    gram.row(k) /= pivot;
    for (Index i = 0; i < gram.rows(); ++i) {
      if (i == k) continue;
      const double factor = gram(i, k);
      gram(i, k) = 0;
      gram.row(i) -= factor * gram.row(k);
    }
  }
  result.inverse = (gram + gram.transpose()) / 2;
  return result;
}

Dense solve_independent(Dense gram, Dense right) {
  // L D L', with L below the diagonal and 1 / D on it. A dependent column has 0 there.
  const Index order = gram.rows();
  for (Index i = 0; i < order; ++i) {
    auto row = gram.row(i);
    for (Index j = 1; j < i; ++j) row[j] -= row.head(j).dot(gram.row(j).head(j));
    double pivot = row[i];
    for (Index j = 0; j < i; ++j) {
      pivot -= row[j] * row[j] * gram(j, j);
      row[j] *= gram(j, j);
    }
    row[i] = backend::is_dependent(pivot, row[i]) ? 0 : 1 / pivot;
    right(i) -= row.head(i).dot(right.row(0).head(i));
  }
  right.row(0).array() *= gram.diagonal().transpose().array();
  for (Index i = order - 1; i > 0; --i) right.row(0).head(i) -= right(i) * gram.row(i).head(i);
  return right;
}

Spectrum spectrum(const Dense& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Dense matrix_power(const Dense& symmetric, double exponent) {
  Spectrum parts = spectrum(symmetric);
  const double least = 1e-12 * parts.values.cwiseAbs().maxCoeff();
  for (double& value : parts.values) value = value > least ? std::pow(value, exponent) : 0;
  return sandwich(parts.vectors, parts.values.asDiagonal());
}

Dense product(const Dense& left, const Dense& right) { return left * right; }

Dense sandwich(const Dense& outer, const Dense& inner) {
  return product(product(outer, inner), outer.transpose());
}

Dense sparse_sandwich(const Dense& outer, const Dense& inner) {
  const auto times = [&](const Dense& right) {
    Dense found = Dense::Zero(outer.rows(), right.cols());
    for (Index i = 0; i < outer.rows(); ++i) {
      for (Index k = 0; k < outer.cols(); ++k) {
        if (outer(i, k) != 0) found.row(i) += outer(i, k) * right.row(k);
      }
    }
    return found;
  };
  return times(times(inner).transpose());
}

}  // namespace hetra
