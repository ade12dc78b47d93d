#include "hetra/kernel.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "core/staging.hpp"

namespace hetra {
namespace {

template <class T>
Job kernel_job(const Context& context, WorkKind kind, BasicMatrixView<T> x, BasicMatrixView<T> y,
               double gamma, double results) {
  require(x.columns == y.columns && x.columns > 0, "x and y must have the same columns, and at least one");
  require(is_positive(gamma), "gamma must be positive");
  Job job(context,
          {kind, size_product(x.rows, y.rows, kernel_operations(x.columns)),
           size_product(x.rows + y.rows, x.columns, sizeof(T)) + results * sizeof(double)},
          std::max(x.location, y.location));
  require_bounded(job, x, "x");
  require_bounded(job, y, "y");
  return job;
}

template <class T>
double checked_kernel_sum(const Context& context, BasicMatrixView<T> x, std::span<const T> a,
                          BasicMatrixView<T> y, std::span<const T> b, double gamma) {
  require(std::ssize(a) == x.rows && std::ssize(b) == y.rows, "each row needs one weight");
  const Job job = kernel_job(context, WorkKind::KernelSums, x, y, gamma, 1);
  require_bounded(job, BasicMatrixView<T>::row_major(a.data(), x.rows, 1, x.location), "a");
  require_bounded(job, BasicMatrixView<T>::row_major(b.data(), y.rows, 1, y.location), "b");
  const Index most = job.rows_at_once((x.columns + 1) * sizeof(T));
  double sum = 0;
  for (Index i = 0; i < x.rows; i += most) {
    for (Index j = 0; j < y.rows; j += most) {
      const Index down = std::min(most, x.rows - i);
      const Index across = std::min(most, y.rows - j);
      sum += kernel_sum(job.backend(), x.slice(i, down), a.subspan(i, down), y.slice(j, across),
                        b.subspan(j, across), gamma);
    }
  }
  return sum;
}

Job matrix_job(const Context& context, MatrixView x, MatrixView y, double gamma) {
  return kernel_job(context, WorkKind::Distances, x, y, gamma, size_product(x.rows, y.rows));
}

void write_kernel_matrix(const Job& job, MatrixView x, MatrixView y, double gamma, double* out,
                         Location where) {
  if (y.rows == 0) return;
  backend::Backend& backend = job.backend();
  if (where == Location::Device && x.rows > 0)
    require_within(backend, MatrixView::row_major(out, x.rows, y.rows));
  const Input<> columns(backend, y);
  const Index most = job.rows_at_once((x.columns + y.rows) * static_cast<Index>(sizeof(double)));
  for (Index first = 0; first < x.rows; first += most) {
    const Input<> rows(backend, x.slice(first, std::min(most, x.rows - first)));
    if (where == Location::Device) {
      backend.kernel_matrix(rows.rows(), columns.rows(), gamma, out + first * y.rows);
    } else {
      const Output<> part(backend, std::span(out + first * y.rows, rows.rows().count * y.rows));
      backend.kernel_matrix(rows.rows(), columns.rows(), gamma, part.data());
      part.fetch();
    }
  }
  backend.synchronize();
}

}  // namespace

Matrix kernel_matrix(const Context& context, MatrixView x, MatrixView y, double gamma) {
  return with_fallback(context, [&] {
    const Job job = matrix_job(context, x, y, gamma);
    require_memory(size_product(x.rows, y.rows, sizeof(double)), "the kernel matrix");
    Matrix kernel(x.rows, y.rows);
    write_kernel_matrix(job, x, y, gamma, kernel.data(), Location::Host);
    return kernel;
  });
}

void kernel_matrix(const Context& context, MatrixView x, MatrixView y, double gamma, double* out) {
  require(out != nullptr || x.rows == 0 || y.rows == 0, "the kernel matrix needs somewhere to go");
  with_fallback(context,
                [&] { write_kernel_matrix(matrix_job(context, x, y, gamma), x, y, gamma, out, x.location); });
}

double kernel_sum(const Context& context, MatrixView x, std::span<const double> a, MatrixView y,
                  std::span<const double> b, double gamma) {
  return with_fallback(context, [&] { return checked_kernel_sum(context, x, a, y, b, gamma); });
}

double kernel_sum(const Context& context, FloatMatrixView x, std::span<const float> a, FloatMatrixView y,
                  std::span<const float> b, double gamma) {
  return with_fallback(context, [&] { return checked_kernel_sum(context, x, a, y, b, gamma); });
}

}  // namespace hetra
