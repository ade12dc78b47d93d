// Runs the CUDA back end's own source on the host, for machines without a GPU.
//
// A block's threads are coroutines that run from barrier to barrier in shuffled order, so a missing barrier
// gives wrong results. Device memory starts as NaN, ends at a guard page, and is unreadable outside kernels
// and copies. The headers in include/ stand in for the toolkit's. None of this checks the real libraries,
// warp-level behaviour, resource limits or speed.
#pragma once

#include <cstddef>
#include <functional>

namespace emulator {

constexpr int kDevices = 2;
inline int current_device = 0;

/// Counts what is queued on it.
struct Stream {
  std::size_t operations = 0;
  std::size_t downloaded_bytes = 0;
};

inline void note_use(Stream* stream, std::size_t downloaded_bytes) {
  if (stream == nullptr) return;
  ++stream->operations;
  stream->downloaded_bytes += downloaded_bytes;
}

void* allocate(std::size_t bytes);
void release(void* data);
/// Whether the range lies within one allocation.
bool is_device_memory(const void* data, std::size_t bytes);

/// Runs `work` with device memory readable and writable.
void on_device(const std::function<void()>& work);
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);
void barrier();

}  // namespace emulator
