#pragma once

#include <functional>
#include <limits>
#include <string>

#include "backend.hpp"
#include "cuda/handles.hpp"
#include "cuda/pinned_stage.hpp"
#include "hetra/error.hpp"

namespace hetra::backend::cuda {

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

  using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

  explicit Device(const Settings& settings);

  [[nodiscard]] std::string hardware() const override { return name_; }
  [[nodiscard]] bool on_host() const override { return false; }
  void* allocate(std::size_t bytes) override;
  void release(void* data) noexcept override;
  void* upload(const void* host, std::size_t bytes) override;
  void download(void* host, const void* source, std::size_t bytes) override;
  void synchronize() override;

  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] Index multiprocessors() const { return multiprocessors_; }
  /// The handles are made on first use: only the general paths need them, and they are slow to start.
  cublasHandle_t blas();
  cusolverDnHandle_t solver();

  /// The launches that `work` makes, not run but kept, so that one call can queue them all.
  [[nodiscard]] Graph record(const std::function<void()>& work);
  void replay(const Graph& graph);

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
  int ordinal_ = 0;
  std::string name_;
  Index multiprocessors_ = 0;
  cudaStream_t stream_ = nullptr;
  Owned<cudaStream_t, cudaStreamDestroy> own_stream_;
  /// Runs beside `stream_`, for uploads and for recording.
  Owned<cudaStream_t, cudaStreamDestroy> side_stream_;
  Event uploaded_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  PinnedStage stage_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> solver_;
};

}  // namespace hetra::backend::cuda
