#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>

#include "hetra/threads.hpp"

namespace hetra::io {

/// Work that an idle thread of so many may take. If none has, whoever needs it does it.
class PrefetchTask {
 public:
  PrefetchTask(std::function<void()> work, int threads) : state_(std::make_shared<State>()) {
    state_->work = std::move(work);
    offer_to_helpers(threads, [shared = state_] { shared->run(); });
  }
  PrefetchTask(const PrefetchTask&) = delete;
  PrefetchTask& operator=(const PrefetchTask&) = delete;
  /// Work that has not begun never will.
  ~PrefetchTask() {
    if (state_->is_taken.exchange(true)) state_->is_done.wait(false);
  }

  [[nodiscard]] bool is_done() const { return state_->is_done; }
  /// Does it, unless another thread has begun to.
  void help() { state_->run(); }
  /// Returns once it is done, and throws what it threw.
  void finish() {
    help();
    state_->is_done.wait(false);
    if (state_->failure) std::rethrow_exception(state_->failure);
  }

 private:
  struct State {
    std::function<void()> work;
    std::exception_ptr failure;
    std::atomic<bool> is_taken = false, is_done = false;

    void run() {
      if (is_taken.exchange(true)) return;
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      is_done = true;
      is_done.notify_all();
    }
  };

  std::shared_ptr<State> state_;
};

}  // namespace hetra::io
