#include <algorithm>
#include <cmath>

#include "buffer.hpp"
#include "cuda/for_each.cuh"
#include "cuda/operations.hpp"

namespace hetra::backend::cuda {

// cuSOLVER reads a row-major lower triangle as a column-major upper one.
void cholesky(Device& device, Rows<double> matrix, Leave result, double* diagonal) {
  const int order = static_cast<int>(matrix.count);
  int for_factor = 0;
  int for_inverse = 0;
  check(cusolverDnDpotrf_bufferSize(device.solver(), CUBLAS_FILL_MODE_UPPER, order, matrix.data, order,
                                    &for_factor),
        "sizing a factorisation");
  if (result == Leave::Inverse) {
    check(cusolverDnDpotri_bufferSize(device.solver(), CUBLAS_FILL_MODE_UPPER, order, matrix.data, order,
                                      &for_inverse),
          "sizing an inversion");
  }
  const int room = std::max({for_factor, for_inverse, 1});
  const Buffer<double> work(device, room);
  const Buffer<int> status(device, 1);
  check(cusolverDnDpotrf(device.solver(), CUBLAS_FILL_MODE_UPPER, order, matrix.data, order, work.data(),
                         room, status.data()),
        "factoring a matrix");
  const int* failure = status.data();
  for_each_index(device, order,
                 [=] __device__(Index k) { diagonal[k] = *failure == 0 ? matrix[k][k] : NAN; });
  if (result == Leave::Factor) return;
  check(cusolverDnDpotri(device.solver(), CUBLAS_FILL_MODE_UPPER, order, matrix.data, order, work.data(),
                         room, status.data()),
        "inverting a matrix");
}

}  // namespace hetra::backend::cuda
