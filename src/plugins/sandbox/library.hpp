// What each runner provides: one library's way of opening a model.
#pragma once

#include "learnware/models/readers/formats.hpp"

namespace hetra::io {

/// Loads the library, which reads the files that it needs then.
void start_library();

RawModel open_in_library(const std::string& bytes, const Reading& reading);

}  // namespace hetra::io
