// Shares a few places to work among requests, a slice of time at a turn. After a slice a request goes back in
// the queue, as far as it has been served. So long work hardly delays short work, and is not starved by it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

namespace hetra::server {

class Turns {
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Clock::duration served{};
    Clock::time_point due = Clock::now();  ///< the earliest goes first
    bool is_working = false;
  };

 public:
  /// Longer than a usual search, so that those simply take their turns.
  static constexpr std::chrono::milliseconds kSlice{100};

  /// `most` is of the requests that are waiting or at work.
  Turns(int places, int most, Clock::duration slice = kSlice) : places_(places), most_(most), slice_(slice) {}

  /// One request's place in the queue.
  class Turn {
   public:
    Turn(Turns& turns, std::function<bool()> is_wanted);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    /// Returns once it may work, or go on working. It is false if the request is no longer wanted, or if
    /// there are too many.
    [[nodiscard]] bool wait();

   private:
    Turns& turns_;
    std::function<bool()> is_wanted_;
    std::list<Entry>::iterator own_;
    Clock::time_point slice_start_;
    bool is_admitted_ = false;
  };

  /// The requests that are waiting or at work.
  [[nodiscard]] int load();

 private:
  [[nodiscard]] bool is_next(const Entry& entry) const;

  int places_, most_;
  Clock::duration slice_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Entry> entries_;
};

}  // namespace hetra::server
