// Opens back ends. The baseline CPU back end is built in; the others are modules in one folder, so that a
// program runs only code its processor has, and starts without CUDA's libraries.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backend.hpp"

namespace hetra::backend {

/// The levels that this build has and this processor runs, best first; the last is "baseline".
std::vector<std::string> cpu_levels(const std::filesystem::path& modules);

/// The level that HETRA_CPU_LEVEL names, or else the best.
std::string chosen_cpu_level(const std::filesystem::path& modules);

/// These throw a DeviceError that says why the back end is not available.
std::unique_ptr<Backend> open_cpu(const std::filesystem::path& modules, const std::string& level,
                                  int threads);
std::unique_ptr<Backend> open_cuda(const std::filesystem::path& modules, const Settings& settings = {});
std::unique_ptr<Backend> open_module(const std::filesystem::path& file, const Settings& settings);

bool cuda_is_built(const std::filesystem::path& modules);
/// Whether HETRA_CUDA_MODULE names a module to use in its place, such as the emulator.
bool cuda_is_replaced();
/// Whether `open_cuda` would get as far as starting it.
bool cuda_is_installed(const std::filesystem::path& modules);

}  // namespace hetra::backend
