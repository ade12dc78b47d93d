#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace hetra {

/// Asks for pages of 2 MiB under a large array that is not yet written. Filling it then takes a
/// five-hundredth of the page faults. It is only advice, so a refusal is no error.
inline void prefer_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t kPage = std::size_t{2} << 20;
  if (bytes < 4 * kPage) return;
  const std::size_t skipped = kPage - reinterpret_cast<std::uintptr_t>(data) % kPage;
  madvise(static_cast<char*>(data) + skipped, (bytes - skipped) / kPage * kPage, MADV_HUGEPAGE);
}

}  // namespace hetra
