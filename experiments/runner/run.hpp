// What the experiment programs share: flags, repeats, checkpoints and results.csv.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/matrix.hpp"

namespace hetra::experiments {

struct Measurement {
  std::string scenario, setting, method, metric;
  double value = 0;
};

using Measurements = std::vector<Measurement>;

/// One table's run.
struct Run {
  const Context& context;
  std::filesystem::path data;
  bool quick = false;  ///< small sizes, to check that everything runs
  Index repeats = 1;
  std::uint64_t seed = 0;
  std::string table;
  std::filesystem::path checkpoints;
  Measurements measurements;

  /// Calls `work` with each repeat's seed, unless a checkpoint under this name has its measurements already.
  void repeat(const std::string& name, const std::function<Measurements(std::uint64_t seed)>& work);
  /// The same with the first seed alone, for work that is slow or has no randomness.
  void once(const std::string& name, const std::function<Measurements(std::uint64_t seed)>& work);

  /// A file of the data folder.
  [[nodiscard]] std::string data_file(const std::string& name) const;
};

struct Part {
  std::string name;  ///< as `--only` and results.csv have it
  Index repeats = 1;
  void (*run)(Run&) = nullptr;
};

/// A whole `main`.
int run_program(int argc, char** argv, const std::string& description, std::span<const Part> parts);

class Stopwatch {
 public:
  /// Since the start or the last lap.
  double lap() {
    const auto before = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Of the whole process so far.
double peak_gibibytes();

}  // namespace hetra::experiments
