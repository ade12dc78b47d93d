#pragma once

#include <array>
#include <cstddef>

#include "cuda/handles.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cuda {

/// Copies between ordinary host memory and the current GPU. The bus is several times as fast from pinned
/// memory, so a long copy goes through two pinned slots in turn: the host's threads work on one while the
/// other travels.
class PinnedStage {
 public:
  /// Shorter copies are left to the driver.
  static constexpr std::size_t kLeastBytes = std::size_t{1} << 18;

  explicit PinnedStage(Threads threads) : threads_(threads) {}

  /// Returns once `host` has been read, unless it is pinned itself and the copy is short.
  void upload(void* target, const void* host, std::size_t bytes, cudaStream_t stream);
  /// A short copy is complete only once the stream is.
  void download(void* host, const void* source, std::size_t bytes, cudaStream_t stream);

 private:
  struct Slot {
    Owned<char*, cudaFreeHost> bytes;
    Event travelled;
  };

  /// The next slot, once its last copy has arrived. It is pinned on first use.
  Slot& free_slot();
  void copy_on_host(void* target, const void* source, std::size_t bytes) const;

  Threads threads_;
  std::array<Slot, 2> slots_;
  std::size_t turn_ = 0;
};

}  // namespace hetra::backend::cuda
