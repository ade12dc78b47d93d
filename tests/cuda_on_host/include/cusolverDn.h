// The cuSOLVER calls that hetra makes, as plain loops over column-major matrices.
#pragma once

#include <cublas_v2.h>

#include <cmath>
#include <utility>
#include <vector>

enum cusolverStatus_t {
  CUSOLVER_STATUS_SUCCESS,
  CUSOLVER_STATUS_INVALID_VALUE,
  CUSOLVER_STATUS_ALLOC_FAILED
};
using cusolverDnHandle_t = EmulatedLibrary*;

inline cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  return create_handle<cusolverStatus_t>(handle);
}
inline cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  return destroy_handle<cusolverStatus_t>(handle);
}
inline cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return {};
}

/// Returns 0, or the order of the first leading minor that is not positive.
inline int factor_lower(double* a, long order, long stride) {
  for (long j = 0; j < order; ++j) {
    for (long k = 0; k < j; ++k) {
      for (long i = j; i < order; ++i) a[i + j * stride] -= a[i + k * stride] * a[j + k * stride];
    }
    if (!(a[j + j * stride] > 0)) return static_cast<int>(j + 1);
    const double root = std::sqrt(a[j + j * stride]);
    for (long i = j; i < order; ++i) a[i + j * stride] /= root;
  }
  return 0;
}

inline cusolverStatus_t cusolverDnDpotrfBatched(cusolverDnHandle_t handle, cublasFillMode_t /*fill*/, long n,
                                                double** a, long lda, int* info, long count) {
  if (lda < n || !emulator::is_device_array(a, count) ||
      !emulator::is_device_memory(info, count * sizeof(int))) {
    return CUSOLVER_STATUS_INVALID_VALUE;
  }
  const auto work = [=] {
    for (long i = 0; i < count; ++i) info[i] = factor_lower(a[i], n, lda);
  };
  return handle->run(work, CUSOLVER_STATUS_INVALID_VALUE);
}

inline cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t /*handle*/, cublasFillMode_t /*fill*/,
                                                    int n, double* /*a*/, int /*lda*/, int* room) {
  *room = n;
  return {};
}

inline cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t fill, long n, double* a,
                                         long lda, double* work, long room, int* info) {
  if (fill != CUBLAS_FILL_MODE_LOWER || lda != n || room < n ||
      !emulator::is_device_memory(work, room * sizeof(double)) ||
      !emulator::is_device_memory(a, n * n * sizeof(double)) ||
      !emulator::is_device_memory(info, sizeof(int))) {
    return CUSOLVER_STATUS_INVALID_VALUE;
  }
  return handle->run([=] { *info = factor_lower(a, n, n); }, CUSOLVER_STATUS_INVALID_VALUE);
}
