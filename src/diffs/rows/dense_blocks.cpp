#include "diffs/rows/dense_blocks.hpp"

#include "core/staging.hpp"
#include "shared/rank.hpp"

namespace hetra::diffs {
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

Dense large_product(const Job& job, MatrixView left, MatrixView right) {
  Dense result(left.rows, right.columns);
  backend::Backend& backend = job.backend_for(size_product(left.rows, left.columns, right.columns));
  const Output<> out(backend, std::span(result.data(), result.size()));
  backend.apply_map(Input<>(backend, left).rows(), Input<>(backend, right).rows(), out.data());
  out.fetch();
  return result;
}

// A library's Cholesky stops at a dependent column. With a ridge it goes on, and such a column's pivot is the
// one that grows with the ridge.
std::vector<bool> dependent_columns(const Job& job, const Dense& gram) {
  const Eigen::ArrayXd squares = gram.diagonal();
  const auto pivots = [&](double ridge) -> Eigen::ArrayXd {
    Dense ridged = gram;
    ridged.diagonal() = (squares > 0).select(squares * (1 + ridge), 1);
    const Eigen::ArrayXd roots = cholesky(job, ridged.data(), ridged.rows(), backend::Leave::Factor);
    if (roots.hasNaN())
      throw DataError("the terms are too nearly dependent to be told apart; leave some out");
    return roots.square();
  };
  const Eigen::ArrayXd slight = pivots(backend::kRankTolerance / 10);
  const bool is_plain = (slight > 1e-3 * squares).all();
  const Eigen::ArrayXd larger = is_plain ? slight : pivots(backend::kRankTolerance);
  std::vector<bool> is_dependent(squares.size());
  for (Index k = 0; k < squares.size(); ++k) is_dependent[k] = !(squares[k] > 0) || larger[k] > 2 * slight[k];
  return is_dependent;
}

void isolate(Dense& matrix, const std::vector<bool>& chosen, double diagonal) {
  for (Index k = 0; k < matrix.rows(); ++k) {
    if (!chosen[k]) continue;
    matrix.row(k).setZero();
    matrix.col(k).setZero();
    matrix(k, k) = diagonal;
  }
}

}  // namespace hetra::diffs
