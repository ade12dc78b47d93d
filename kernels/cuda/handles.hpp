// CUDA's statuses as exceptions, and its handles as owners.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>

#include <memory>
#include <type_traits>

namespace hetra::backend::cuda {

/// Each throws a GpuFault that names `action` unless the call succeeded.
void check(cudaError_t status, const char* action);
void check(cublasStatus_t status, const char* action);
void check(cusolverStatus_t status, const char* action);

template <auto destroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle handle) const {
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// On the current GPU.
Event make_event();

}  // namespace hetra::backend::cuda
