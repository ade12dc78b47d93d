#include "jobs/outputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "hetra/io/market_file.hpp"
#include "hetra/io/output_file.hpp"

namespace hetra::jobs {
namespace {

/// Of a regular file, which for "-" is the one that the shell has put behind that stream.
std::optional<std::pair<dev_t, ino_t>> identity_of(const std::string& path, int stream) {
  struct stat found {};
  if ((path == "-" ? fstat(stream, &found) : stat(path.c_str(), &found)) != 0 || !S_ISREG(found.st_mode))
    return std::nullopt;
  return std::pair(found.st_dev, found.st_ino);
}

bool is_inside(const std::string& path, const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (path.empty() || path == "-" || folder == "-" || !fs::is_directory(folder, unknown)) return false;
  const fs::path way = fs::relative(fs::absolute(path), folder, unknown);
  return !way.empty() && *way.begin() != "..";
}

}  // namespace

void require_safe_output(const std::string& option, const std::string& path,
                         std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    if (is_inside(path, input))
      throw InvalidArgument(fmt::format("{} would become part of the input {}", path, input));
  }
  const auto output = identity_of(path, STDOUT_FILENO);
  if (!output) return;
  for (const std::string& input : inputs) {
    if (identity_of(input, STDIN_FILENO) != output) continue;
    const std::string name = input == "-" ? path : input;
    throw InvalidArgument(path == "-" ? "standard output is the input " + name
                                      : fmt::format("{} would replace the input {}", option, name));
  }
  if (path == "-") return;
  io::require_writable(path);
  if (io::is_market(path))
    throw InvalidArgument(
        fmt::format("{} would replace the market {}; choose another name, or delete it first", option, path));
}

}  // namespace hetra::jobs
