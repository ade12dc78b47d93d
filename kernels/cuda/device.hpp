#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "backend.hpp"
#include "cuda/handles.hpp"
#include "cuda/pinned_stage.hpp"
#include "faults.hpp"

namespace hetra::backend::cuda {

/// The part of the back end that is not arithmetic: one GPU with a stream, a memory pool and the libraries'
/// handles.
class Device : public Backend {
 public:
  /// Makes this GPU current, and gives the thread its former context back at the end of the scope. That may
  /// be none: going back by cudaSetDevice would create one on GPU 0, which takes about 500 MiB there.
  class Scope {
   public:
    explicit Scope(const Device& device) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    void* previous_;
  };

  using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

  struct Grid {
    Index blocks;
    int threads;
    Index shared_bytes = 0;
  };

  explicit Device(const Settings& settings);
  ~Device() override;

  [[nodiscard]] std::string hardware() const override { return name_; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const override { return details_; }
  [[nodiscard]] bool on_host() const override { return false; }
  void* allocate(std::size_t bytes) override;
  void release(void* data) noexcept override;
  void* upload(const void* host, std::size_t bytes) override;
  void download(void* host, const void* source, std::size_t bytes) override;
  void synchronize() override;
  void trim() override;
  [[nodiscard]] bool resume(const Settings& settings) override;
  void require_own(const void* data) const override;

  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] Index multiprocessors() const { return multiprocessors_; }
  /// That a block may ask for at its launch.
  [[nodiscard]] Index most_shared_bytes() const { return most_shared_bytes_; }
  /// The handles are made on first use: only the general paths need them, and they are slow to start.
  cublasHandle_t blas();
  cusolverDnHandle_t solver();

  /// The launches that `work` makes, not run but kept, so that one call can queue them all.
  [[nodiscard]] Graph record(const std::function<void()>& work);
  void replay(const Graph& graph);

  /// Grids are one-dimensional, because the other two dimensions end at 65,535.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), const Grid& grid, const Arguments&... arguments) {
    if (grid.blocks == 0) return;
    if (grid.blocks > std::numeric_limits<int>::max())
      throw GpuFault("CUDA: the job needs more than 2^31 blocks");
    // Always the same limit, because other threads launch the same kernels.
    if (grid.shared_bytes > kSharedBytesUnasked) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(most_shared_bytes_)),
            "asking for shared memory");
    }
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
    config.blockDim = dim3(static_cast<unsigned>(grid.threads));
    config.dynamicSmemBytes = static_cast<std::size_t>(grid.shared_bytes);
    config.stream = stream();
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), Index blocks, int threads, const Arguments&... arguments) {
    launch(kernel, Grid{blocks, threads}, arguments...);
  }

 private:
  static constexpr Index kSharedBytesUnasked = 48 << 10;

  void read_properties();
  /// `kept` bytes are the pool's, and so not free but at hand.
  void measure_memory(std::size_t kept);
  void create_pool();

  Settings settings_;
  int ordinal_;
  /// Set while the members below are made and destroyed, which needs this GPU to be current.
  std::optional<Scope> lifetime_scope_;
  std::string name_;
  std::vector<std::pair<std::string, std::string>> details_;
  Index multiprocessors_ = 0;
  Index most_shared_bytes_ = 0;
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
