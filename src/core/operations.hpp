// Back-end operations on host data, for the steps that keep nothing resident.
#pragma once

#include <span>
#include <vector>

#include "backend.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// Weighted point sets, one after another.
struct PointSets {
  Matrix points;
  std::vector<double> weights;
  std::vector<Index> offsets{0};

  void append(const Matrix& more_points, std::span<const double> more_weights);
};

Matrix kernel_matrix(backend::Backend& backend, MatrixView x, MatrixView y, double gamma);

template <class T>
double kernel_sum(backend::Backend& backend, BasicMatrixView<T> x, std::span<const T> a, BasicMatrixView<T> y,
                  std::span<const T> b, double gamma);

/// The inner products between the embeddings of all pairs of sets.
Matrix embedding_gram(backend::Backend& backend, const PointSets& sets, double gamma);

/// Each row's log density under each set, whose weights are logarithms: see `Backend::mixture_densities`.
Matrix mixture_densities(backend::Backend& backend, MatrixView x, const PointSets& mixtures);

struct Nearest {
  std::vector<Index> centres;
  std::vector<double> distances;  ///< squared
};

/// Each row's nearest centre. The rows are in the back end's memory already.
Nearest nearest(backend::Backend& backend, backend::Rows<const double> rows, MatrixView centres);

Matrix apply_map(backend::Backend& backend, MatrixView x, MatrixView map);

}  // namespace hetra
