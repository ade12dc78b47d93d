#include <cuda_runtime.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "emulator.hpp"

dim3 threadIdx;
dim3 blockIdx;

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = std::size_t{64} << 10;
constexpr unsigned kWarp = 32;

enum class Stop { Barrier, Exchange, End };

struct Thread {
  ucontext_t context{};
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  Stop stop = Stop::Barrier;
};

ucontext_t scheduler;
std::vector<Thread> block;
const std::function<void()>* running_kernel = nullptr;
// One warp runs at a time. Its lanes offer the next values while others still read the last.
std::array<Registers, kWarp> offered, exchanged;
std::minstd_rand shuffler(1);

void run_thread() {
  (*running_kernel)();
  block[threadIdx.x].stop = Stop::End;
}

void restart(Thread& thread) {
  thread.stop = Stop::Barrier;
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_flags = 0, .ss_size = kStackBytes};
  thread.context.uc_link = &scheduler;
  makecontext(&thread.context, run_thread, 0);
}

void pause_at(Stop stop) {
  block[threadIdx.x].stop = stop;
  swapcontext(&block[threadIdx.x].context, &scheduler);
}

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
    exchanged = offered;
    for (const unsigned lane : order) {
      threadIdx.x = warp * kWarp + lane;
      if (lanes[lane].stop != Stop::End) swapcontext(&scheduler, &lanes[lane].context);
    }
    // On a GPU, an exchange that some lanes miss hangs or gives nonsense.
    if (stopped_at(Stop::Exchange) % kWarp != 0) std::abort();
  } while (lanes[0].stop == Stop::Exchange);
  return stopped_at(Stop::Barrier) > 0;
}

}  // namespace

void barrier() { pause_at(Stop::Barrier); }

std::span<const Registers> exchange(const Registers& own) {
  offered[threadIdx.x % kWarp] = own;
  pause_at(Stop::Exchange);
  return exchanged;
}

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  if (block.size() < threads) block.resize(threads);
  running_kernel = &kernel;
  const char* chosen = std::getenv("HETRA_EMULATED_ARCHITECTURE");
  architecture = chosen != nullptr ? std::stoi(chosen) : 900;
  on_device([&] {
    for (const unsigned index : shuffled(blocks)) {
      blockIdx.x = index;
      std::for_each_n(block.begin(), threads, restart);
      for (bool is_running = true; is_running;) {
        is_running = false;
        for (const unsigned warp : shuffled(threads / kWarp)) is_running = run_warp(warp) || is_running;
      }
    }
  });
}

}  // namespace emulator
