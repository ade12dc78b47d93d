#pragma once

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <string>

#include "hetra/error.hpp"

namespace hetra {

/// What is installed, or the process's limit if that is less.
inline std::size_t machine_memory() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<std::size_t>(limit.rlim_cur, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

/// What the process may still map under its limit, or else what is installed.
inline std::size_t unused_memory() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  std::size_t pages = 0;
  if (limit.rlim_cur != RLIM_INFINITY) std::ifstream("/proc/self/statm") >> pages;
  return std::min(machine_memory(),
                  limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, pages * sysconf(_SC_PAGESIZE)));
}

inline std::string memory_text(double bytes) {
  return bytes < 0x1p30 ? fmt::format("{:.1f} MiB", bytes / 0x1p20)
                        : fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

/// `remedy` says how to make `what` smaller.
inline OutOfMemory shortage(std::string_view what, std::string_view remedy) {
  return OutOfMemory(
      fmt::format("out of memory: {} would not fit into {}; {}, or give the process more memory", what,
                  memory_text(static_cast<double>(machine_memory())), remedy));
}

/// Calls `work`, and explains a failed allocation in it, unless an inner call has done so.
template <class Work>
auto naming_shortage(std::string_view what, std::string_view remedy, const Work& work) try {
  return work();
} catch (const OutOfMemory&) {
  throw;
} catch (const std::bad_alloc&) {
  throw shortage(what, remedy);
}

/// For the front ends, which also meet failures that nothing has explained.
inline std::string shortage_message(const std::bad_alloc& failure) {
  return dynamic_cast<const OutOfMemory*>(&failure) != nullptr
             ? failure.what()
             : shortage("the work on this input", "use fewer rows, columns or threads").what();
}

}  // namespace hetra
