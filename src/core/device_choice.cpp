#include "core/device_choice.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>
#include <mutex>

#include "buffer.hpp"

namespace hetra {
namespace {

using backend::Buffer;
using backend::Index;

constexpr Index kColumns = 32;
// The exponential's worth in multiply-adds, as in the jobs' counts.
constexpr Index kOperationsEach = kColumns + 20;

/// The better of two, since the first may load code and wake threads.
template <class Step>
double seconds_of(const Step& step) {
  double least = HUGE_VAL;
  for (int attempt = 0; attempt < 2; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    step();
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return std::max(least, 1e-9);
}

double kernel_sum_seconds(backend::Backend& backend, Index rows, Index others) {
  const Buffer ones(backend, std::vector<double>(rows * kColumns, 1));
  const Buffer<double> sum(backend, 1);
  const std::array<Index, 2> x_offsets{0, rows};
  const std::array<Index, 2> y_offsets{0, others};
  return seconds_of([&] {
    backend.embedding_products(backend::Embeddings<double>{ones.rows(kColumns), ones.data(), x_offsets},
                               {{ones.data(), others, kColumns}, ones.data(), y_offsets}, 1, sum.data());
    static_cast<void>(sum.to_host());
  });
}

Speeds measure(backend::Backend& backend) {
  const Index room = backend.room<double>() / 4;
  Speeds speeds{.bytes = HUGE_VAL};
  // Long and thin, as the jobs are, and larger until it keeps the hardware busy for a millisecond.
  const Index most = std::clamp<Index>(room / kColumns, 1, 1 << 16);
  double seconds = 0;
  for (Index rows = 64; seconds < 1e-3 && rows <= 2 * most + 64; rows *= 2) {
    const Index taken = std::min(rows, most);
    const Index others = backend::ceil_div(taken, 16);
    seconds = kernel_sum_seconds(backend, taken, others);
    speeds.operations = static_cast<double>(taken * others * kOperationsEach) / seconds;
  }
  if (backend.on_host()) return speeds;
  speeds.round_trip = kernel_sum_seconds(backend, 1, 1);
  const std::vector<double> values(std::clamp<Index>(room, 1, 1 << 21));
  speeds.bytes = static_cast<double>(values.size() * sizeof(double)) / seconds_of([&] {
                   const Buffer copy(backend, values);
                   backend.synchronize();
                 });
  return speeds;
}

}  // namespace

Speeds speeds_of(backend::Backend& backend, const std::string& settings) {
  static std::mutex mutex;
  static std::map<std::string, Speeds> known;
  const std::scoped_lock lock(mutex);
  const std::string key = backend.hardware() + settings;
  if (!known.contains(key)) known.emplace(key, measure(backend));
  return known.at(key);
}

}  // namespace hetra
