#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>

namespace hetra::io {

/// Work that an idle thread of the current OpenMP team may take. If none has, whoever needs it does it.
class Errand {
 public:
  Errand(std::function<void()> work, bool is_offered) : state_(std::make_shared<State>()) {
    state_->work = std::move(work);
    if (!is_offered) return;
    const std::shared_ptr<State> shared = state_;
#pragma omp task default(none) firstprivate(shared)
    shared->run();
  }
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  /// Work that has not begun never will.
  ~Errand() {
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
