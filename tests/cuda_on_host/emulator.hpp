// Runs the CUDA back end's own source on the host, for machines without a GPU.
//
// A block's threads are coroutines. Warps run from barrier to barrier in shuffled order, so a missing barrier
// gives wrong results. Device memory starts as NaN, ends at a guard page, and is unreadable outside kernels
// and copies. A copy with pinned memory waits until something needs it. The headers in include/ stand in for
// the toolkit's. None of this checks the real libraries or instructions, resource limits or speed.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <set>
#include <span>
#include <vector>

namespace emulator {

constexpr int kDevices = 2;
inline int current_device = 0;
/// As in __CUDA_ARCH__. The variable HETRA_EMULATED_ARCHITECTURE sets it.
inline int architecture = 0;
inline std::set<const void*> pinned;

using Launches = std::vector<std::function<void()>>;

struct Stream {
  std::size_t operations = 0;
  std::size_t downloaded_bytes = 0;
  std::deque<std::function<void()>> waiting_copies;
  std::size_t copies_done = 0;
  Launches* recording = nullptr;

  /// Until so many have been done in all.
  void finish_copies(std::size_t count = -1) {
    for (; copies_done < count && !waiting_copies.empty(); ++copies_done) {
      waiting_copies.front()();
      waiting_copies.pop_front();
    }
  }
};

inline Stream& stream_of(Stream* handle) {
  static Stream usual;
  return handle != nullptr ? *handle : usual;
}

struct Event {
  Stream* stream = nullptr;
  std::size_t copies = 0;
};

void* allocate(std::size_t bytes);
void release(void* data);
/// Whether the range lies within one allocation.
bool is_device_memory(const void* data, std::size_t bytes);

inline bool is_device_array(const double* const* pointers, std::size_t count) {
  return is_device_memory(static_cast<const void*>(pointers), count * sizeof(double*));
}

/// Runs `work` with device memory readable and writable.
void on_device(const std::function<void()>& work);
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);
void barrier();

using Registers = std::array<double, 6>;
/// Gives each lane of a warp the values of all 32.
std::span<const Registers> exchange(const Registers& own);

}  // namespace emulator
