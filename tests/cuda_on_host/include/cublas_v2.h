// The cuBLAS calls that hetra makes, as plain loops over column-major matrices.
#pragma once

#include <cuda_runtime.h>

#include <numeric>

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_ALLOC_FAILED };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasFillMode_t { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER };
enum cublasSideMode_t { CUBLAS_SIDE_LEFT };
enum cublasDiagType_t { CUBLAS_DIAG_NON_UNIT };
enum cublasMath_t { CUBLAS_DEFAULT_MATH };

struct EmulatedLibrary {
  int device = 0;
  cudaStream_t stream = nullptr;

  template <class Status>
  Status run(const std::function<void()>& work, Status failure) const {
    return device == emulator::use_context() && launch_on(stream, work) == cudaSuccess ? Status{} : failure;
  }
};
using cublasHandle_t = EmulatedLibrary*;

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) { return create_handle<cublasStatus_t>(handle); }
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) { return destroy_handle<cublasStatus_t>(handle); }
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return {};
}
inline cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) { return {}; }
inline const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "invalid value"; }

inline cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                                  long m, long n, long k, const double* alpha, const double* a, long lda,
                                  const double* b, long ldb, const double* beta, double* c, long ldc) {
  if (op_a != CUBLAS_OP_N || op_b != CUBLAS_OP_N || *beta != 0 || lda < m || ldb < k || ldc < m ||
      !emulator::is_device_memory(a, sizeof(double)) || !emulator::is_device_memory(b, sizeof(double)) ||
      !emulator::is_device_memory(c, sizeof(double))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto work = [=, factor = *alpha] {
    for (long at = 0; at < m * n; ++at) {
      double sum = 0;
      for (long l = 0; l < k; ++l) sum += a[at % m + l * lda] * b[l + at / m * ldb];
      c[at % m + at / m * ldc] = factor * sum;
    }
  };
  return handle->run(work, CUBLAS_STATUS_INVALID_VALUE);
}

inline void solve_triangular(const double* lower, long order, long stride, bool transposed, double* x) {
  for (long step = 0; step < order; ++step) {
    const long i = transposed ? order - 1 - step : step;
    for (long earlier = 0; earlier < step; ++earlier) {
      const long j = transposed ? order - 1 - earlier : earlier;
      x[i] -= (transposed ? lower[j + i * stride] : lower[i + j * stride]) * x[j];
    }
    x[i] /= lower[i + i * stride];
  }
}

inline cublasStatus_t cublasDtrsmBatched(cublasHandle_t handle, cublasSideMode_t /*side*/,
                                         cublasFillMode_t /*fill*/, cublasOperation_t operation,
                                         cublasDiagType_t /*diagonal*/, long m, long n, const double* alpha,
                                         const double* const* a, long lda, double* const* b, long ldb,
                                         long count) {
  if (*alpha != 1 || lda < m || ldb < m || !emulator::is_device_array(a, count) ||
      !emulator::is_device_array(b, count)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto work = [=] {
    for (long at = 0; at < count * n; ++at) {
      solve_triangular(a[at / n], m, lda, operation == CUBLAS_OP_T, b[at / n] + at % n * ldb);
    }
  };
  return handle->run(work, CUBLAS_STATUS_INVALID_VALUE);
}

inline cublasStatus_t cublasDtrsm(cublasHandle_t handle, cublasSideMode_t /*side*/, cublasFillMode_t fill,
                                  cublasOperation_t operation, cublasDiagType_t /*diagonal*/, long m, long n,
                                  const double* alpha, const double* a, long lda, double* b, long ldb) {
  if (fill != CUBLAS_FILL_MODE_LOWER || *alpha != 1 || lda != m || ldb != m ||
      !emulator::is_device_memory(a, m * m * sizeof(double)) ||
      !emulator::is_device_memory(b, m * n * sizeof(double))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto work = [=] {
    for (long j = 0; j < n; ++j) solve_triangular(a, m, lda, operation == CUBLAS_OP_T, b + j * ldb);
  };
  return handle->run(work, CUBLAS_STATUS_INVALID_VALUE);
}

inline cublasStatus_t cublasDsyrk(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t operation,
                                  long n, long k, const double* alpha, const double* a, long lda,
                                  const double* beta, double* c, long ldc) {
  if (fill != CUBLAS_FILL_MODE_UPPER || operation != CUBLAS_OP_T || *alpha != 1 || *beta != 0 || lda != k ||
      ldc != n || !emulator::is_device_memory(a, n * k * sizeof(double)) ||
      !emulator::is_device_memory(c, n * n * sizeof(double))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto work = [=] {
    for (long j = 0; j < n; ++j) {
      for (long i = 0; i <= j; ++i)
        c[i + j * n] = std::inner_product(a + i * k, a + (i + 1) * k, a + j * k, 0.0);
    }
  };
  return handle->run(work, CUBLAS_STATUS_INVALID_VALUE);
}
