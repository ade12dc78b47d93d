// Random numbers that a seed fixes everywhere. The standard lays down its generators' output, but leaves the
// distributions, the shuffle and the sampling to each library, so those are written out here. Changing how
// any of them uses the generator changes every seeded result.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace hetra {

using Random = std::mt19937_64;

/// One of many independent generators for a seed, so that one part's draws never shift another's.
inline Random random_stream(std::uint64_t seed, std::uint64_t stream) {
  std::seed_seq words{seed, seed >> 32, stream, stream >> 32};
  return Random(words);
}

/// In [low, high).
inline double uniform(Random& random, double low = 0, double high = 1) {
  // The largest words would round up to 1.
  const double fraction = std::min(static_cast<double>(random()) * 0x1p-64, 1 - 0x1p-53);
  return fraction * (high - low) + low;
}

/// In [0, count), by Lemire's method: the high word of a product, drawn again where the low word would bias
/// it.
inline std::uint64_t uniform_below(Random& random, std::uint64_t count) {
  const std::uint64_t biased = (0 - count) % count;
  while (true) {
    const __uint128_t product = static_cast<__uint128_t>(random()) * count;
    if (static_cast<std::uint64_t>(product) >= biased) return static_cast<std::uint64_t>(product >> 64);
  }
}

/// Standard normal numbers by Marsaglia's polar method, which makes two at a time.
class Normal {
 public:
  double operator()(Random& random) {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    while (true) {
      const double x = uniform(random, -1, 1);
      const double y = uniform(random, -1, 1);
      const double square = x * x + y * y;
      if (square > 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      spare_ = x * scale;
      return y * scale;
    }
  }

 private:
  double spare_ = 0;
  bool has_spare_ = false;
};

/// A place among the weights, in proportion to its own.
class Categorical {
 public:
  explicit Categorical(std::span<const double> weights) : cumulative_(weights.begin(), weights.end()) {
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    double sum = 0;
    for (double& share : cumulative_) share = sum += share / total;
  }

  std::int64_t operator()(Random& random) const {
    if (cumulative_.size() < 2) return 0;
    // Whatever rounding leaves over goes to the last.
    return std::lower_bound(cumulative_.begin(), cumulative_.end() - 1, uniform(random)) -
           cumulative_.begin();
  }

 private:
  std::vector<double> cumulative_;
};

/// Fisher and Yates's shuffle of under 2^32 items. One draw serves two swaps.
template <class T>
void shuffle_items(std::vector<T>& items, Random& random) {
  const std::uint64_t count = items.size();
  std::uint64_t next = 1;
  if (count > 0 && count % 2 == 0) std::swap(items[next++], items[uniform_below(random, 2)]);
  for (; next < count; next += 2) {
    const std::uint64_t both = uniform_below(random, (next + 1) * (next + 2));
    std::swap(items[next], items[both / (next + 2)]);
    std::swap(items[next + 1], items[both % (next + 2)]);
  }
}

/// So many of under 2^32 items, in their own order, by selection sampling. One draw decides on two items.
template <class T>
std::vector<T> sample_items(const std::vector<T>& items, std::uint64_t count, Random& random) {
  count = std::min<std::uint64_t>(count, items.size());
  std::vector<T> chosen;
  for (std::size_t at = 0; chosen.size() < count; at += 2) {
    const std::uint64_t left = items.size() - at;
    const std::uint64_t after = std::max<std::uint64_t>(left - 1, 1);
    const std::uint64_t both = uniform_below(random, left * after);
    if (both / after < count - chosen.size()) chosen.push_back(items[at]);
    if (both % after < count - chosen.size()) chosen.push_back(items[at + 1]);
  }
  return chosen;
}

}  // namespace hetra
