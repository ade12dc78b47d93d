// A block's threads as coroutines. Its warps run one at a time, in shuffled order, from barrier to barrier.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "emulator.hpp"
#include "fragment_layouts.hpp"

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = std::size_t{64} << 10;

enum class Stop { Barrier, WarpBarrier, Exchange, End };

struct SharedCopy {
  void* target;
  const void* source;
  std::size_t bytes;
  const void* code;
};

struct Thread {
  std::jmp_buf place{};
  std::unique_ptr<char[]> stack;
  Stop stop = Stop::Barrier;
  std::vector<SharedCopy> copies;
  std::size_t committed = 0;
};

struct Launch {
  const std::function<void()>* kernel = nullptr;
  double* shared = nullptr;
  int architecture = 0;
  std::string dropped_barrier;
  unsigned block = 0, thread = 0;
};

std::jmp_buf scheduler;
std::array<Thread, 1024> block;
Launch launch;
// One warp runs at a time. Its lanes offer the next values while others still read the last.
std::array<std::array<Registers, kWarp>, 2> offers;
std::size_t turn = 0;
std::minstd_rand shuffler(1);

/// For the emulator's own work on behalf of a kernel.
class Unwatched {
 public:
  Unwatched() = default;
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched() { watch::set_watching(was_watching_); }

 private:
  bool was_watching_ = watch::set_watching(false);
};

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): swapcontext makes a system call, and takes ten times as long.
void pause_at(Stop stop) {
  block[launch.thread].stop = stop;
  if (_setjmp(block[launch.thread].place) == 0) _longjmp(scheduler, 1);
}

void run_thread() {
  for (;;) {
    (*launch.kernel)();
    if (!block[launch.thread].copies.empty()) fail("a copy to shared memory outlives its block");
    pause_at(Stop::End);
  }
}

/// Runs the thread up to its next stop.
[[gnu::noinline]] void resume(Thread& thread) {
  if (_setjmp(scheduler) != 0) return;
  const bool has_started = thread.stack != nullptr;
  if (!has_started) thread.stack = std::make_unique<char[]>(kStackBytes);
  watch::enter_thread(launch.thread, thread.stack.get(), kStackBytes);
  if (has_started) _longjmp(thread.place, 1);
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

/// Up to the block's next barrier. Returns whether any lane is left.
bool run_warp(unsigned warp) {
  const auto lanes = std::span(block).subspan(warp * kWarp, kWarp);
  const auto stopped_at = [&](Stop stop) { return std::ranges::count(lanes, stop, &Thread::stop); };
  const auto order = shuffled(kWarp);
  do {
    if (lanes[0].stop != Stop::Exchange) watch::begin_stretch();
    ++turn;
    for (const unsigned lane : order) {
      launch.thread = warp * kWarp + lane;
      if (lanes[lane].stop != Stop::End) resume(lanes[lane]);
    }
    if (stopped_at(Stop::Exchange) % kWarp != 0 || stopped_at(Stop::WarpBarrier) % kWarp != 0)
      fail("some lanes miss a shuffle or a barrier of their warp, which on a GPU hangs or gives nonsense");
  } while (lanes[0].stop == Stop::Exchange || lanes[0].stop == Stop::WarpBarrier);
  return stopped_at(Stop::Barrier) > 0;
}

/// Gives each lane of a warp the values of all 32.
const Registers* exchange(const Registers& own) {
  auto& offered = offers[turn % 2];
  offered[launch.thread % kWarp] = own;
  pause_at(Stop::Exchange);
  return offered.data();
}

struct Holder {
  int lane, number;
};

/// For each entry of a matrix, who holds it.
template <std::size_t Each>
constexpr auto holders_of(const int (&entries)[kWarp][Each]) {
  std::array<Holder, kWarp * Each> holders{};
  for (int lane = 0; lane < static_cast<int>(kWarp); ++lane) {
    for (int r = 0; r < static_cast<int>(Each); ++r) holders.at(entries[lane][r]) = {lane, r};
  }
  return holders;
}

template <class Layout>
void multiply_add(double* d, const Registers* lanes) {
  static constexpr auto kOfA = holders_of(Layout::kA);
  static constexpr auto kOfB = holders_of(Layout::kB);
  constexpr int kFirstOfB = std::size(Layout::kA[0]);
  for (const int entry : Layout::kC[launch.thread % kWarp]) {
    double sum = *d;
    for (int k = 0; k < Layout::kK; ++k) {
      const Holder a = kOfA[entry % Layout::kM + Layout::kM * k];
      const Holder b = kOfB[entry / Layout::kM + Layout::kN * k];
      sum += lanes[a.lane][a.number] * lanes[b.lane][kFirstOfB + b.number];
    }
    *d++ = sum;
  }
}

}  // namespace

unsigned thread_number() { return launch.thread; }
unsigned block_number() { return launch.block; }
int running_architecture() { return launch.architecture; }
double* dynamic_shared() { return launch.shared; }

void barrier(Scope scope, const char* file, int line) {
  const Unwatched unwatched;
  if (!launch.dropped_barrier.empty() &&
      (file + (":" + std::to_string(line))).ends_with(launch.dropped_barrier))
    return;
  pause_at(scope == Scope::Block ? Stop::Barrier : Stop::WarpBarrier);
}

double shuffle(double value, int lane) {
  const Unwatched unwatched;
  return exchange({value})[lane][0];
}

void multiply_add(Product shape, double* d, const Registers& operands) {
  const Unwatched unwatched;
  const Registers* lanes = exchange(operands);
  if (shape == Product::Double8x8x4) multiply_add<Double8x8x4>(d, lanes);
  if (shape == Product::Double16x8x8) multiply_add<Double16x8x8>(d, lanes);
  if (shape == Product::Half16x8x16) multiply_add<Half16x8x16>(d, lanes);
}

// It may write its target at any time from its start to its end, so both count as writes.
void start_shared_copy(void* target, const void* source, std::size_t bytes) {
  const Unwatched unwatched;
  if ((reinterpret_cast<std::uintptr_t>(target) | reinterpret_cast<std::uintptr_t>(source)) % bytes != 0)
    fail("a copy to shared memory is not aligned");
  const void* code = __builtin_return_address(0);
  watch::read(source, bytes, code);
  watch::write(target, bytes, code);
  std::memset(target, 0xff, bytes);
  block[launch.thread].copies.push_back({target, source, bytes, code});
}

void commit_shared_copies() {
  const Unwatched unwatched;
  block[launch.thread].committed = block[launch.thread].copies.size();
}

void finish_shared_copies() {
  const Unwatched unwatched;
  Thread& thread = block[launch.thread];
  const auto end = thread.copies.begin() + static_cast<std::ptrdiff_t>(std::exchange(thread.committed, 0));
  for (auto copy = thread.copies.begin(); copy != end; ++copy) {
    watch::write(copy->target, copy->bytes, copy->code);
    std::memcpy(copy->target, copy->source, copy->bytes);
  }
  thread.copies.erase(thread.copies.begin(), end);
}

void run_grid(int device, unsigned blocks, unsigned threads, std::size_t shared_bytes,
              const std::function<void()>& thread) {
  std::vector<double> shared(shared_bytes / sizeof(double));
  const char* dropped = std::getenv("HETRA_EMULATOR_DROP_BARRIER");
  launch = {&thread, shared.data(), architecture(), dropped != nullptr ? dropped : ""};
  watch::begin_launch(device, shared);
  for (const unsigned index : shuffled(blocks)) {
    launch.block = index;
    watch::begin_block();
    std::for_each_n(block.begin(), threads, [](Thread& each) { each.stop = Stop::Barrier; });
    for (bool is_running = true; is_running;) {
      is_running = false;
      watch::begin_phase();
      for (const unsigned warp : shuffled(threads / kWarp)) is_running = run_warp(warp) || is_running;
    }
  }
}

void run_items(int device, long count, const std::function<void(long)>& item) {
  watch::begin_launch(device, {});
  watch::enter_thread(0, static_cast<const char*>(__builtin_frame_address(0)) - kStackBytes, kStackBytes);
  // Backwards, so that a body which relies on the order of its calls gives a wrong result too.
  for (long i = count - 1; i >= 0; --i) {
    watch::begin_block();
    item(i);
  }
}

}  // namespace emulator
