// Runs the CUDA back end's own source on the host, for machines without a GPU. docs/methods/back-ends.md
// lists its settings.
//
// A block's threads are coroutines. Warps run from barrier to barrier in shuffled order, so a missing barrier
// gives wrong results. Device memory starts as NaN, ends at a guard page, and is unreadable outside the
// kernels and copies of its own GPU. An asynchronous copy waits until something needs it. The headers in
// include/ stand in for the toolkit's. None of this checks the real libraries or instructions, registers or
// speed.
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

using Launches = std::vector<std::function<void()>>;

/// A stream, or any other handle that belongs to one GPU.
struct Stream {
  int device = 0;
  bool waits_for_default = false;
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

struct Event {
  int device = 0;
  Stream* stream = nullptr;
  std::size_t copies = 0;
};

struct Gpu {
  bool has_context = false;
  std::size_t bytes = 0, peak_bytes = 0;
  Stream default_stream;
};

/// What the process has done so far.
struct Machine {
  std::array<Gpu, kDevices> gpus{Gpu{}, Gpu{.default_stream = {1}}};
  Gpu* current = nullptr;  ///< the thread's context
  std::size_t launches = 0;
  std::size_t waits = 0;       ///< for a stream, and so for its kernels
  std::size_t copy_waits = 0;  ///< for one part of a long copy
  std::set<const void*> pinned, kernels, kernels_with_more_shared;
};

Machine& machine();
/// The current GPU's number. As in CUDA, a thread without a context gets one on GPU 0.
int use_context();
/// Null and 1 are CUDA's names for the current GPU's default stream.
Stream& stream_of(Stream* handle);

enum class Fault { None, Wrong, NoKernel, Full };
Fault fault();
/// As in __CUDA_ARCH__.
int architecture();
/// The same, read once for each launch.
inline int running_architecture = 0;
std::size_t installed_bytes();
/// That a block may ask for.
std::size_t most_shared_bytes();

/// On the current GPU; null if there is no room.
void* allocate(std::size_t bytes);
void release(void* data);
/// The GPU on which the range lies within one allocation, or -1.
int device_of(const void* data, std::size_t bytes);

inline bool is_device_memory(const void* data, std::size_t bytes) {
  return device_of(data, bytes) == use_context();
}

inline bool is_device_array(const double* const* pointers, std::size_t count) {
  return is_device_memory(static_cast<const void*>(pointers), count * sizeof(double*));
}

/// Runs `work` with that GPU's memory readable and writable.
void on_device(int device, const std::function<void()>& work);
void run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes,
              const std::function<void()>& kernel);
void barrier();
double* dynamic_shared();

/// The target holds NaN until the thread has committed the copy and finished it.
void start_shared_copy(void* target, const void* source, std::size_t bytes);
void commit_shared_copies();
void finish_shared_copies();

using Registers = std::array<double, 6>;
/// Gives each lane of a warp the values of all 32.
std::span<const Registers> exchange(const Registers& own);

}  // namespace emulator

// For tests that play the program around hetra.
extern "C" {
#pragma GCC visibility push(default)
emulator::Machine* emulator_machine();
emulator::Stream* emulator_create_stream(int device);
/// Allocates on the stream's GPU, and queues a copy from `host`, which must stay until that is done.
void* emulator_produce(emulator::Stream* stream, const void* host, std::size_t bytes);
/// Makes the consumer, a stream of the same GPU, wait for what the producer has queued.
void emulator_order(emulator::Stream* producer, emulator::Stream* consumer);
#pragma GCC visibility pop
}
