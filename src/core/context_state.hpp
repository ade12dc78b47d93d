#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "backend.hpp"
#include "hetra/context.hpp"

namespace hetra {

struct ContextState {
  ContextOptions options;
  std::unique_ptr<backend::Backend> cpu;
  std::unique_ptr<backend::Backend> cuda;
  std::optional<CudaStatus> cuda_status;  ///< set by the first attempt to start CUDA
  bool has_gpu_failed = false;            ///< rather than being absent
  std::string shortage;                   ///< why the current call has left the GPU, if for want of memory
  bool may_leave_gpu = false;             ///< whether Device::Auto placed the latest job
  bool has_told_of_fallback = false;

  ~ContextState();

  /// Without any check.
  [[nodiscard]] std::unique_ptr<backend::Backend> open_gpu() const;
  /// The back end stays, because arrays in its memory may.
  void give_up_gpu(const std::string& cause);
};

inline ContextState& state_of(const Context& context) { return *context.state_; }

/// By any context of the process, after which another starts quickly.
inline std::atomic<bool> has_started_cuda = false;

}  // namespace hetra
