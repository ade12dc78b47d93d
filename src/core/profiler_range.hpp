#pragma once

#include <memory>
#include <string>

namespace hetra {

/// A span of time that NVIDIA's profilers show under this name, in the NVTX domain "hetra". It lasts until
/// the last copy of the result is gone. Without a profiler, or in a build without NVTX's header, it does
/// nothing.
std::shared_ptr<void> profiler_range(const std::string& name);

}  // namespace hetra
