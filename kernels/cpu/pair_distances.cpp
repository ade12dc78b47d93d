// One small LDL' factorisation for each pair, with a different pair in each vector lane.
#include <limits>
#include <vector>

#include "cpu/eigen.hpp"
#include "cpu/operations.hpp"
#include "cpu/parallel.hpp"
#include "cpu/simd.hpp"
#include "shared/pairs.hpp"

namespace hetra::backend::cpu {
namespace {

// Four vectors make four independent chains, which hide the latency of the elimination.
constexpr Index kPairs = 4 * kLanes<double>;
using Pairs = Eigen::Array<double, kPairs, 1>;

/// The distances from one domain, whose record has stride kPairs, to a group of kPairs domains.
Pairs distances_to_group(const double* one, const Pairs* group, int q, Pairs* work) {
  for (Index at = 0; at < triangle(q); ++at) work[at] = group[at] + one[at * kPairs];
  for (Index at = triangle(q); at < record_size(q); ++at) work[at] = group[at] - one[at * kPairs];
  const Pairs distances = eliminate_record(work, q);
  Pairs least_pivot = work[0];
  for (int k = 1; k < q; ++k) least_pivot = least_pivot.min(work[triangle(k) + k]);
  return (least_pivot > 0 && distances >= 0).select(distances, std::numeric_limits<double>::infinity());
}

}  // namespace

void pair_distances(int threads, Rows<const double> estimates, const double* covariances, Index leading,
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
    std::vector<Pairs> work(size);
    for (Index group = begin / kPairs; group < groups; ++group) {
      const Index first = group * kPairs;
      const Index last = std::min(count, first + kPairs);
      for (Index i = begin; i < end; ++i) {
        const Pairs distances = distances_to_group(record(i), &records[group * size], q, work.data());
        for (Index j = std::max(i + 1, first); j < last; ++j)
          out[pair_index(i, j, count)] = distances[j - first];
      }
    }
  });
}

}  // namespace hetra::backend::cpu
