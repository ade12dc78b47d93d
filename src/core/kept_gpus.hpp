// The GPU back ends that wait between one context and the next; see `ContextOptions::keeps_gpu`.
#pragma once

#include <memory>

#include "backend.hpp"

namespace hetra {

/// It replaces one that is kept for the same GPU.
void keep_gpu(std::unique_ptr<backend::Backend> gpu);

/// Null unless one suits the settings.
std::unique_ptr<backend::Backend> take_kept_gpu(const backend::Settings& settings);

}  // namespace hetra
