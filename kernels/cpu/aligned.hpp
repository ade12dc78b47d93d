// Memory that starts on a cache line, so that no vector straddles two. It is cut from a plain allocation:
// glibc before 2.38 seldom reuses a freed aligned block, so a loop over chunks could keep them all resident.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "shared/rows.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

namespace hetra::backend::cpu {

/// The byte before the result says how far back the allocation starts.
inline void* allocate_aligned(std::size_t bytes) {
  constexpr std::size_t kLine = 64;
  auto* block = static_cast<unsigned char*>(::operator new(bytes + kLine));
  const std::size_t skipped = kLine - reinterpret_cast<std::uintptr_t>(block) % kLine;
  block[skipped - 1] = static_cast<unsigned char>(skipped);
#ifdef ASAN_POISON_MEMORY_REGION
  ASAN_POISON_MEMORY_REGION(block + skipped + bytes, kLine - skipped);
#endif
  return block + skipped;
}

inline void release_aligned(void* data) noexcept {
  auto* start = static_cast<unsigned char*>(data);
  ::operator delete(start - start[-1]);
}

/// An array of zeros.
template <class T>
class Aligned {
 public:
  explicit Aligned(Index size)
      : values_(static_cast<T*>(allocate_aligned(size * sizeof(T))), release_aligned) {
    std::fill_n(data(), size, T{});
  }

  [[nodiscard]] T* data() { return values_.get(); }
  [[nodiscard]] const T* data() const { return values_.get(); }

 private:
  std::unique_ptr<T, void (*)(void*)> values_;
};

}  // namespace hetra::backend::cpu
