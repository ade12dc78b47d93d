#include "core/device_choice.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <mutex>

#include "buffer.hpp"
#include "core/speed_trials.hpp"

namespace hetra {
namespace {

using backend::Backend;

// Long enough for the clock and the threads' start not to matter.
constexpr double kLeastSeconds = 1e-3;

/// The better of two, since the first may load code and wake threads.
double seconds_of(Backend& backend, const std::function<void()>& queue, Index repeats = 1) {
  double least = HUGE_VAL;
  for (int attempt = 0; attempt < 2; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    for (Index i = 0; i < repeats; ++i) queue();
    backend.synchronize();
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return std::max(least, 1e-9);
}

/// 16 MiB, or a small part of the budget.
Index most_cells(const Backend& backend) {
  return std::clamp<Index>(backend.room<double>() / 16, 1, 1 << 21);
}

/// The trial grows until it keeps the hardware busy, and is repeated if the largest does not.
double operations_in_second(Backend& backend, WorkKind kind) {
  const Index most = most_cells(backend);
  for (Index cells = std::min<Index>(2048, most);; cells = std::min(4 * cells, most)) {
    const SpeedTrial trial = speed_trial(backend, kind, cells);
    const double seconds = seconds_of(backend, trial.queue);
    if (seconds >= kLeastSeconds) return trial.operations / seconds;
    if (cells < most) continue;
    const Index repeats = std::min<Index>(1 + static_cast<Index>(kLeastSeconds / seconds), 32);
    return trial.operations * static_cast<double>(repeats) / seconds_of(backend, trial.queue, repeats);
  }
}

double bytes_in_second(Backend& backend) {
  const std::vector<double> values(most_cells(backend));
  return static_cast<double>(values.size() * sizeof(double)) /
         seconds_of(backend, [&] { const backend::Buffer copy(backend, values); });
}

double remembered(const std::string& key, const std::function<double()>& measure) {
  static std::mutex mutex;
  static std::map<std::string, double> known;
  const std::scoped_lock lock(mutex);
  if (!known.contains(key)) known.emplace(key, measure());
  return known.at(key);
}

}  // namespace

double seconds_in_transit(Backend& backend, const Work& work, const std::string& settings) {
  if (backend.on_host()) return 0;
  const std::string key = backend.hardware() + settings;
  const double round_trip = remembered(key + " round trip", [&] {
    return seconds_of(backend, speed_trial(backend, WorkKind::KernelSums, 0).queue);
  });
  return work.round_trips * round_trip +
         work.bytes / remembered(key + " copies", [&] { return bytes_in_second(backend); });
}

double seconds_at_work(Backend& backend, const Work& work, const std::string& settings) {
  const std::string key = backend.hardware() + settings + " " + std::to_string(static_cast<int>(work.kind));
  return work.operations / remembered(key, [&] { return operations_in_second(backend, work.kind); });
}

}  // namespace hetra
