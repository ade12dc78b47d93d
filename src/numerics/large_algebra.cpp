#include "numerics/large_algebra.hpp"

#include <array>

#include "core/staging.hpp"
#include "shared/rank.hpp"

namespace hetra {
namespace {

/// In tiles, since one side of the copy goes down columns.
void fill_upper_triangle(double* matrix, Index order, double factor) {
  constexpr Index kTile = 32;
  for (Index top = 0; top < order; top += kTile) {
    for (Index j = top; j < order; ++j) {
      for (Index i = top; i < std::min(top + kTile, j); ++i)
        matrix[i * order + j] = factor * matrix[j * order + i];
    }
  }
}

}  // namespace

Eigen::VectorXd cholesky(const Job& job, double* matrix, Index order, backend::Leave result) {
  backend::Backend& backend = job.backend_for(size_product(order, order, order) / 2);
  Eigen::VectorXd diagonal(order);
  const Output<> out(backend, std::span(diagonal.data(), order));
  std::optional<backend::Buffer<double>> staged;
  if (!backend.on_host()) staged.emplace(backend, std::span<const double>(matrix, order * order));
  backend.cholesky({staged ? staged->data() : matrix, order, order}, result, out.data());
  out.fetch();
  if (staged) staged->download(matrix);
  fill_upper_triangle(matrix, order, result == backend::Leave::Inverse ? 1 : 0);
  return diagonal;
}

PartialInverse invert_independent(const Job& job, Dense gram, const Eigen::VectorXd& sums_of_squares) {
  constexpr Index kLargestByHand = 96;
  const Index order = gram.rows();
  if (order <= kLargestByHand) return invert_independent(std::move(gram), sums_of_squares);
  PartialInverse found;
  // Returns the pivots, which are NaN if the factorisation broke down.
  const auto factorise = [&](double ridge, backend::Leave result) -> Eigen::ArrayXd {
    found.inverse = gram;
    if (ridge > 0) found.inverse.diagonal() += ridge * sums_of_squares;
    for (const Index k : found.dependent) {
      found.inverse.row(k).setZero();
      found.inverse.col(k).setZero();
      found.inverse(k, k) = 1;
    }
    Eigen::ArrayXd pivots = cholesky(job, found.inverse.data(), order, result).array().square();
    if (std::isnan(pivots[order - 1])) pivots.setConstant(NAN);
    pivots(found.dependent).setConstant(HUGE_VAL);
    return pivots;
  };
  for (Index k = 0; k < order; ++k) {
    if (backend::is_dependent(gram(k, k), sums_of_squares[k])) found.dependent.push_back(k);
  }
  Eigen::ArrayXd pivots = factorise(0, backend::Leave::Inverse);
  if (!(pivots >= backend::kRankTolerance * sums_of_squares.array()).all()) {
    // A library's Cholesky stops at a dependent column. With a ridge it goes on, and such a column's pivot is
    // the one that grows with the ridge.
    const Eigen::ArrayXd slight = factorise(backend::kRankTolerance / 10, backend::Leave::Factor);
    const Eigen::ArrayXd larger = factorise(backend::kRankTolerance, backend::Leave::Factor);
    for (Index k = 0; k < order; ++k) {
      if (larger[k] > 2 * slight[k]) found.dependent.push_back(k);
    }
    std::ranges::sort(found.dependent);
    pivots = factorise(0, backend::Leave::Inverse);
    if (pivots.hasNaN()) return invert_independent(std::move(gram), sums_of_squares);
  }
  pivots(found.dependent).setOnes();
  found.inverse.diagonal()(found.dependent).setZero();
  found.log_determinant = pivots.log().sum();
  return found;
}

Dense large_product(const Job& job, MatrixView left, MatrixView right) {
  if (left.rows == 0 || left.columns == 0 || right.columns == 0) return Dense::Zero(left.rows, right.columns);
  Dense result(left.rows, right.columns);
  backend::Backend& backend = job.backend_for(size_product(left.rows, left.columns, right.columns));
  const Output<> out(backend, std::span(result.data(), result.size()));
  backend.apply_map(Input<>(backend, left).rows(), Input<>(backend, right).rows(), out.data());
  out.fetch();
  return result;
}

Dense large_gram(const Job& job, MatrixView rows) {
  Dense gram(rows.columns, rows.columns);
  if (gram.size() == 0) return gram;
  backend::Backend& backend = job.backend_for(size_product(rows.rows, rows.columns, rows.columns) / 2);
  const Output<> out(backend, std::span(gram.data(), gram.size()));
  backend.segment_gram(Input<>(backend, rows).rows(), std::array<Index, 2>{0, rows.rows}, out.data());
  out.fetch();
  return gram;
}

}  // namespace hetra
