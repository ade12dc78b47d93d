#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "hetra/context.hpp"

namespace hetra::fuzz {

/// Calls work(context). Any failure but one of hetra's errors is a finding.
template <class Work>
void attempt(const Work& work) {
  static const Context context({.device = Device::Cpu, .threads = 1});
  try {
    work(context);
  } catch (const Error&) {
    return;
  }
}

/// Likewise calls read(context, path) with a file of these bytes.
template <class Read>
int try_file(const std::uint8_t* bytes, std::size_t size, const Read& read) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes, size, 0) != static_cast<ssize_t>(size)) std::abort();
  attempt([&](const Context& context) { read(context, "/proc/self/fd/" + std::to_string(file)); });
  return 0;
}

}  // namespace hetra::fuzz
