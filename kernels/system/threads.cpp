// An OpenMP loop ends at a barrier, where it spins until every thread has arrived. On a busy machine some
// thread is nearly always off its core, so each of a fit's thousands of loops would last a time slice. How
// OpenMP waits can be set only for the whole process, which is the host program's.
//
// Here a loop waits only for tasks that have begun. A helper without a core takes none, and at worst the
// caller does them all.
#include "hetra/threads.hpp"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace hetra {
namespace {

// Waking a thread takes tens of microseconds, which is as long as many loops. So threads poll before they
// sleep: a helper for long enough to span the serial steps between a fit's loops, and a caller for a task.
constexpr std::chrono::microseconds kHelperPolls{2000};
constexpr std::chrono::microseconds kCallerPolls{200};

/// Whether the condition came true in that time.
template <class Condition, class Pause>
bool poll(std::chrono::microseconds time, const Condition& holds, const Pause& pause) {
  for (const auto end = std::chrono::steady_clock::now() + time; !holds(); pause()) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

/// Under OMP_PROC_BIND the caller is bound to one of OpenMP's places, and its new threads would all share
/// that.
void move_to_other_places(int callers_place) {
  if (omp_get_proc_bind() == omp_proc_bind_false || omp_get_num_places() < 2) return;
  cpu_set_t allowed{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> processors(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, processors.data());
    // A place of many processors, such as a socket, has room for helpers too.
    if (place == callers_place && processors.size() == 1) continue;
    for (const int processor : processors) CPU_SET(processor, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

thread_local bool is_in_task = false;

/// One caller's helpers.
class Helpers {
 public:
  explicit Helpers(int threads) : threads_(threads) {
    try {
      while (std::ssize(helpers_) < threads - 1)
        helpers_.emplace_back([this, place = omp_get_place_num()] { help(place); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer give the same results
    }
  }
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  ~Helpers() {
    is_ending_ = true;
    wake_helpers();
  }

  [[nodiscard]] int threads() const { return threads_; }

  void run(Index count, const std::function<void(Index)>& task) {
    task_ = &task;
    unfinished_ = count_ = count;
    unclaimed_ = count;
    wake_helpers();
    is_in_task = true;
    take_tasks();
    is_in_task = false;
    // It does not yield: that would hand the rest of its time slice to another process.
    const auto is_done = [this] { return unfinished_ == 0; };
    if (!poll(kCallerPolls, is_done, [] {})) sleep(finished_, sleeping_callers_, is_done);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void offer(std::function<void()> work) {
    if (helpers_.empty()) return;
    {
      const std::scoped_lock lock(mutex_);
      offers_.push_back(std::move(work));
      ++offered_;
    }
    wake_helpers();
  }

 private:
  /// A claim keeps its loop from ending, so `task_` and `count_` are then those of the claim's own loop.
  void take_tasks() {
    while (unclaimed_ > 0) {
      const Index left = unclaimed_--;
      if (left <= 0) return;
      try {
        (*task_)(count_ - left);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        failure_ = std::current_exception();
      }
      if (--unfinished_ == 0) wake(finished_, sleeping_callers_);
    }
  }

  void take_offer() {
    if (offered_ == 0) return;
    std::unique_lock lock(mutex_);
    if (offers_.empty()) return;
    const auto work = std::move(offers_.front());
    offers_.pop_front();
    --offered_;
    lock.unlock();
    work();
  }

  void help(int callers_place) {
    is_in_task = true;
    move_to_other_places(callers_place);
    const auto is_called = [this] { return unclaimed_ > 0 || offered_ > 0 || is_ending_; };
    while (!is_ending_) {
      take_tasks();
      take_offer();
      // By yielding it loses its core between tasks, where nobody waits for it, and seldom inside one.
      if (!poll(kHelperPolls, is_called, std::this_thread::yield))
        sleep(called_, sleeping_helpers_, is_called);
    }
  }

  template <class Condition>
  void sleep(std::condition_variable& signal, std::atomic<int>& sleepers, const Condition& holds) {
    std::unique_lock lock(mutex_);
    ++sleepers;
    signal.wait(lock, holds);
    --sleepers;
  }

  void wake(std::condition_variable& signal, const std::atomic<int>& sleepers) {
    if (sleepers == 0) return;
    // A sleeper holds the mutex from testing its condition until it waits.
    { const std::scoped_lock lock(mutex_); }
    signal.notify_all();
  }

  void wake_helpers() { wake(called_, sleeping_helpers_); }

  int threads_;
  const std::function<void(Index)>* task_ = nullptr;
  Index count_ = 0;
  std::atomic<Index> unclaimed_ = 0, unfinished_ = 0, offered_ = 0;
  std::atomic<int> sleeping_helpers_ = 0, sleeping_callers_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::mutex mutex_;
  std::condition_variable called_, finished_;
  std::deque<std::function<void()>> offers_;
  std::exception_ptr failure_;
  std::vector<std::jthread> helpers_;  ///< last, so that they end before what they use
};

thread_local std::unique_ptr<Helpers> own_helpers;

/// Null where this thread must work alone.
Helpers* helpers_for(int threads) {
  if (threads <= 1 || is_in_task || omp_get_active_level() >= omp_get_max_active_levels()) return nullptr;
  // Threads do not survive a fork. Parent and child each start new ones when they next need them.
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] {
        if (!is_in_task) own_helpers.reset();
      },
      nullptr, nullptr);
  if (!own_helpers || own_helpers->threads() != threads) own_helpers = std::make_unique<Helpers>(threads);
  return own_helpers.get();
}

}  // namespace

void parallel_for(int threads, Index count, const std::function<void(Index)>& task) {
  if (Helpers* helpers = count > 1 ? helpers_for(threads) : nullptr) return helpers->run(count, task);
  for (Index i = 0; i < count; ++i) task(i);
}

void offer_to_helpers(int threads, std::function<void()> work) {
  if (Helpers* helpers = helpers_for(threads)) helpers->offer(std::move(work));
}

}  // namespace hetra
