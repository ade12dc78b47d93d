#include "runner/run.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include "runner/results.hpp"

namespace hetra::experiments {

void Run::repeat(const std::string& name, const std::function<Measurements(std::uint64_t)>& work) {
  Stopwatch stopwatch;
  double seconds = 0;
  double reported = 0;
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    const auto checkpoint = checkpoints / table / fmt::format("{} {}.csv", name, repeat);
    const bool is_done = std::filesystem::exists(checkpoint);
    if (!is_done) write_file(checkpoint, kResultsHeader + csv_lines(table, work(seed + repeat)));
    const Measurements more = read_results(checkpoint);
    measurements.insert(measurements.end(), more.begin(), more.end());
    seconds += stopwatch.lap();
    if (repeat + 1 < repeats && seconds < reported + 5) continue;
    fmt::print(stderr, "{}, {}: {} of {} in {:.0f} s{}\n", table, name, repeat + 1, repeats, seconds,
               is_done ? ", resumed" : "");
    reported = seconds;
  }
}

void Run::once(const std::string& name, const std::function<Measurements(std::uint64_t)>& work) {
  const Index all = std::exchange(repeats, 1);
  repeat(name, work);
  repeats = all;
}

std::string Run::data_file(const std::string& name) const {
  if (data.empty()) throw InvalidArgument(table + " needs --data, the folder with " + name);
  return data / name;
}

double peak_gibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / (1 << 20);
}

}  // namespace hetra::experiments
