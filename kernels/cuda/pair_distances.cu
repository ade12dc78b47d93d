#include <algorithm>
#include <array>
#include <utility>

#include "buffer.hpp"
#include "cuda/batched_cholesky.hpp"
#include "cuda/for_each.cuh"
#include "cuda/operations.hpp"
#include "cuda/pair_kernels.cuh"

namespace hetra::backend::cuda {
namespace {

using PairKernel = void (*)(const double*, Index, Index, double*);

template <int... Below>
PairKernel register_kernel(int q, std::integer_sequence<int, Below...> /*orders*/) {
  const std::array<PairKernel, sizeof...(Below)> kernels{pairs_in_registers<Below + 1>...};
  return kernels[q - 1];
}

void small_pair_distances(Device& device, Rows<const double> estimates, const double* covariances,
                          Index leading, double* out) {
  const int q = static_cast<int>(estimates.width);
  const Index domains = estimates.count;
  const Buffer<double> records(device, record_size(q) * round_up(domains, kPairThreads));
  double* interleaved = records.data();
  for_each_index(device, domains, [=] __device__(Index i) {
    write_record(estimates[i], covariances + i * q * q, q, interleaved + record_start(i, q), kPairThreads);
  });
  device.launch(register_kernel(q, std::make_integer_sequence<int, kLargestRegisterOrder>{}),
                ceil_div(leading, kPairRows) * ceil_div(domains, kPairThreads), kPairThreads, records.data(),
                domains, leading, out);
}

template <int Team, int Each>
void team_pair_distances(Device& device, Rows<const double> estimates, const double* covariances,
                         Index leading, double* out) {
  using Record = TeamRecord<Team, Each>;
  const int q = static_cast<int>(estimates.width);
  const Index domains = estimates.count;
  const Index across = ceil_div(domains, Record::kTeams);
  const Buffer<double> records(device, across * Record::kSize * kPairThreads);
  double* interleaved = records.data();
  for_each_index(device, domains * Team, [=] __device__(Index at) {
    const Index i = at / Team;
    const int member = static_cast<int>(at % Team);
    Record::write(estimates[i], covariances + i * q * q, q, member, interleaved + Record::start(i, member));
  });
  device.launch(pairs_in_teams<Team, Each>, ceil_div(leading, kPairRows) * across, kPairThreads,
                records.data(), domains, leading, q, out);
}

/// With S_i + S_j = L L', the distance is |L^-1 (t_i - t_j)|^2.
void general_pair_distances(Device& device, Rows<const double> estimates, const double* covariances,
                            Index leading, double* out) {
  const Index q = estimates.width;
  const Index pairs = leading_pair_count(leading, estimates.count);
  BatchedCholesky batch(device, q, 1, pairs);
  double* sums = batch.matrices();
  double* differences = batch.right_sides();
  const int* status = batch.status();
  for (Index first = 0; first < pairs; first += batch.capacity()) {
    const Index count = std::min(batch.capacity(), pairs - first);
    for_each_index(device, count * q, [=] __device__(Index at) {
      const Index system = at / q;
      const Index row = at % q;
      const Pair pair = pair_at(first + system, estimates.count);
      differences[at] = estimates[pair.i][row] - estimates[pair.j][row];
      for (Index entry = row; entry < q * q; entry += q) {
        sums[system * q * q + entry] =
            covariances[pair.i * q * q + entry] + covariances[pair.j * q * q + entry];
      }
    });
    batch.factor(count);
    batch.solve(CUBLAS_OP_N, count);
    for_each_index(device, count, [=] __device__(Index system) {
      double total = 0;
      for (Index at = system * q; at < (system + 1) * q; ++at) total += differences[at] * differences[at];
      out[first + system] = status[system] == 0 && total >= 0 ? total : HUGE_VAL;
    });
  }
}

}  // namespace

void pair_distances(Device& device, Rows<const double> estimates, const double* covariances, Index leading,
                    double* out) {
  // The smallest team whose lanes have room for their shares in registers.
  const Index q = estimates.width;
  if (q <= kLargestRegisterOrder) return small_pair_distances(device, estimates, covariances, leading, out);
  if (q <= 16) return team_pair_distances<2, 8>(device, estimates, covariances, leading, out);
  if (q <= 24) return team_pair_distances<4, 6>(device, estimates, covariances, leading, out);
  if (q <= 32) return team_pair_distances<8, 4>(device, estimates, covariances, leading, out);
  if (q <= 48) return team_pair_distances<16, 3>(device, estimates, covariances, leading, out);
  if (q <= 64) return team_pair_distances<32, 2>(device, estimates, covariances, leading, out);
  general_pair_distances(device, estimates, covariances, leading, out);
}

}  // namespace hetra::backend::cuda
