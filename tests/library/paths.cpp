#include "paths.hpp"

namespace hetra::test {

std::filesystem::path source_folder() { return HETRA_SOURCE_DIR; }
const char* const kModuleFolder = HETRA_MODULE_DIR;
const char* const kEmulator = HETRA_CUDA_ON_HOST;

}  // namespace hetra::test
