// Specifications as JSON files. docs/reference/files.md describes them.
#pragma once

#include <string>

#include "hetra/spec.hpp"

namespace hetra::io {

/// Also reads the table specifications of the Python `learnware` package, which name no columns.
HETRA_API learnware::Spec load_spec(const std::string& path);
HETRA_API void save_spec(const learnware::Spec& spec, const std::string& path);

/// The same for the contents of such a file. `source` names them in messages.
HETRA_API learnware::Spec spec_from_bytes(std::string_view bytes, std::string_view source = "the bytes");
HETRA_API std::string to_bytes(const learnware::Spec& spec);

/// JSON such as {"age": [0, 110], "rooms": [1, 2, 3], "sex": ["F", "M"]}.
HETRA_API learnware::Schema load_schema(const std::string& path);

}  // namespace hetra::io
