// Specifications as JSON files. docs/formats.md describes them.
#pragma once

#include <string>

#include "hetra/spec.hpp"

namespace hetra::io {

/// Also reads the table specifications of the Python `learnware` package, which name no columns.
HETRA_API learnware::Spec load_spec(const std::string& path);
HETRA_API void save_spec(const learnware::Spec& spec, const std::string& path);

}  // namespace hetra::io
