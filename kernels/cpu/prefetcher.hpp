#pragma once

#include <algorithm>

#include "shared/rows.hpp"

namespace hetra::backend::cpu {

/// Brings what is needed next into the second-level cache, a share at each turn, so that the wait for memory
/// hides behind arithmetic.
class Prefetcher {
 public:
  template <class T>
  Prefetcher(const T* values, Index count, Index turns)
      : bytes_(reinterpret_cast<const char*>(values)),
        size_(count * sizeof(T)),
        share_(round_up(ceil_div(size_, turns), kLine)) {}

  void take_turn() {
    for (const Index end = std::min(size_, done_ + share_); done_ < end; done_ += kLine)
      __builtin_prefetch(bytes_ + done_, 0, 2);
  }

 private:
  static constexpr Index kLine = 64;
  const char* bytes_;
  Index size_;
  Index share_;
  Index done_ = 0;
};

}  // namespace hetra::backend::cpu
