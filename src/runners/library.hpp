// What each runner provides: one library's way of opening a model.
#pragma once

#include "storage/models/formats.hpp"

namespace hetra::io {

/// Loads the library, which reads the files that it needs then.
void start_library();

/// `width` and `categories` are the specification's, for what the file leaves open.
RawModel open_in_library(const std::string& bytes, Index width, Names categories);

}  // namespace hetra::io
