#include "cuda/batched_cholesky.hpp"

#include <algorithm>
#include <vector>

namespace hetra::backend::cuda {
namespace {

// 256 MiB of doubles, and a count that no library kernel can trip over in a grid's second dimension.
constexpr Index kWorkspace = Index{1} << 25;
constexpr Index kMostSystems = 65'535;

std::vector<double*> pointers_into(const Buffer<double>& batch, Index count) {
  std::vector<double*> pointers(count);
  for (Index i = 0; i < count; ++i) pointers[i] = batch.data() + i * (batch.size() / count);
  return pointers;
}

}  // namespace

BatchedCholesky::BatchedCholesky(Device& device, Index order, Index right_sides, Index wanted)
    : device_(device),
      order_(static_cast<int>(order)),
      right_side_count_(static_cast<int>(right_sides)),
      status_(device, std::clamp<Index>(
                          std::min(kWorkspace, device.room<double>() / 2) / (order * (order + right_sides)),
                          1, std::min(wanted, kMostSystems))),
      matrices_(device, capacity() * order * order),
      right_sides_(device, capacity() * order * right_sides),
      matrix_pointers_(device, pointers_into(matrices_, capacity())),
      right_side_pointers_(device, pointers_into(right_sides_, capacity())) {}

void BatchedCholesky::factor(Index count) {
  check(cusolverDnDpotrfBatched(device_.solver(), CUBLAS_FILL_MODE_LOWER, order_, matrix_pointers_.data(),
                                order_, status_.data(), static_cast<int>(count)),
        "factoring a batch");
}

void BatchedCholesky::solve(cublasOperation_t operation, Index count) {
  const double one = 1;
  check(cublasDtrsmBatched(device_.blas(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, operation,
                           CUBLAS_DIAG_NON_UNIT, order_, right_side_count_, &one, matrix_pointers_.data(),
                           order_, right_side_pointers_.data(), order_, static_cast<int>(count)),
        "solving a batch");
}

}  // namespace hetra::backend::cuda
