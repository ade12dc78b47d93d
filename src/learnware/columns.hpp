// Column-wise statistics and scaling.
#pragma once

#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::learnware {

struct ColumnMoments {
  std::vector<double> mean;
  std::vector<double> deviation;  ///< with divisor n; exactly 0 for a constant column
};

ColumnMoments column_moments(MatrixView values);

/// (value - offset) / scale, column by column.
Matrix standardise(MatrixView values, std::span<const double> offset, std::span<const double> scale);

/// One over the mean squared distance between rows, or 1 if all rows are equal.
double default_gamma(MatrixView values);

Matrix select_columns(MatrixView values, std::span<const Index> columns);
Matrix select_rows(MatrixView values, std::span<const Index> rows);

/// All of so many rows, or `most` that are evenly spaced.
std::vector<Index> spaced_rows(Index rows, Index most);

}  // namespace hetra::learnware
