#pragma once

#include <dlfcn.h>

#include <filesystem>

namespace hetra {

#ifdef HETRA_STATIC
/// An archive's code lies in its caller's program, so this is the folder of the installation, unless the
/// environment's HETRA_MODULE_FOLDER names another.
std::filesystem::path module_folder();
#else
/// The folder "hetra" beside the library that calls this, wherever that has been put.
inline std::filesystem::path module_folder() {
  static const char anchor = 0;
  Dl_info library{};
  dladdr(&anchor, &library);
  return std::filesystem::path(library.dli_fname).parent_path() / "hetra";
}
#endif

}  // namespace hetra
