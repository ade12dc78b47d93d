#include "cuda/handles.hpp"

#include <string>

#include "hetra/error.hpp"

namespace hetra::backend::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Otherwise the next Thrust call would report this error as its own.
  cudaGetLastError();
  throw DeviceError(std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw DeviceError(std::string("cuBLAS failed while ") + action + ": " + cublasGetStatusString(status));
}

void check(cusolverStatus_t status, const char* action) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw DeviceError(std::string("cuSOLVER failed while ") + action + ": status " + std::to_string(status));
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

}  // namespace hetra::backend::cuda
