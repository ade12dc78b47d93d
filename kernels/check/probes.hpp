// A probe calls one operation on small inputs that are the same on every back end, and returns all its
// results. Its counts lie just past the kernels' tiles. `size` is that of a `Usage`.
#pragma once

#include <cstdint>
#include <vector>

#include "buffer.hpp"

namespace hetra::backend::check {

/// A probe's results. Each array is compared on its own scale.
using Answers = std::vector<std::vector<double>>;

/// Numbers without a pattern, from a linear congruential generator with Knuth's constants.
class Numbers {
 public:
  template <class T = double>
  std::vector<T> between(double low, double high, Index count) {
    std::vector<T> values(count);
    for (T& value : values) {
      state_ = state_ * 6364136223846793005U + 1442695040888963407U;
      value = static_cast<T>(low + (high - low) * 0x1p-53 * static_cast<double>(state_ >> 11));
    }
    return values;
  }

  /// Symmetric matrices whose diagonals dominate, so that they are positive definite and well conditioned.
  std::vector<double> definite(Index count, Index order) {
    auto values = between(-1, 1, count * order * order);
    for (Index row = 0; row < count * order; ++row) {
      const Index i = row % order;
      for (Index j = 0; j < i; ++j) values[row * order + j] = values[(row - i + j) * order + i];
      values[row * order + i] += static_cast<double>(order + 1);
    }
    return values;
  }

 private:
  std::uint64_t state_ = 1;
};

template <class T>
std::vector<double> as_doubles(const Buffer<T>& buffer) {
  const std::vector<T> values = buffer.to_host();
  return {values.begin(), values.end()};
}

Answers probe_copy(Backend& backend, const Usage& usage);
Answers probe_kernel_matrix(Backend& backend, const Usage& usage);
Answers probe_kernel_moments(Backend& backend, const Usage& usage);
Answers probe_embedding_products(Backend& backend, const Usage& usage);
Answers probe_mixture_densities(Backend& backend, const Usage& usage);
Answers probe_nearest(Backend& backend, const Usage& usage);
Answers probe_apply_map(Backend& backend, const Usage& usage);
Answers probe_factorization(Backend& backend, const Usage& usage);
Answers probe_segment_gram(Backend& backend, const Usage& usage);
Answers probe_domain_gls(Backend& backend, const Usage& usage);
Answers probe_pair_distances(Backend& backend, const Usage& usage);
Answers probe_cholesky(Backend& backend, const Usage& usage);
Answers probe_map_domains(Backend& backend, const Usage& usage);
Answers probe_sum_domains(Backend& backend, const Usage& usage);
/// Of the first so many of `TableTask`. Those of a mixed model follow, and share a probe.
constexpr std::size_t kTableTasks = 15;
Answers probe_run_grid(Backend& backend, const Usage& usage);
Answers probe_equations(Backend& backend, const Usage& usage);
/// The last so many draw replicates.
constexpr std::size_t kDrawingTasks = 3;
Answers probe_draws(Backend& backend, const Usage& usage);
Answers probe_fit_responses(Backend& backend, const Usage& usage);

struct FactorizationCase {
  FactorizationProblem problem;
  Factors start;
};

/// One component of so many slices and columns, and a short one.
FactorizationCase factorization_case(Index slices, Index width, Index rank);

}  // namespace hetra::backend::check
