#include <algorithm>
#include <cmath>

#include "buffer.hpp"
#include "cuda/for_each.cuh"
#include "cuda/operations.hpp"

namespace hetra::backend::cuda {
namespace {

void mirror(Device& device, Rows<double> matrix, bool upwards) {
  for_each_index(device, matrix.count * matrix.count, [=] __device__(Index at) {
    const Index i = at / matrix.count;
    const Index j = at % matrix.count;
    if (upwards ? j > i : j < i) matrix[i][j] = matrix[j][i];
  });
}

}  // namespace

// cuSOLVER and cuBLAS read a row-major lower triangle as a column-major upper one. On an H200, potrf is twice
// as fast on the other triangle, and a triangular solve with a product is twice as fast as potri.
void cholesky(Device& device, Rows<double> matrix, Leave result, double* diagonal) {
  const Index count = matrix.count;
  const int order = static_cast<int>(count);
  int room = 0;
  check(
      cusolverDnDpotrf_bufferSize(device.solver(), CUBLAS_FILL_MODE_LOWER, order, matrix.data, order, &room),
      "sizing a factorisation");
  const Buffer<double> work(device, std::max(room, 1));
  const Buffer<int> status(device, 1);
  mirror(device, matrix, true);
  check(cusolverDnDpotrf(device.solver(), CUBLAS_FILL_MODE_LOWER, order, matrix.data, order, work.data(),
                         room, status.data()),
        "factoring a matrix");
  const int* failure = status.data();
  for_each_index(device, order,
                 [=] __device__(Index k) { diagonal[k] = *failure == 0 ? matrix[k][k] : NAN; });
  if (result == Leave::Factor) return mirror(device, matrix, false);

  // The inverse is W'W, where L W = I.
  const Buffer<double> root(device, count * count);
  double* cells = root.data();
  for_each_index(device, count * count,
                 [=] __device__(Index at) { cells[at] = at % (count + 1) == 0 ? 1 : 0; });
  const double one = 1;
  const double zero = 0;
  check(cublasDtrsm(device.blas(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                    CUBLAS_DIAG_NON_UNIT, order, order, &one, matrix.data, order, cells, order),
        "inverting a factor");
  check(cublasDsyrk(device.blas(), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, order, order, &one, cells, order,
                    &zero, matrix.data, order),
        "inverting a matrix");
}

}  // namespace hetra::backend::cuda
