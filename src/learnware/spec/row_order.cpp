#include "learnware/spec/row_order.hpp"

#include <algorithm>
#include <boost/sort/spreadsort/integer_sort.hpp>
#include <cmath>

namespace hetra::learnware {
namespace {

// A key ends in its rank's number.
constexpr int kRankBits = 20;
constexpr double kUnits = std::uint64_t{1} << (64 - kRankBits);

/// Where each of these places in the whole order falls among this rank's rows; -1 if it is another's.
std::vector<Index> find_places(Communicator& ranks, const RowOrder& all, std::vector<Index> places) {
  if (ranks.size() == 1) return places;
  const auto own_below = [&](std::uint64_t key) {
    return std::lower_bound(all.keys.begin(), all.keys.end(), key) - all.keys.begin();
  };
  // Bit by bit, each place's key is the largest with no more rows below it than the place.
  std::vector<std::uint64_t> keys(places.size());
  std::vector<double> below(places.size());
  std::vector<double> trial(places.size());
  for (std::uint64_t bit = std::uint64_t{1} << 63; bit > 0; bit >>= 1) {
    if (bit >> kRankBits == 0 && bit >= static_cast<std::uint64_t>(ranks.size())) continue;
    for (std::size_t k = 0; k < keys.size(); ++k) trial[k] = static_cast<double>(own_below(keys[k] | bit));
    ranks.sum(trial);
    for (std::size_t k = 0; k < keys.size(); ++k) {
      if (trial[k] > static_cast<double>(places[k])) continue;
      keys[k] |= bit;
      below[k] = trial[k];
    }
  }
  for (std::size_t k = 0; k < keys.size(); ++k) {
    const bool is_own = static_cast<int>(keys[k] % (1 << kRankBits)) == ranks.rank();
    places[k] = is_own ? own_below(keys[k]) + places[k] - static_cast<Index>(below[k]) : -1;
  }
  return places;
}

}  // namespace

RowOrder order_rows(Communicator& ranks, std::span<const double> fractions) {
  std::vector<std::pair<std::uint64_t, Index>> keyed(fractions.size());
  for (Index i = 0; i < std::ssize(keyed); ++i) {
    const auto leading = static_cast<std::uint64_t>(fractions[i] * kUnits);
    keyed[i] = {leading << kRankBits | static_cast<std::uint64_t>(ranks.rank()), i};
  }
  boost::sort::spreadsort::integer_sort(
      keyed.begin(), keyed.end(), [](const auto& row, unsigned bits) { return row.first >> bits; },
      std::less());
  RowOrder order{.total = ranks.total(std::ssize(keyed))};
  order.keys.reserve(keyed.size());
  order.numbers.reserve(keyed.size());
  for (const auto& [key, number] : keyed) {
    order.keys.push_back(key);
    order.numbers.push_back(number);
  }
  return order;
}

RowOrder sample_rows(Communicator& ranks, const RowOrder& all, Index count, Random& random) {
  RowOrder sample{.total = std::min(count, all.total)};
  const double step = static_cast<double>(all.total) / static_cast<double>(sample.total);
  const double start = uniform(random, 0, 0.99);
  std::vector<Index> places(sample.total);
  for (Index k = 0; k < sample.total; ++k)
    places[k] = static_cast<Index>((static_cast<double>(k) + start) * step);
  places = find_places(ranks, all, std::move(places));
  for (Index k = 0; k < sample.total; ++k) {
    if (places[k] < 0) continue;
    sample.numbers.push_back(all.numbers[places[k]]);
    sample.keys.push_back(all.keys[places[k]]);
    sample.places.push_back(k);
  }
  return sample;
}

}  // namespace hetra::learnware
