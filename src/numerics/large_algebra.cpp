#include "numerics/large_algebra.hpp"

#include <array>

#include "core/staging.hpp"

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
