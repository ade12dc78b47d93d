#include <cuda_runtime.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "emulator.hpp"

dim3 threadIdx;
dim3 blockIdx;

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = std::size_t{64} << 10;
constexpr unsigned kWarp = 32;

enum class Stop { Barrier, Exchange, End };

struct SharedCopy {
  void* target;
  const void* source;
  std::size_t bytes;
};

struct Thread {
  std::jmp_buf place{};
  std::unique_ptr<char[]> stack;
  Stop stop = Stop::Barrier;
  std::vector<SharedCopy> copies;
  std::size_t committed = 0;
};

std::jmp_buf scheduler;
std::array<Thread, 1024> block;
const std::function<void()>* running_kernel = nullptr;
double* launch_shared = nullptr;
// One warp runs at a time. Its lanes offer the next values while others still read the last.
std::array<std::array<Registers, kWarp>, 2> offers;
std::size_t turn = 0;
std::minstd_rand shuffler(1);

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): swapcontext makes a system call, and takes ten times as long.
void pause_at(Stop stop) {
  block[threadIdx.x].stop = stop;
  if (_setjmp(block[threadIdx.x].place) == 0) _longjmp(scheduler, 1);
}

void run_thread() {
  for (;;) {
    (*running_kernel)();
    // A copy that outlives its block could land in the next one's memory.
    if (!block[threadIdx.x].copies.empty()) std::abort();
    pause_at(Stop::End);
  }
}

/// Runs the thread up to its next stop.
[[gnu::noinline]] void resume(Thread& thread) {
  if (_setjmp(scheduler) != 0) return;
  if (thread.stack) _longjmp(thread.place, 1);
  thread.stack = std::make_unique<char[]>(kStackBytes);
  ucontext_t start{};
  getcontext(&start);
  start.uc_stack = {.ss_sp = thread.stack.get(), .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&start, run_thread, 0);
  setcontext(&start);
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

std::vector<unsigned> shuffled(unsigned count) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0U);
  std::shuffle(numbers.begin(), numbers.end(), shuffler);
  return numbers;
}

/// Up to the next barrier. Returns whether any lane is left.
bool run_warp(unsigned warp) {
  const auto lanes = std::span(block).subspan(warp * kWarp, kWarp);
  const auto stopped_at = [&](Stop stop) { return std::ranges::count(lanes, stop, &Thread::stop); };
  const auto order = shuffled(kWarp);
  do {
    ++turn;
    for (const unsigned lane : order) {
      threadIdx.x = warp * kWarp + lane;
      if (lanes[lane].stop != Stop::End) resume(lanes[lane]);
    }
    // On a GPU, an exchange that some lanes miss hangs or gives nonsense.
    if (stopped_at(Stop::Exchange) % kWarp != 0) std::abort();
  } while (lanes[0].stop == Stop::Exchange);
  return stopped_at(Stop::Barrier) > 0;
}

}  // namespace

void barrier() { pause_at(Stop::Barrier); }

double* dynamic_shared() { return launch_shared; }

void start_shared_copy(void* target, const void* source, std::size_t bytes) {
  if ((reinterpret_cast<std::uintptr_t>(target) | reinterpret_cast<std::uintptr_t>(source)) % bytes != 0)
    std::abort();
  std::memset(target, 0xff, bytes);
  block[threadIdx.x].copies.push_back({target, source, bytes});
}

void commit_shared_copies() { block[threadIdx.x].committed = block[threadIdx.x].copies.size(); }

void finish_shared_copies() {
  Thread& thread = block[threadIdx.x];
  const auto end = thread.copies.begin() + static_cast<std::ptrdiff_t>(std::exchange(thread.committed, 0));
  for (auto copy = thread.copies.begin(); copy != end; ++copy)
    std::memcpy(copy->target, copy->source, copy->bytes);
  thread.copies.erase(thread.copies.begin(), end);
}

std::span<const Registers> exchange(const Registers& own) {
  auto& offered = offers[turn % 2];
  offered[threadIdx.x % kWarp] = own;
  pause_at(Stop::Exchange);
  return offered;
}

void run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes,
              const std::function<void()>& kernel) {
  running_kernel = &kernel;
  running_architecture = architecture();
  // With a canary behind what was asked for.
  const std::size_t cells = shared_bytes / sizeof(double);
  std::vector<double> shared(cells + 1024, NAN);
  launch_shared = shared.data();
  for (const unsigned index : shuffled(blocks)) {
    blockIdx.x = index;
    std::fill_n(shared.begin(), cells, NAN);
    std::for_each_n(block.begin(), threads, [](Thread& thread) { thread.stop = Stop::Barrier; });
    for (bool is_running = true; is_running;) {
      is_running = false;
      for (const unsigned warp : shuffled(threads / kWarp)) is_running = run_warp(warp) || is_running;
    }
  }
  if (!std::ranges::all_of(std::span(shared).subspan(cells), [](double cell) { return std::isnan(cell); }))
    std::abort();
}

}  // namespace emulator
