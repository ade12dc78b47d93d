// What each runner provides: one library's way of opening a model.
#pragma once

#include "learnware/models/readers/formats.hpp"

namespace hetra::io {

/// Loads the library, which reads the files that it needs then.
void start_library();

/// `width` is the specification's, for a file that leaves it open. `settings` are each runner's own:
/// LightGBM's are the specification's categories.
RawModel open_in_library(const std::string& bytes, Index width, Names settings);

}  // namespace hetra::io
