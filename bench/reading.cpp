// hetra_bench_reading TABLE: how fast one thread turns a file of numbers into a matrix.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <hetra/io/features.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw hetra::InvalidArgument("give one table");
  std::array<double, 5> seconds{};
  hetra::Index rows = 0;
  for (double& elapsed : seconds) {
    const auto start = std::chrono::steady_clock::now();
    hetra::io::TableReader reader(argv[1]);
    rows = hetra::io::read_features(reader, reader.all_except({})).table.values.rows();
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(seconds.begin(), seconds.end());
  fmt::print("{} rows in {:.3f} s: {:.0f} MB/s\n", rows, seconds[2],
             static_cast<double>(std::filesystem::file_size(argv[1])) / 1e6 / seconds[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "hetra_bench_reading: %s\n", error.what());
  return 1;
}
