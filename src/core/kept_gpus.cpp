#include "core/kept_gpus.hpp"

#include <map>
#include <mutex>

#include "hetra/context.hpp"
#include "loader.hpp"

namespace hetra {
namespace {

struct KeptGpus {
  std::mutex mutex;
  /// By whether a replacement stands for the CUDA module, and by the GPU's number.
  std::map<std::pair<bool, std::string>, std::unique_ptr<backend::Backend>> gpus;
};

KeptGpus& kept_gpus() {
  // Never destroyed: at the process's end, CUDA may have gone first.
  static auto* const kept = new KeptGpus;
  return *kept;
}

}  // namespace

void keep_gpu(std::unique_ptr<backend::Backend> gpu) {
  const std::pair key(backend::cuda_is_replaced(), gpu->details().at(0).second);
  const std::scoped_lock lock(kept_gpus().mutex);
  kept_gpus().gpus[key] = std::move(gpu);
}

std::unique_ptr<backend::Backend> take_kept_gpu(const backend::Settings& settings) {
  auto& [mutex, gpus] = kept_gpus();
  const std::scoped_lock lock(mutex);
  for (auto& [key, gpu] : gpus) {
    if (gpu && key.first == backend::cuda_is_replaced() && gpu->resume(settings)) return std::move(gpu);
  }
  return nullptr;
}

void release_kept_gpus() {
  const std::scoped_lock lock(kept_gpus().mutex);
  kept_gpus().gpus.clear();
}

}  // namespace hetra
