// Which of hetra's files a file is.
#pragma once

#include <string>

#include "hetra/error.hpp"

namespace hetra::io {

enum class FileKind { Model, Specification, Summaries, Regression, Predictor, Market };

/// From its contents. Whatever is none of the others is taken for a model, whose reader then says what is
/// wrong.
HETRA_API FileKind kind_of_file(const std::string& path);

}  // namespace hetra::io
