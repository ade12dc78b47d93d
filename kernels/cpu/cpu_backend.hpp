#pragma once

#include <memory>

#include "backend.hpp"

namespace hetra::backend::cpu {

/// The CPU back end, for the instruction set that this copy of it was compiled for.
std::unique_ptr<Backend> make_backend(Threads threads);

}  // namespace hetra::backend::cpu
