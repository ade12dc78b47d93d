#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace hetra {

/// MurmurHash64A, which unlike the standard library's hash is the same everywhere. Samples of domains and the
/// keys in market files rest on it, so neither it nor its seed may change.
inline std::uint64_t stable_hash(std::string_view bytes) {
  constexpr std::uint64_t kSeed = 0xc70f6907;
  constexpr std::uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto folded = [](std::uint64_t word) { return word ^ (word >> 47); };
  std::uint64_t hash = kSeed ^ (bytes.size() * kMultiplier);
  while (!bytes.empty()) {
    const std::size_t size = std::min<std::size_t>(bytes.size(), 8);
    std::uint64_t word = 0;
    for (std::size_t k = 0; k < size; ++k)
      word |= std::uint64_t{static_cast<unsigned char>(bytes[k])} << 8 * k;
    hash = (hash ^ (size == 8 ? folded(word * kMultiplier) * kMultiplier : word)) * kMultiplier;
    bytes.remove_prefix(size);
  }
  return folded(folded(hash) * kMultiplier);
}

}  // namespace hetra
