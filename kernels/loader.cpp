#include "loader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "cpu/cpu_backend.hpp"
#include "hetra/error.hpp"

namespace hetra::backend {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCudaModule = "cuda.so";

std::vector<std::string> processor_levels() {
  std::vector<std::string> levels;
#ifdef __x86_64__
  const bool v3 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    levels.emplace_back("x86-64-v4");
  }
  if (v3) levels.emplace_back("x86-64-v3");
#endif
  return levels;
}

const char* cuda_replacement() { return std::getenv("HETRA_CUDA_MODULE"); }

bool has_driver() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr; }

}  // namespace

std::vector<std::string> cpu_levels(const fs::path& modules) {
  auto levels = processor_levels();
  std::erase_if(levels, [&](const std::string& level) { return !fs::exists(modules / (level + ".so")); });
  levels.emplace_back("baseline");
  return levels;
}

std::string chosen_cpu_level(const fs::path& modules) {
  const char* forced = std::getenv("HETRA_CPU_LEVEL");
  return forced != nullptr && *forced != '\0' ? forced : cpu_levels(modules).front();
}

std::unique_ptr<Backend> open_module(const fs::path& file, const Settings& settings) {
  // Never closed: exceptions in flight may outlive the back end.
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, "hetra_create_backend") : nullptr;
  if (entry == nullptr) throw DeviceError(std::string("cannot load a back end: ") + dlerror());
  return std::unique_ptr<Backend>(reinterpret_cast<decltype(&hetra_create_backend)>(entry)(&settings));
}

std::unique_ptr<Backend> open_cpu(const fs::path& modules, const std::string& level, int threads) {
  if (level == "baseline") return cpu::make_backend(threads);
  const auto levels = cpu_levels(modules);
  if (std::find(levels.begin(), levels.end(), level) == levels.end()) {
    std::string choices;
    for (const auto& choice : levels) choices += (choices.empty() ? "" : ", ") + choice;
    throw DeviceError("the CPU level '" + level + "' is not available; this machine runs " + choices);
  }
  return open_module(modules / (level + ".so"), {threads});
}

bool cuda_is_built(const fs::path& modules) { return fs::exists(modules / kCudaModule); }

bool cuda_is_replaced() { return cuda_replacement() != nullptr; }

bool cuda_is_installed(const fs::path& modules) {
  return cuda_is_replaced() || (cuda_is_built(modules) && has_driver());
}

std::unique_ptr<Backend> open_cuda(const fs::path& modules, const Settings& settings) {
  if (const char* replacement = cuda_replacement()) return open_module(replacement, settings);
  if (!cuda_is_built(modules)) throw DeviceError("this build was made without the CUDA toolkit");
  // Asked first, because loading cuBLAS and cuSOLVER takes long and needs them installed.
  if (!has_driver()) {
    throw DeviceError("no NVIDIA driver is installed (libcuda.so.1 was not found)");
  }
  try {
    return open_module(modules / kCudaModule, settings);
  } catch (const DeviceError& error) {
    if (std::string_view(error.what()).find("cannot open shared object") == std::string_view::npos) throw;
    throw DeviceError(std::string(error.what()) + ". With pip, install hetra[cuda]");
  }
}

}  // namespace hetra::backend
