// Where this checkout and its build are.
#pragma once

#include <filesystem>

namespace hetra::test {

std::filesystem::path source_folder();
extern const char* const kModuleFolder;
extern const char* const kEmulator;

}  // namespace hetra::test
