// Watches a server's connections, so that clients who are slow cannot keep others out.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "hetra/io/http.hpp"

namespace hetra::modules {

class Connections {
  using Clock = std::chrono::steady_clock;

  struct State {
    int socket;
    bool waits_for_client = true;
    bool is_cut = false;
    /// The client has kept the server waiting since then. Sending at a fair rate moves it on.
    Clock::time_point since, deadline;
    std::size_t held = 0;
  };

 public:
  using Handle = std::list<State>::iterator;

  explicit Connections(const io::HttpListening& limits)
      : limits_(limits), watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

  /// The socket must stay open until `close`.
  Handle open(int socket) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(all_, false, &State::is_cut) >= limits_.most_connections) cut_slowest(false);
    return all_.insert(all_.end(),
                       {.socket = socket, .since = Clock::now(), .deadline = in(limits_.header_seconds)});
  }
  void close(Handle own) {
    const std::scoped_lock lock(mutex_);
    all_.erase(own);
  }

  /// The client has so long for its next step. `credit` is what it has to take in that step.
  void await(Handle own, double seconds, std::size_t credit = 0) {
    const std::scoped_lock lock(mutex_);
    *own = {own->socket, true, own->is_cut, Clock::now() + time_for(credit), in(seconds)};
  }
  void receive(Handle own, std::size_t bytes, bool is_counted) {
    const std::scoped_lock lock(mutex_);
    own->since = std::min(own->since + time_for(bytes), Clock::now());
    if (!is_counted) return;
    own->held += bytes;
    std::size_t held = 0;
    for (const State& each : all_) held += each.is_cut ? 0 : each.held;
    if (held > limits_.most_held_bytes) cut_slowest(true);
  }
  /// It is the server's turn, so the connection is safe.
  void work(Handle own) {
    const std::scoped_lock lock(mutex_);
    own->waits_for_client = false;
  }

 private:
  static constexpr double kFairBytesPerSecond = 64 << 10;
  /// A usual specification is smaller, and does not pay for what large ones hold.
  static constexpr std::size_t kLargeBody = 256 << 10;

  static Clock::duration lasting(double seconds) {
    return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  }
  static Clock::time_point in(double seconds) { return Clock::now() + lasting(seconds); }
  static Clock::duration time_for(std::size_t bytes) {
    return lasting(static_cast<double>(bytes) / kFairBytesPerSecond);
  }

  static void cut(State& own) {
    own.is_cut = true;
    shutdown(own.socket, SHUT_RDWR);
  }

  void cut_slowest(bool for_bytes) {
    State* slowest = nullptr;
    for (State& each : all_) {
      if (each.is_cut || !each.waits_for_client || (for_bytes && each.held < kLargeBody)) continue;
      if (slowest == nullptr || each.since < slowest->since) slowest = &each;
    }
    if (slowest != nullptr) cut(*slowest);
  }

  void watch(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (
        !never.wait_for(lock, stop, std::chrono::milliseconds(250), [&] { return stop.stop_requested(); })) {
      for (State& each : all_) {
        if (each.waits_for_client && !each.is_cut && each.deadline < Clock::now()) cut(each);
      }
    }
  }

  io::HttpListening limits_;
  std::mutex mutex_;
  std::list<State> all_;
  std::jthread watcher_;
};

}  // namespace hetra::modules
