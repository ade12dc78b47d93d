// One small LDL' factorisation for each pair, with a different pair in each vector lane.
#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "cpu/eigen.hpp"
#include "cpu/operations.hpp"
#include "cpu/simd.hpp"
#include "shared/pairs.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

// Two vectors make two independent chains, which hide the latency of the elimination.
constexpr Index kVectors = 2;
constexpr Index kPairs = kVectors * kLanes<double>;
using Pairs = Eigen::Array<double, kPairs, 1>;
// A row of up to so many entries stays in registers while it is eliminated.
constexpr int kLongestHeld = 12;

/// Calls visit(0) ... visit(Count - 1), with constants.
template <int Count, class Visit>
void unrolled(const Visit& visit) {
  [&]<int... K>(std::integer_sequence<int, K...>) { (visit(std::integral_constant<int, K>()), ...); }
  (std::make_integer_sequence<int, Count>());
}

/// The LDL' of `eliminate_record` for one domain against a group of others, a row at a time.
struct Elimination {
  const double* one;  ///< a record with stride kPairs
  const Pairs* group;
  Pairs* factor;    ///< L, with 1 / D on its diagonal
  Pairs explained;  ///< of the last row's pivot

  /// Row `Length` of the group's record plus `sign` times the one's.
  template <int Length>
  [[gnu::flatten, gnu::noinline]] void eliminate_held(double sign) {
    const auto at = [](Index entry, Index v) { return entry * kPairs + v * kLanes<double>; };
    const double* own = one + triangle(Length) * kPairs;
    const double* others = group[triangle(Length)].data();
    double* lower = factor->data();
    std::array<std::array<Vector<double>, kVectors>, Length> row;
    std::array<Vector<double>, kVectors> lost{};
    unrolled<Length>([&](Index j) {
      unrolled<kVectors>([&](Index v) { row[j][v] = load(others + at(j, v)) + sign * own[j * kPairs]; });
    });
    unrolled<Length>([&](auto k) {
      unrolled<kVectors>([&](Index v) {
        unrolled<Length - 1 - decltype(k)::value>([&](int later) {
          const int j = k + 1 + later;
          row[j][v] -= row[k][v] * load(lower + at(triangle(j) + k, v));
        });
        const Vector<double> scaled = row[k][v] * load(lower + at(triangle(k) + k, v));
        lost[v] += scaled * row[k][v];
        store(lower + at(triangle(Length) + k, v), scaled);
      });
    });
    unrolled<kVectors>([&](Index v) { store(explained.data() + at(0, v), lost[v]); });
  }

  void eliminate_long(int length, double sign) {
    Pairs* row = factor + triangle(length);
    for (int j = 0; j < length; ++j) {
      const int at = triangle(length) + j;
      row[j] = group[at] + sign * one[at * kPairs] - dot<Pairs>(row, factor + triangle(j), j);
    }
    explained.setZero();
    for (int k = 0; k < length; ++k) {
      const Pairs scaled = row[k] * factor[triangle(k) + k];
      explained += scaled * row[k];
      row[k] = scaled;
    }
  }

  void eliminate(int length, double sign) {
    static constexpr auto kHeld = []<int... Shorter>(std::integer_sequence<int, Shorter...>) {
      return std::array{&Elimination::eliminate_held<Shorter + 1>...};
    }
    (std::make_integer_sequence<int, kLongestHeld>());
    length <= kLongestHeld ? (this->*kHeld[length - 1])(sign) : eliminate_long(length, sign);
  }

  /// Takes the pivot of row i, once that is eliminated.
  void invert_pivot(int i, Pairs& least) {
    const int at = triangle(i) + i;
    const Pairs pivot = group[at] + one[at * kPairs] - explained;
    least = least.min(pivot);
    factor[at] = pivot.inverse();
  }
};

/// The distances from two domains, whose records have stride kPairs, to a group of kPairs domains. While one
/// waits for its division, the other goes on.
std::array<Pairs, 2> distances_to_group(std::array<const double*, 2> two, const Pairs* group, int q,
                                        Pairs* work) {
  std::array<Elimination, 2> both{
      {{two[0], group, work, Pairs::Zero()}, {two[1], group, work + record_size(q), Pairs::Zero()}}};
  std::array<Pairs, 2> found{Pairs::Ones(), Pairs::Ones()};  // at first, the least pivot
  for (int i = 0; i < q; ++i) {
    for (std::size_t k = 0; k < 2; ++k) {
      if (i > 0) both[k].eliminate(i, 1);
      both[k].invert_pivot(i, found[k]);
    }
  }
  for (std::size_t k = 0; k < 2; ++k) {
    both[k].eliminate(q, -1);
    for (Index at = 0; at < kPairs; at += kLanes<double>) {
      const Vector<double> distance = load(&both[k].explained[at]);
      const Vector<double> infinite = Vector<double>{} + std::numeric_limits<double>::infinity();
      store(&found[k][at], load(&found[k][at]) > 0 ? (distance >= 0 ? distance : infinite) : infinite);
    }
  }
  return found;
}

}  // namespace

void pair_distances(Threads threads, Rows<const double> estimates, const double* covariances, Index leading,
                    double* out) {
  const Index count = estimates.count;
  const int q = static_cast<int>(estimates.width);
  const Index size = record_size(q);
  const Index groups = ceil_div(count, kPairs);
  std::vector<Pairs> records(groups * size);
  const auto record = [&](Index i) { return records[i / kPairs * size].data() + i % kPairs; };
  // The spare lanes repeat the last domain, so that they raise no floating-point exception.
  for (Index i = 0; i < groups * kPairs; ++i) {
    const Index source = std::min(i, count - 1);
    write_record(estimates[source], covariances + source * q * q, q, record(i), kPairs);
  }

  parallel_ranges(threads, leading, kPairs, [&](Index begin, Index end) {
    std::vector<Pairs> work(2 * size);
    for (Index group = begin / kPairs; group < groups; ++group) {
      const Index first = group * kPairs;
      const Index last = std::min(count, first + kPairs);
      for (Index top = begin; top < end; top += 2) {
        const auto distances =
            distances_to_group({record(top), record(top + 1)}, &records[group * size], q, work.data());
        for (Index i = top; i < std::min(top + 2, end); ++i) {
          const Index from = std::max(i + 1, first);
          const double* found = distances[i - top].data();
          if (from < last)
            std::copy(found + (from - first), found + (last - first), out + pair_index(i, from, count));
        }
      }
    }
  });
}

}  // namespace hetra::backend::cpu
