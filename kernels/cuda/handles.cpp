#include "cuda/handles.hpp"

#include <string>

#include "faults.hpp"

namespace hetra::backend::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Otherwise the next Thrust call would report this error as its own.
  cudaGetLastError();
  const std::string message = std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw GpuFull(message);
  const bool lacks_code = status == cudaErrorNoKernelImageForDevice ||
                          status == cudaErrorInvalidDeviceFunction ||
                          status == cudaErrorUnsupportedPtxVersion;
  throw GpuFault(message +
                 (lacks_code ? "; build hetra for this GPU, with CMAKE_CUDA_ARCHITECTURES=native" : ""));
}

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      std::string("cuBLAS failed while ") + action + ": " + cublasGetStatusString(status);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw GpuFull(message);
  throw GpuFault(message);
}

void check(cusolverStatus_t status, const char* action) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  const std::string failed = std::string("cuSOLVER failed while ") + action;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw GpuFull(failed + ": out of memory");
  throw GpuFault(failed + ": status " + std::to_string(status));
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

}  // namespace hetra::backend::cuda
