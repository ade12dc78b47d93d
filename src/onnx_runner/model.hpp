#pragma once

#include "hetra/io/model_file.hpp"

namespace hetra::io {

/// Loads the library, which reads the files that it needs then.
void start_onnx_runtime();
OpenModel open_in_onnx_runtime(std::string_view bytes, std::span<const std::string> columns);

}  // namespace hetra::io
