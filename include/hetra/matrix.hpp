#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hetra/error.hpp"

namespace hetra {

using Index = std::int64_t;

enum class Location {
  Host,
  Device,  ///< the memory of the context's GPU
};

/// A read-only matrix in the caller's memory. Entry (i, j) is data[i * row_stride + j * column_stride].
template <class T>
struct BasicMatrixView {
  const T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 1;
  Location location = Location::Host;

  /// The layout that is used in place; any other is copied once.
  static BasicMatrixView row_major(const T* data, Index rows, Index columns,
                                   Location location = Location::Host) {
    return {data, rows, columns, columns, 1, location};
  }
  static BasicMatrixView column_major(const T* data, Index rows, Index columns,
                                      Location location = Location::Host) {
    return {data, rows, columns, 1, rows, location};
  }

  [[nodiscard]] BasicMatrixView slice(Index first_row, Index count) const {
    return {data + first_row * row_stride, count, columns, row_stride, column_stride, location};
  }

  /// For host memory only.
  T operator()(Index row, Index column) const { return data[row * row_stride + column * column_stride]; }
};

using MatrixView = BasicMatrixView<double>;
using FloatMatrixView = BasicMatrixView<float>;

/// An owned row-major matrix, which starts as zeros.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index columns) : rows_(rows), columns_(columns), values_(rows * columns) {}
  explicit Matrix(MatrixView view) : Matrix(view.rows, view.columns) {
    if (view.location != Location::Host) throw InvalidArgument("this call needs its rows in host memory");
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < columns_; ++j) (*this)(i, j) = view(i, j);
    }
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] double* data() { return values_.data(); }
  [[nodiscard]] const double* data() const { return values_.data(); }
  [[nodiscard]] std::span<double> row(Index i) {
    return {data() + i * columns_, data() + (i + 1) * columns_};
  }
  [[nodiscard]] std::span<const double> row(Index i) const {
    return {data() + i * columns_, data() + (i + 1) * columns_};
  }
  double& operator()(Index row, Index column) { return values_[row * columns_ + column]; }
  double operator()(Index row, Index column) const { return values_[row * columns_ + column]; }
  operator MatrixView() const { return MatrixView::row_major(data(), rows_, columns_); }
  bool operator==(const Matrix&) const = default;

  /// `row` must have `columns()` values.
  void append_row(std::span<const double> row) {
    values_.insert(values_.end(), row.begin(), row.end());
    ++rows_;
  }
  /// Keeps the first rows, and adds zeros if there are too few.
  void resize_rows(Index rows) {
    values_.resize(rows * columns_);
    rows_ = rows;
  }
  void reserve_rows(Index rows) { values_.reserve(rows * columns_); }

 private:
  Index rows_ = 0;
  Index columns_ = 0;
  std::vector<double> values_;
};

}  // namespace hetra
