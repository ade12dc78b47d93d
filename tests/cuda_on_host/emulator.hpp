// Runs the CUDA back end's own source on the host, for machines without a GPU.
//
// A block's threads are coroutines, and watch.hpp checks all that they load and store. Device memory starts
// as NaN, ends at a guard page, and is unreadable outside the kernels and copies of its own GPU. A launch, a
// copy or a release waits in its stream until something needs it. The headers in include/ stand in for the
// toolkit's. None of this checks the real libraries or instructions, registers or speed.
//
// Its settings are in the environment:
//   HETRA_EMULATED_ARCHITECTURE  750, 800 or the default 900
//   HETRA_EMULATED_MEMORY        each GPU's bytes, by default 64 GiB
//   HETRA_EMULATOR_FAULT         wrong (answers), no-kernel (for this card) or full (memory)
//   HETRA_EMULATOR_FAULT_AFTER   the launches that pass before that fault
//   HETRA_EMULATOR_DROP_BARRIER  FILE:LINE of a barrier to leave out, to show that the checks notice
//   HETRA_EMULATOR_RECORD        a file to which each process adds a line of JSON on what it ran
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <set>
#include <span>
#include <vector>

#include "watch.hpp"

namespace emulator {

constexpr int kDevices = 2;
constexpr int kMultiprocessors = 132;  ///< as an H100 has
constexpr unsigned kWarp = 32;

using Launches = std::vector<std::function<void()>>;

struct Stream {
  int device = 0;
  bool waits_for_default = false;
  std::size_t operations = 0;
  std::size_t downloaded_bytes = 0;
  std::deque<std::function<void()>> waiting;
  std::size_t done = 0;
  Launches* recording = nullptr;

  [[nodiscard]] std::size_t queued() const { return done + waiting.size(); }
  /// Until so many have been done in all.
  void finish(std::size_t count = -1);
  void enqueue(std::function<void()> work);
  /// For all that the other has been given so far.
  void wait_for(Stream& other, std::size_t count);
};

struct Event {
  int device = 0;
  Stream* stream = nullptr;
  std::size_t queued = 0;
};

struct Pool {
  int device = 0;
  std::size_t kept_bytes = 0;  ///< released, but not given back
};

struct Gpu {
  bool has_context = false;
  std::size_t bytes = 0, peak_bytes = 0;
  std::size_t kept_bytes = 0;  ///< by all its pools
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
  std::deque<Stream> streams;  ///< all that were ever made, since events and other streams may refer to them
};

Machine& machine();
/// The current GPU's number. As in CUDA, a thread without a context gets one on GPU 0.
int use_context();
/// Null and 1 are CUDA's names for the current GPU's default stream.
Stream& stream_of(Stream* handle);

/// Prints the cause, and ends the process.
[[noreturn]] void fail(const char* cause);

enum class Fault { None, Wrong, NoKernel, Full };
Fault fault();
/// As in __CUDA_ARCH__.
int architecture();
/// The same within a kernel.
int running_architecture();
std::size_t installed_bytes();
/// That a block may ask for.
std::size_t most_shared_bytes();

/// On the current GPU; null if there is no room.
void* allocate(std::size_t bytes, Pool* pool = nullptr);
/// The memory counts as free at once, as it does for a stream's later work, and goes when the stream gets
/// there.
void release(void* data, Stream& stream);
void trim(Pool& pool);
/// The GPU on which the range lies within one allocation, or -1.
int device_of(const void* data, std::size_t bytes);
/// That allocation, if it is on this GPU; else nothing.
std::span<const char> allocation_of(const void* data, std::size_t bytes, int device);

inline bool is_device_memory(const void* data, std::size_t bytes) {
  return device_of(data, bytes) == use_context();
}

inline bool is_device_array(const double* const* pointers, std::size_t count) {
  return is_device_memory(static_cast<const void*>(pointers), count * sizeof(double*));
}

/// Runs `work` with that GPU's memory readable and writable.
void on_device(int device, const std::function<void()>& work);

/// Calls `kernel` on copies of the arguments in the thread's own memory, and watches it.
template <class Kernel, class... Arguments>
void run_watched(Kernel kernel, Arguments... arguments) {
  watch::set_watching(true);
  kernel(arguments...);
  watch::set_watching(false);
}

/// `thread` is called for each thread of each block, and in turn calls `run_watched`.
void run_grid(int device, unsigned blocks, unsigned threads, std::size_t shared_bytes,
              const std::function<void()>& thread);
/// The same for threads that have nothing in common.
void run_items(int device, long count, const std::function<void(long)>& item);

unsigned thread_number();
unsigned block_number();
enum class Scope { Block, Warp };
/// It does nothing if HETRA_EMULATOR_DROP_BARRIER names its file and line.
void barrier(Scope scope, const char* file, int line);
double* dynamic_shared();

/// The target holds NaN until the thread has committed the copy and finished it.
void start_shared_copy(void* target, const void* source, std::size_t bytes);
void commit_shared_copies();
void finish_shared_copies();

/// That lane's value. The whole warp calls this together, and it orders no memory.
double shuffle(double value, int lane);

using Registers = std::array<double, 12>;
enum class Product { Double8x8x4, Double16x8x8, Half16x8x16 };
/// d += a b for the whole warp, where `operands` has this lane's registers of a and then those of b.
void multiply_add(Product shape, double* d, const Registers& operands);

}  // namespace emulator

// For tests that play the program around hetra.
extern "C" {
#pragma GCC visibility push(default)
emulator::Machine* emulator_machine();
/// The streams that have been made, and the bytes that pools hold though nothing uses them.
std::size_t emulator_count_streams();
std::size_t emulator_kept_bytes();
emulator::Stream* emulator_create_stream(int device);
/// Allocates on the stream's GPU, and queues a copy from `host`, which must stay until that is done.
void* emulator_produce(emulator::Stream* stream, const void* host, std::size_t bytes);
/// Makes the consumer, a stream of the same GPU, wait for what the producer has queued.
void emulator_order(emulator::Stream* producer, emulator::Stream* consumer);
#pragma GCC visibility pop
}
