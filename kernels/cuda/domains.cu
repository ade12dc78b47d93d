#include <algorithm>
#include <array>

#include "buffer.hpp"
#include "cuda/batched_cholesky.hpp"
#include "cuda/domain_kernels.cuh"
#include "cuda/for_each.cuh"
#include "cuda/operations.hpp"
#include "cuda/part_sums.hpp"

namespace hetra::backend::cuda {
namespace {

/// Sets up G'G, with the varying columns of the identity and then G'y as right sides.
void write_systems(Device& device, const DomainGrams& domains, Index first, Index count,
                   const BatchedCholesky& batch) {
  const Index p = domains.global;
  const Index terms = p + domains.varying;
  const Index sides = domains.varying + 1;
  double* matrices = batch.matrices();
  double* right_sides = batch.right_sides();
  for_each_index(device, count * (terms + 1) * terms, [=] __device__(Index at) {
    const Index i = at % terms;
    const Index j = at / terms % (terms + 1);
    const Index system = at / terms / (terms + 1);
    const double entry = domains.grams[((first + system) * (terms + 1) + j) * (terms + 1) + i];
    if (j < terms) matrices[(system * terms + j) * terms + i] = entry;
    if (j >= p)
      right_sides[(system * sides + j - p) * terms + i] = j == terms ? entry : static_cast<double>(i == j);
  });
}

/// Writes a share of one domain's results: entries first, first + step, ... `solved(i, j)` is entry (i, j)
/// of [(G'G)^-1 coefficients], and is asked only for the varying columns and the last.
template <class Solved>
__device__ void write_estimate(const DomainGrams& domains, const DomainEstimates& out, Index domain,
                               int dependent, Index first, Index step, const Solved& solved) {
  const Index p = domains.global;
  const Index q = domains.varying;
  if (first == 0) out.dependent_term[domain] = dependent;
  for (Index i = first; i < p + q; i += step)
    out.coefficients[domain * (p + q) + i] = dependent < 0 ? solved(i, p + q) : 0;
  for (Index at = first; at < q * q; at += step) {
    const Index i = p + at / q;
    const Index j = p + at % q;
    out.covariances[domain * q * q + at] =
        dependent < 0
            ? domains.noise_variance / 2 * (solved(i, j) + solved(j, i)) + domains.effect_covariance[at]
            : 0;
  }
}

void read_solutions(Device& device, const DomainGrams& domains, Index first, Index count,
                    const BatchedCholesky& batch, DomainEstimates out) {
  constexpr Index kShares = 32;
  const Index p = domains.global;
  const Index terms = p + domains.varying;
  const Index sides = domains.varying + 1;
  const double* factors = batch.matrices();
  const double* solutions = batch.right_sides();
  const int* status = batch.status();
  for_each_index(device, count * kShares, [=] __device__(Index at) {
    const Index system = at / kShares;
    const double* gram = domains.grams + (first + system) * (terms + 1) * (terms + 1);
    // cuSOLVER stops only at a pivot that is not positive; an earlier one may be mere rounding.
    int dependent = status[system] - 1;
    for (int k = 0; k < (dependent < 0 ? terms : dependent); ++k) {
      const double root = factors[(system * terms + k) * terms + k];
      if (is_dependent(root * root, gram[k * (terms + 2)])) dependent = k;
    }
    write_estimate(domains, out, first + system, dependent, at % kShares, kShares,
                   [=](Index i, Index j) { return solutions[(system * sides + j - p) * terms + i]; });
  });
}

void general_domain_gls(Device& device, const DomainGrams& domains, DomainEstimates out) {
  BatchedCholesky batch(device, domains.global + domains.varying, domains.varying + 1, domains.domains);
  for (Index first = 0; first < domains.domains; first += batch.capacity()) {
    const Index count = std::min(batch.capacity(), domains.domains - first);
    write_systems(device, domains, first, count, batch);
    batch.factor(count);
    batch.solve(CUBLAS_OP_N, count);
    batch.solve(CUBLAS_OP_T, count);
    read_solutions(device, domains, first, count, batch, out);
  }
}

void launch_grams(Device& device, Rows<const double> rows, std::span<const Index> offsets, double* grams) {
  const std::array kernels{segment_grams<1>, segment_grams<2>, segment_grams<3>, segment_grams<4>};
  const Index across = ceil_div(rows.width, kGramSide);
  const Index segments = std::ssize(offsets) - 1;
  const Buffer<Index> device_offsets(device, offsets);
  device.launch(kernels[std::min<Index>(ceil_div(rows.width, 8), kernels.size()) - 1],
                ceil_div(segments * across * across, kGramWarps), kGramWarps * kWarp, rows,
                device_offsets.data(), segments, grams);
}

template <int Width>
void launch_inversion(Device& device, const DomainGrams& domains, DomainEstimates out) {
  device.launch(invert_domains<Width>, domains.domains, round_up(Width, kWarp), domains, out);
}

}  // namespace

void segment_gram(Device& device, Rows<const double> rows, std::span<const Index> offsets, double* grams) {
  // One long segment would leave the rest of the GPU waiting for its warp.
  const Index longest = std::max<Index>({1024, 4 * rows.width, rows.count / (64 * device.multiprocessors())});
  const auto is_long = [=](Index begin, Index end) { return end - begin > longest; };
  if (std::ranges::adjacent_find(offsets, is_long) == offsets.end())
    return launch_grams(device, rows, offsets, grams);
  const Pieces pieces(offsets, longest);
  const Buffer<double> partials(device, pieces.size() * rows.width * rows.width);
  launch_grams(device, rows, pieces.offsets(), partials.data());
  add_pieces(device, partials.data(), pieces, rows.width * rows.width, grams);
}

void domain_gls(Device& device, const DomainGrams& domains, DomainEstimates out) {
  const std::array launches{launch_inversion<8>,  launch_inversion<16>, launch_inversion<24>,
                            launch_inversion<32>, launch_inversion<48>, launch_inversion<48>,
                            launch_inversion<64>, launch_inversion<64>};
  const Index eights = (domains.global + domains.varying) / 8;
  (eights < std::ssize(launches) ? launches[eights] : general_domain_gls)(device, domains, out);
}

}  // namespace hetra::backend::cuda
