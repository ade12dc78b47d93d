#pragma once

#include <cmath>

#include "cuda/threads.cuh"
#include "shared/pairs.hpp"

namespace hetra::backend::cuda {

/// A record of 12 terms takes 180 of a thread's 255 registers; larger ones would spill.
constexpr int kLargestRegisterOrder = 12;
constexpr int kPairRows = 32;
constexpr int kPairThreads = 128;

/// Records are interleaved in groups of one block's domains. Reads are then coalesced, and a record's
/// entries lie at constant offsets, which keeps their addresses out of the registers.
HETRA_HOST_DEVICE Index record_start(Index domain, int q) {
  return domain / kPairThreads * record_size(q) * kPairThreads + domain % kPairThreads;
}

/// A block takes 32 domains i, held in shared memory, against 128 domains j, one to a thread. Each pair is
/// factored in registers, so arithmetic bounds it.
template <int Q>
__global__ void __launch_bounds__(kPairThreads)
    pairs_in_registers(const double* records, Index domains, Index leading, double* out) {
  constexpr int kSize = record_size(Q);
  __shared__ double held[kSize][kPairRows];
  const Index across = ceil_div(domains, kPairThreads);
  const Index top = block_index() / across * kPairRows;
  const Index left = block_index() % across * kPairThreads;
  if (left + kPairThreads <= top) return;

  for (int at = thread_index(); at < kSize * kPairRows; at += kPairThreads) {
    held[at / kPairRows][at % kPairRows] =
        records[record_start(smaller(top + at % kPairRows, domains - 1), Q) +
                at / kPairRows * Index{kPairThreads}];
  }
  __syncthreads();

  const Index j = left + thread_index();
  if (j >= domains) return;
  const double* own = records + record_start(j, Q);
  const int count = static_cast<int>(smaller(kPairRows, smaller(leading, j) - top));
  for (int i = 0; i < count; ++i) {
    double record[kSize];
    HETRA_DEVICE_UNROLL
    for (int at = 0; at < kSize; ++at) {
      record[at] =
          at < triangle(Q) ? own[at * kPairThreads] + held[at][i] : own[at * kPairThreads] - held[at][i];
    }
    const double distance = eliminate_record(record, Q);
    bool definite = distance >= 0;
    HETRA_DEVICE_UNROLL
    for (int k = 0; k < Q; ++k) definite = definite && record[triangle(k) + k] > 0;
    out[pair_index(top + i, j, domains)] = definite ? distance : HUGE_VAL;
  }
}

/// A larger record, shared by a team of neighbouring lanes. Lane l has rows l, l + Team, ... of the lower
/// triangle and of the estimate. The identity fills out the order, which is Team * Each.
template <int Team, int Each>
struct TeamRecord {
  static constexpr int kTeams = kPairThreads / Team;
  static constexpr int kEstimate = Team * triangle(Each);
  static constexpr int kSize = kEstimate + Each;

  /// Where a lane's nth row starts. It has Team (n + 1) entries, of which some lie above the diagonal.
  HETRA_HOST_DEVICE static constexpr int row(int n) { return Team * triangle(n); }

  /// Of a lane's share, interleaved like the smaller records.
  HETRA_HOST_DEVICE static Index start(Index domain, int member) {
    return domain / kTeams * kSize * kPairThreads + domain % kTeams * Team + member;
  }

  __device__ static void write(const double* estimate, const double* covariance, int q, int member,
                               double* out) {
    for (int n = 0; n < Each; ++n) {
      const int i = n * Team + member;
      for (int j = 0; j < Team * (n + 1); ++j)
        out[(row(n) + j) * kPairThreads] =
            i < q && j < q ? covariance[i * q + j] : static_cast<double>(i == j);
      out[(kEstimate + n) * kPairThreads] = i < q ? estimate[i] : 0;
    }
  }

  /// t' S^-1 t by LDL', or infinity. The whole warp calls this together.
  __device__ __forceinline__ static double eliminate(double (&share)[kSize], int q) {
    double distance = 0;
    HETRA_DEVICE_UNROLL
    for (int k = 0; k < Team * Each; ++k) {
      if (k < q) distance += eliminate_column(share, k);
    }
    return distance >= 0 ? distance : HUGE_VAL;
  }

 private:
  /// Returns the column's term of the distance.
  __device__ __forceinline__ static double eliminate_column(double (&share)[kSize], int k) {
    const int first_lane = lane_index() / Team * Team;
    const auto entry = [&](int i) { return from_lane(share[row(i / Team) + k], first_lane + i % Team); };
    const double inverse = 1 / entry(k);
    const double estimate = from_lane(share[kEstimate + k / Team], first_lane + k % Team);
    double factors[Each];
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < Each; ++n) {
      factors[n] = n >= k / Team ? share[row(n) + k] * inverse : 0;
      if (n >= k / Team) share[kEstimate + n] -= factors[n] * estimate;
    }
    HETRA_DEVICE_UNROLL
    for (int j = k + 1; j < Team * Each; ++j) {
      const double other = entry(j);
      HETRA_DEVICE_UNROLL
      for (int n = j / Team; n < Each; ++n) share[row(n) + j] -= factors[n] * other;
    }
    return inverse > 0 ? estimate * estimate * inverse : HUGE_VAL;
  }
};

/// A block takes 32 domains i against a domain j for each team. The exchanges within a team bound it.
template <int Team, int Each>
__global__ void __launch_bounds__(kPairThreads)
    pairs_in_teams(const double* records, Index domains, Index leading, int q, double* out) {
  using Record = TeamRecord<Team, Each>;
  const Index across = ceil_div(domains, Record::kTeams);
  const Index top = block_index() / across * kPairRows;
  const Index left = block_index() % across * Record::kTeams;
  const Index end = smaller(leading, smaller(top + kPairRows, left + Record::kTeams - 1));
  const Index j = left + thread_index() / Team;
  const int member = thread_index() % Team;
  const double* own = records + Record::start(smaller(j, domains - 1), member);
  for (Index i = top; i < end; ++i) {
    const double* other = records + Record::start(i, member);
    double share[Record::kSize];
    HETRA_DEVICE_UNROLL
    for (int at = 0; at < Record::kSize; ++at)
      share[at] = own[at * kPairThreads] + (at < Record::kEstimate ? 1 : -1) * other[at * kPairThreads];
    const double distance = Record::eliminate(share, q);
    if (member == 0 && i < j && j < domains) out[pair_index(i, j, domains)] = distance;
  }
}

struct Pair {
  Index i;
  Index j;
};

/// The inverse of pair_index, by bisection: the closed form's square root rounds badly for many domains.
__device__ inline Pair pair_at(Index at, Index items) {
  Index low = 0;
  Index high = items - 1;
  while (high - low > 1) {
    const Index middle = (low + high) / 2;
    (pair_index(middle, middle + 1, items) <= at ? low : high) = middle;
  }
  return {low, at - pair_index(low, low + 1, items) + low + 1};
}

}  // namespace hetra::backend::cuda
