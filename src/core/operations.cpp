#include "core/operations.hpp"

#include <array>

#include "core/staging.hpp"

namespace hetra {

void PointSets::append(const Matrix& more_points, std::span<const double> more_weights) {
  if (points.rows() == 0) points = Matrix(0, more_points.columns());
  for (Index i = 0; i < more_points.rows(); ++i) points.append_row(more_points.row(i));
  weights.insert(weights.end(), more_weights.begin(), more_weights.end());
  offsets.push_back(points.rows());
}

Matrix kernel_matrix(backend::Backend& backend, MatrixView x, MatrixView y, double gamma) {
  Matrix kernel(x.rows, y.rows);
  if (x.rows == 0 || y.rows == 0) return kernel;
  const Output<> out(backend, kernel);
  backend.kernel_matrix(Input<>(backend, x).rows(), Input<>(backend, y).rows(), gamma, out.data());
  out.fetch();
  return kernel;
}

template <class T>
double kernel_sum(backend::Backend& backend, BasicMatrixView<T> x, std::span<const T> a, BasicMatrixView<T> y,
                  std::span<const T> b, double gamma) {
  double sum = 0;
  if (x.rows == 0 || y.rows == 0) return sum;
  const std::array<Index, 2> x_offsets{0, x.rows};
  const std::array<Index, 2> y_offsets{0, y.rows};
  const Output<> out(backend, std::span(&sum, 1));
  backend.embedding_products(
      backend::Embeddings<T>{Input<T>(backend, x).rows(), Input<T>(backend, a, x.location).data(), x_offsets},
      backend::Embeddings<T>{Input<T>(backend, y).rows(), Input<T>(backend, b, y.location).data(), y_offsets},
      gamma, out.data());
  out.fetch();
  return sum;
}

template double kernel_sum(backend::Backend&, MatrixView, std::span<const double>, MatrixView,
                           std::span<const double>, double);
template double kernel_sum(backend::Backend&, FloatMatrixView, std::span<const float>, FloatMatrixView,
                           std::span<const float>, double);

Matrix embedding_gram(backend::Backend& backend, const PointSets& sets, double gamma) {
  const Input<> points(backend, sets.points);
  const Input<> weights(backend, sets.weights);
  const backend::Embeddings<double> embeddings{points.rows(), weights.data(), sets.offsets};
  Matrix gram(std::ssize(sets.offsets) - 1, std::ssize(sets.offsets) - 1);
  const Output<> out(backend, gram);
  backend.embedding_products(embeddings, embeddings, gamma, out.data());
  out.fetch();
  return gram;
}

Matrix mixture_densities(backend::Backend& backend, MatrixView x, const PointSets& mixtures) {
  Matrix densities(x.rows, std::ssize(mixtures.offsets) - 1);
  const Output<> out(backend, densities);
  backend.mixture_densities(
      Input<>(backend, x).rows(),
      {Input<>(backend, mixtures.points).rows(), Input<>(backend, mixtures.weights).data(), mixtures.offsets},
      out.data());
  out.fetch();
  return densities;
}

Nearest nearest(backend::Backend& backend, backend::Rows<const double> rows, MatrixView centres) {
  Nearest found{std::vector<Index>(rows.count), std::vector<double>(rows.count)};
  const Output<Index> index(backend, found.centres);
  const Output<> distance(backend, found.distances);
  backend.nearest(rows, Input<>(backend, centres).rows(), index.data(), distance.data());
  index.fetch();
  distance.fetch();
  return found;
}

Matrix apply_map(backend::Backend& backend, MatrixView x, MatrixView map) {
  Matrix mapped(x.rows, map.columns);
  if (x.rows == 0 || map.columns == 0) return mapped;
  const Output<> out(backend, mapped);
  backend.apply_map(Input<>(backend, x).rows(), Input<>(backend, map).rows(), out.data());
  out.fetch();
  return mapped;
}

}  // namespace hetra
