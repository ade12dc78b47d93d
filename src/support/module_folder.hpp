#pragma once

#include <dlfcn.h>

#include <filesystem>

namespace hetra {

/// The folder "hetra" beside the library that calls this, wherever that has been put.
inline std::filesystem::path module_folder() {
  static const char anchor = 0;
  Dl_info library{};
  dladdr(&anchor, &library);
  return std::filesystem::path(library.dli_fname).parent_path() / "hetra";
}

}  // namespace hetra
