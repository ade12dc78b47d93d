#pragma once

#include <memory>

#include "backend.hpp"

namespace hetra::backend::reference {

/// A back end that follows the definitions, slowly. Its answers are the known ones that a check compares
/// with. Tasks are their own definitions, and run one item after another.
std::unique_ptr<Backend> make_backend();

}  // namespace hetra::backend::reference
