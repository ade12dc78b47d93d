#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>

#include <limits>
#include <memory>
#include <string>
#include <type_traits>

#include "backend.hpp"
#include "hetra/error.hpp"

namespace hetra::backend::cuda {

/// Each throws a DeviceError that names `action` unless the call succeeded.
void check(cudaError_t status, const char* action);
void check(cublasStatus_t status, const char* action);
void check(cusolverStatus_t status, const char* action);

/// The part of the back end that is not arithmetic: one GPU with a stream, a memory pool and the libraries'
/// handles.
class Device : public Backend {
 public:
  /// Makes this GPU current, and gives the caller's back at the end of the scope.
  class Scope {
   public:
    explicit Scope(const Device& device) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    int previous_ = 0;
  };

  explicit Device(const Settings& settings);

  [[nodiscard]] std::string hardware() const override { return name_; }
  [[nodiscard]] bool on_host() const override { return false; }
  void* allocate(std::size_t bytes) override;
  void release(void* data) noexcept override;
  void upload(void* target, const void* host, std::size_t bytes) override;
  void download(void* host, const void* source, std::size_t bytes) override;
  void synchronize() override;

  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  /// The handles are made on first use: only the general paths need them, and they are slow to start.
  cublasHandle_t blas();
  cusolverDnHandle_t solver();

  /// Grids are one-dimensional, because the other two dimensions end at 65,535.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), Index blocks, int threads, const Arguments&... arguments) {
    if (blocks == 0) return;
    if (blocks > std::numeric_limits<int>::max())
      throw DeviceError("CUDA: the job needs more than 2^31 blocks");
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(static_cast<unsigned>(threads));
    config.stream = stream();
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  }

 private:
  template <auto destroy>
  struct Destroy {
    template <class Handle>
    void operator()(Handle handle) const {
      destroy(handle);
    }
  };
  template <class Handle, auto destroy>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

  int ordinal_ = 0;
  std::string name_;
  cudaStream_t stream_ = nullptr;
  Owned<cudaStream_t, cudaStreamDestroy> own_stream_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> solver_;
};

}  // namespace hetra::backend::cuda
