#include "learnware/columns.hpp"

#include <cmath>

namespace hetra::learnware {

ColumnMoments column_moments(MatrixView values) {
  const auto count = static_cast<double>(values.rows);
  ColumnMoments moments{std::vector<double>(values.columns), std::vector<double>(values.columns)};
  // Summing about the first row keeps a constant column's mean exact.
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.columns; ++j) moments.mean[j] += values(i, j) - values(0, j);
  }
  for (Index j = 0; j < values.columns; ++j) moments.mean[j] = values(0, j) + moments.mean[j] / count;
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.columns; ++j) {
      const double difference = values(i, j) - moments.mean[j];
      moments.deviation[j] += difference * difference;
    }
  }
  for (double& deviation : moments.deviation) deviation = std::sqrt(deviation / count);
  return moments;
}

Matrix standardise(MatrixView values, std::span<const double> offset, std::span<const double> scale) {
  Matrix scaled(values.rows, values.columns);
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.columns; ++j) scaled(i, j) = (values(i, j) - offset[j]) / scale[j];
  }
  return scaled;
}

double default_gamma(MatrixView values) {
  double variance = 0;
  for (const double deviation : column_moments(values).deviation) variance += deviation * deviation;
  return std::isnormal(variance) ? 1 / (2 * variance) : 1;
}

Matrix select_rows(MatrixView values, std::span<const Index> rows) {
  Matrix selected(std::ssize(rows), values.columns);
  for (Index i = 0; i < selected.rows(); ++i) {
    for (Index j = 0; j < values.columns; ++j) selected(i, j) = values(rows[i], j);
  }
  return selected;
}

Matrix select_columns(MatrixView values, std::span<const Index> columns) {
  Matrix selected(values.rows, std::ssize(columns));
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < selected.columns(); ++j) selected(i, j) = values(i, columns[j]);
  }
  return selected;
}

std::vector<Index> spaced_rows(Index rows, Index most) {
  std::vector<Index> chosen(std::min(rows, most));
  for (Index k = 0; k < std::ssize(chosen); ++k) chosen[k] = k * rows / std::ssize(chosen);
  return chosen;
}

}  // namespace hetra::learnware
