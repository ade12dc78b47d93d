#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "backend.hpp"
#include "hetra/context.hpp"

namespace hetra {

struct Context::State {
  ContextOptions options;
  std::unique_ptr<backend::Backend> cpu;
  std::unique_ptr<backend::Backend> cuda;
  std::optional<CudaStatus> cuda_status;  ///< set by the first attempt to start CUDA
};

/// By any context of the process, after which another starts quickly.
inline std::atomic<bool> has_started_cuda = false;

}  // namespace hetra
