// The team of shared/item_team.hpp that is one thread of a CPU. It keeps several sums going at once, since a
// single one would wait for each addition.
#pragma once

#include "cpu/lanes.hpp"
#include "shared/item_team.hpp"

namespace hetra::backend::cpu {

/// Like `OneRow`, with a row in each lane. At the end of a list the spare lanes repeat its last row.
template <bool IsWhole>
struct LaneRows {
  using Math = VectorMath;
  Index first, count;

  template <class Get>
  [[nodiscard]] Lanes gather(const Get& get) const {
    return in_lanes([&](Index lane) { return get(first + (IsWhole ? lane : std::min(lane, count - 1))); });
  }
  void store(double* all, Lanes values, Index stride = 1) const {
    if (IsWhole && stride == 1) return cpu::store(all + first, values);
    for (Index lane = 0; lane < kGroup; ++lane)
      all[(first + std::min(lane, count - 1)) * stride] = values[lane];
  }
};

struct LaneThread : OneThread {
  static constexpr Index kSums = 4;

  template <class Term>
  static double sum(Index begin, Index end, const Term& term) {
    std::array<double, kSums> sums{};
    for (; begin + kSums <= end; begin += kSums) {
#pragma GCC unroll 4
      for (Index k = 0; k < kSums; ++k) sums[k] += term(begin + k);
    }
    return OneThread::sum(begin, end, term) + ((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  template <class Term>
  static void add_sums(Index begin, Index end, Index count, double* out, const Term& term) {
    Index first = 0;
    for (; first + kSums <= count; first += kSums) add_some<kSums>(begin, end, first, out, term);
    if (count - first == 1) out[first] += sum(begin, end, [&](Index i) { return term(i, first); });
    if (count - first == 2) add_some<2>(begin, end, first, out, term);
    if (count - first == 3) add_some<3>(begin, end, first, out, term);
  }

 private:
  template <Index Count, class Term>
  static void add_some(Index begin, Index end, Index first, double* out, const Term& term) {
    std::array<double, Count> sums{};
    for (Index i = begin; i < end; ++i) {
#pragma GCC unroll 4
      for (Index k = 0; k < Count; ++k) sums[k] += term(i, first + k);
    }
    for (Index k = 0; k < Count; ++k) out[first + k] += sums[k];
  }
};

template <class Term>
double sum_over_rows(LaneThread /*team*/, Index begin, Index end, const Term& term) {
  Lanes sums{};
  for (; begin + kGroup <= end; begin += kGroup) sums += term(LaneRows<true>{begin, kGroup});
  if (begin < end) {
    const Lanes last = term(LaneRows<false>{begin, end - begin});
    sums += in_lanes([](int lane) { return static_cast<double>(lane); }) < static_cast<double>(end - begin)
                ? last
                : Lanes{};
  }
  return sum_lanes<double>(sums);
}

}  // namespace hetra::backend::cpu
