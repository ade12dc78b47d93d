// The operations on sets of points.
#include <array>

#include "check/probes.hpp"

namespace hetra::backend::check {
namespace {

constexpr Index kRows = 70;
constexpr Index kPoints = 19;
// For the operations that have one kernel for every width: two steps of its loop, and a part of a third.
constexpr Index kWidth = 19;

/// Rows x and points z, far enough from zero that leaving out the origin would show.
template <class T>
struct Points {
  Numbers numbers;
  Index width;
  double gamma;
  Buffer<T> x, z, x_weights, z_weights;

  Points(Backend& backend, Index columns)
      : width(columns),
        gamma(1 / static_cast<double>(width)),
        x(backend, numbers.between<T>(9, 11, kRows * width)),
        z(backend, numbers.between<T>(9, 11, kPoints * width)),
        x_weights(backend, numbers.between<T>(0.5, 1, kRows)),
        z_weights(backend, numbers.between<T>(0.5, 1, kPoints)) {}
};

constexpr std::array<Index, 3> kRowSets{0, 3, kRows};
constexpr std::array<Index, 3> kPointSets{0, kPoints - 2, kPoints};

template <class T>
Answers moments_in(Backend& backend, Index width) {
  const Points<T> given(backend, width);
  const Buffer<double> sums(backend, kPoints);
  const Buffer<double> moments(backend, kPoints * width);
  backend.kernel_moments(given.x.rows(width), given.z.rows(width), given.gamma,
                         {sums.data(), moments.data()});
  return {sums.to_host(), moments.to_host()};
}

template <class T>
Answers products_in(Backend& backend, Index width) {
  const Points<T> given(backend, width);
  const Buffer<double> out(backend, 4);
  backend.embedding_products(Embeddings<T>{given.x.rows(width), given.x_weights.data(), kRowSets},
                             Embeddings<T>{given.z.rows(width), given.z_weights.data(), kPointSets},
                             given.gamma, out.data());
  return {out.to_host()};
}

/// Row i has `own` at i, and `next` after it.
SparseRows two_bands(Index order, double own, double next) {
  SparseRows rows{{0}, {}, {}};
  for (Index i = 0; i < order; ++i) {
    rows.columns.insert(rows.columns.end(), {i, (i + 1) % order});
    rows.values.insert(rows.values.end(), {own, next});
    rows.offsets.push_back(2 * (i + 1));
  }
  return rows;
}

}  // namespace

Answers probe_copy(Backend& backend, const Usage& usage) {
  return {Buffer(backend, Numbers().between(-1, 1, usage.size)).to_host()};
}

Answers probe_kernel_matrix(Backend& backend, const Usage& /*usage*/) {
  const Points<double> given(backend, kWidth);
  const Buffer<double> out(backend, kRows * kPoints);
  backend.kernel_matrix(given.x.rows(kWidth), given.z.rows(kWidth), given.gamma, out.data());
  return {out.to_host()};
}

Answers probe_kernel_moments(Backend& backend, const Usage& usage) {
  return (usage.variant == 0 ? moments_in<double> : moments_in<float>)(backend, usage.size);
}

Answers probe_embedding_products(Backend& backend, const Usage& usage) {
  return (usage.variant == 0 ? products_in<double> : products_in<float>)(backend, usage.size);
}

Answers probe_mixture_densities(Backend& backend, const Usage& /*usage*/) {
  const Points<double> given(backend, kWidth);
  const Buffer<double> out(backend, kPoints * 2);
  backend.mixture_densities(given.z.rows(kWidth), {given.x.rows(kWidth), given.x_weights.data(), kRowSets},
                            out.data());
  return {out.to_host()};
}

Answers probe_nearest(Backend& backend, const Usage& /*usage*/) {
  const Points<double> given(backend, kWidth);
  const Buffer<Index> index(backend, kRows);
  const Buffer<double> distance(backend, kRows);
  backend.nearest(given.x.rows(kWidth), given.z.rows(kWidth), index.data(), distance.data());
  return {as_doubles(index), distance.to_host()};
}

Answers probe_apply_map(Backend& backend, const Usage& /*usage*/) {
  Points<double> given(backend, kWidth);
  const Buffer map(backend, given.numbers.between(-1, 1, kWidth * 5));
  const Buffer<double> out(backend, kRows * 5);
  backend.apply_map(given.x.rows(kWidth), map.rows(5), out.data());
  return {out.to_host()};
}

FactorizationCase factorization_case(Index slices, Index width, Index rank) {
  Numbers numbers;
  const Index all = slices + 5;
  return {{.components = {{slices, width, numbers.between(-1, 1, slices * width)},
                          {5, 3, numbers.between(-1, 1, 15)}},
           .weights = numbers.between(0.01, 0.2, all),
           .consensus = two_bands(all, 0.5, 0.5),
           .laplacian = two_bands(all, 0.7, -0.7),
           .rank = rank,
           .manifold_weight = 0.05,
           .consensus_weight = 1.5,
           .step_size = 0.01},
          {numbers.between(0.01, 0.1, all * rank), numbers.between(-1, 1, all * rank)}};
}

// A GPU replays the second sweep from a recording, and keeps |K| for a component past 512 slices of this
// width.
Answers probe_factorization(Backend& backend, const Usage& usage) {
  const auto [problem, start] = factorization_case(usage.size > 512 ? usage.size : kRows, 27, 2);
  const auto factorization = backend.factorization(problem, start);
  factorization->sweep(2);
  Factors found = factorization->factors();
  return {std::move(found.concepts), std::move(found.coordinates)};
}

}  // namespace hetra::backend::check
