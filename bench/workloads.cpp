#include "workloads.hpp"

#include <array>
#include <type_traits>

#include "inputs.hpp"
#include "reference/reference.hpp"
#include "shared/pairs.hpp"

namespace hetra::bench {
namespace {

using backend::Backend;
namespace reference = backend::reference;

template <class T>
constexpr double kSumTolerance = std::is_same_v<T, double> ? 1e-12 : 1e-5;
constexpr double kSolveTolerance = 1e-9;

template <class... Extents>
double product(Extents... extents) {
  return (static_cast<double>(extents) * ...);
}

/// Weighted points from a pool, and the pool with each point's total weight.
template <class T>
struct PointSet {
  static constexpr Index kPool = 211;

  PointSet(Backend& device, Index count, Index columns, const std::vector<double>& own_weights)
      : width(columns), pool(normals<T>(kPool * columns)), offsets{0, count} {
    const auto drawn = draws(count, kPool);
    for (Index i = 0; i < count; ++i) totals[drawn[i]] += own_weights[i];
    points = resident<T>(device, drawn_rows<T>(pool, width, drawn));
    weights = resident<T>(device, std::vector<T>(own_weights.begin(), own_weights.end()));
  }

  [[nodiscard]] backend::Embeddings<T> all() const { return {points->rows(width), weights->data(), offsets}; }
  [[nodiscard]] backend::Embeddings<double> pooled() const {
    return {rows_of(pool, width), totals.data(), pool_offsets};
  }

  Index width;
  std::vector<double> pool;
  std::vector<double> totals = std::vector<double>(kPool);
  std::vector<Index> offsets, pool_offsets{0, kPool};
  std::shared_ptr<backend::Buffer<T>> points, weights;
};

template <class T>
Prepared kernel_sum(Backend& device, const Sizes& sizes) {
  const Index n = sizes.at("kernel_n");
  const Index d = sizes.at("columns");
  const double gamma = 0.5 / product(d);
  const PointSet<T> x(device, n, d, positives<T>(n));
  const PointSet<T> y(device, n, d, positives<T>(n));
  const auto out = resident(device, Index{1});
  return {[=, &device] { device.embedding_products(x.all(), y.all(), gamma, out->data()); },
          [=] {
            return relative_error(out->to_host(),
                                  reference::embedding_products(x.pooled(), y.pooled(), gamma));
          },
          kSumTolerance<T>, product(n, n, d), product(2, n, d, sizeof(T))};
}

template <class T>
Prepared rkme_step(Backend& device, const Sizes& sizes) {
  const Index n = sizes.at("rkme_n");
  const Index m = sizes.at("size");
  const Index d = sizes.at("columns");
  const double gamma = 0.5 / product(d);
  const PointSet<T> x(device, n, d, std::vector<double>(n, 1));
  const auto points = normals<T>(m * d);
  const auto z = resident<T>(device, std::vector<T>(points.begin(), points.end()));
  const auto sums = resident(device, m);
  const auto moments = resident(device, m * d);
  const auto error = [=] {
    auto kernel = reference::kernel_matrix(rows_of(points, d), rows_of(x.pool, d), gamma);
    const auto by_point = rows_of(kernel, x.kPool);
    const double in_sums =
        relative_error(sums->to_host(), reference::product(by_point, rows_of(x.totals, 1)));
    for (Index at = 0; at < std::ssize(kernel); ++at) kernel[at] *= x.totals[at % x.kPool];
    return std::max(in_sums,
                    relative_error(moments->to_host(), reference::product(by_point, rows_of(x.pool, d))));
  };
  return {[=, &device] {
            device.kernel_moments(x.all().points, z->rows(d), gamma, {sums->data(), moments->data()});
          },
          error, kSumTolerance<T>, product(2, n, m, d), product(n, d, sizeof(T))};
}

constexpr Index kComponents = 8;
constexpr Index kRank = 16;

/// Every point has a slice in every component, and there is no Laplacian.
backend::FactorizationProblem factorization_of(const std::vector<double>& values, std::vector<double> weights,
                                               Index width, double step_size) {
  const Index slices = std::ssize(weights);
  const Index n = slices / kComponents;
  backend::FactorizationProblem problem{
      .weights = std::move(weights), .rank = kRank, .consensus_weight = 1, .step_size = step_size};
  for (auto first = values.begin(); first != values.end(); first += n * width)
    problem.components.push_back({n, width, {first, first + n * width}});
  problem.laplacian.offsets.assign(slices + 1, 0);
  problem.consensus.offsets = even_offsets(slices, kComponents);
  problem.consensus.values.assign(slices * kComponents, 1.0 / kComponents);
  for (Index at = 0; at < slices * kComponents; ++at)
    problem.consensus.columns.push_back(at % kComponents * n + at / kComponents % n);
  return problem;
}

// With c copies of each slice, W and the weights c times as small and the step c times as long, a sweep is
// the same.
Prepared subspace_iteration(Backend& device, const Sizes& sizes) {
  constexpr Index kPool = 64;
  const Index n = sizes.at("points");
  const Index d = sizes.at("columns");
  const double copies = product(n) / kPool;
  const auto points = draws(n, kPool);
  std::vector<Index> drawn(kComponents * n);
  for (Index i = 0; i < kComponents * n; ++i) drawn[i] = i / n * kPool + points[i % n];
  const auto copied = [=](const std::vector<double>& pool, Index width, double divisor) {
    auto rows = drawn_rows(pool, width, drawn);
    for (double& value : rows) value /= divisor;
    return rows;
  };
  const auto values = normals(kComponents * kPool * d);
  const auto small = factorization_of(values, positives(kComponents * kPool, 1.0 / kPool), d, 0.01 / copies);
  const backend::Factors start{positives(kComponents * kPool * kRank, 1.0 / kPool),
                               normals(kComponents * kPool * kRank)};
  const auto problem = std::make_shared<backend::FactorizationProblem>(
      factorization_of(copied(values, d, 1), copied(small.weights, 1, copies), d, 0.01));
  const std::shared_ptr factorization = device.factorization(
      *problem, {copied(start.concepts, kRank, copies), copied(start.coordinates, kRank, 1)});
  const auto error = [=] {
    const auto expected = reference::sweep(small, start);
    const auto found = factorization->factors();
    return std::max(relative_error(found.concepts, copied(expected.concepts, kRank, copies)),
                    relative_error(found.coordinates, copied(expected.coordinates, kRank, 1)));
  };
  // Half of |K| is read, unless it is narrow enough to be formed sooner.
  return {[problem, factorization] { factorization->sweep(1); }, error, kSolveTolerance,
          product(kComponents, n, n + 7 * d, kRank),
          d > 16 ? product(kComponents, n, n, sizeof(double)) / 2 : 0};
}

/// Domains of 200 rows; or, ragged, a pool of 40 to 360 and one domain with a tenth of all rows.
Prepared domain_gls(Backend& device, const Sizes& sizes) {
  constexpr Index kPool = 3;
  const Index domains = sizes.at("domains");
  const Index q = sizes.at("terms");
  const Index width = 2 * q + 1;
  const bool is_ragged = sizes.at("ragged") != 0;
  const auto drawn = draws(domains, kPool);
  const std::array pool{normals((is_ragged ? 40 : 200) * width), normals((is_ragged ? 140 : 200) * width),
                        normals((is_ragged ? 360 : 200) * width)};
  const Index repeats = is_ragged ? domains * 20 * width / std::ssize(pool[drawn[0]]) : 1;
  std::vector<double> values;
  std::vector<Index> offsets{0};
  values.reserve(domains * 201 * width);
  for (Index i = 0; i < domains; ++i) {
    for (Index copy = 0; copy < (i == 0 ? repeats : 1); ++copy)
      values.insert(values.end(), pool[drawn[i]].begin(), pool[drawn[i]].end());
    offsets.push_back(std::ssize(values) / width);
  }
  std::vector<double> identity(q * q);
  for (Index k = 0; k < q; ++k) identity[k * (q + 1)] = 1;
  const auto rows = resident(device, values);
  const auto effects = resident(device, identity);
  const auto grams = resident(device, domains * width * width);
  const auto coefficients = resident(device, domains * 2 * q);
  const auto covariances = resident(device, domains * q * q);
  const auto dependent = resident<std::int32_t>(device, domains);
  const auto step = [=, &device] {
    device.segment_gram(rows->rows(width), offsets, grams->data());
    device.domain_gls({grams->data(), domains, q, q, 1, effects->data()},
                      {coefficients->data(), covariances->data(), dependent->data()});
  };
  const auto error = [=] {
    reference::Gls all;
    for (const auto& domain : pool) {
      const auto own = reference::domain_gls(rows_of(domain, width), 1, rows_of(identity, q));
      std::ranges::copy(own.coefficients, std::back_inserter(all.coefficients));
      std::ranges::copy(own.covariance, std::back_inserter(all.covariance));
    }
    auto spread = drawn_rows(all.covariance, q * q, drawn);
    for (Index at = 0; at < q * q; ++at)
      spread[at] = identity[at] + (spread[at] - identity[at]) / product(repeats);
    return std::max(relative_error(coefficients->to_host(), drawn_rows(all.coefficients, 2 * q, drawn)),
                    relative_error(covariances->to_host(), spread));
  };
  return {step, error, kSolveTolerance,
          product(offsets.back(), width, width + 1) / 2 + product(domains, width, width, width) / 6,
          product(values.size(), sizeof(double))};
}

/// The Krylov solver's product: the couplings of two crossed factors, ten to a level, times a block of
/// probes.
Prepared sparse_product(Backend& device, const Sizes& sizes) {
  constexpr Index kEach = 10;
  constexpr Index kWidth = backend::kBlockColumns;
  const Index levels = sizes.at("levels");
  const Index others = levels / 2;
  const auto drawn = draws(levels * kEach, others);
  const auto values = normals(levels * kEach);
  const auto probes = normals(others * kWidth);
  std::vector<Index> offsets(levels + 1);
  for (Index i = 0; i <= levels; ++i) offsets[i] = i * kEach;
  const auto starts = resident<Index>(device, offsets);
  const auto items =
      resident<backend::Place>(device, std::vector<backend::Place>(drawn.begin(), drawn.end()));
  const auto cells = resident(device, values);
  const auto block = resident(device, probes);
  const auto out = resident(device, levels * kWidth);
  const auto step = [=, &device] {
    device.run_grid(backend::MultiplySparse{{starts->data(), items->data(), kEach},
                                            cells->data(),
                                            block->rows(kWidth),
                                            nullptr,
                                            1,
                                            out->data()},
                    levels, kWidth);
  };
  const auto error = [=] {
    std::vector<double> expected(levels * kWidth);
    for (Index at = 0; at < levels * kEach; ++at) {
      for (Index j = 0; j < kWidth; ++j)
        expected[at / kEach * kWidth + j] += values[at] * probes[drawn[at] * kWidth + j];
    }
    return relative_error(out->to_host(), expected);
  };
  return {step, error, kSumTolerance<double>, product(levels, kEach, kWidth),
          product(levels + others, kWidth, sizeof(double)) +
              product(levels, kEach, sizeof(double) + sizeof(backend::Place))};
}

Prepared pair_distances(Backend& device, const Sizes& sizes) {
  constexpr Index kPool = 19;
  const Index domains = sizes.at("pair_domains");
  const Index q = sizes.at("terms");
  const auto drawn = draws(domains, kPool);
  const auto centres = normals(kPool * q);
  const auto spreads =
      reference::segment_gram(rows_of(normals(kPool * 2 * q * q), q), even_offsets(kPool, 2 * q));
  const auto estimates = resident(device, drawn_rows(centres, q, drawn));
  const auto covariances = resident(device, drawn_rows(spreads, q * q, drawn));
  const auto out = resident(device, backend::pair_count(domains));
  const auto error = [=] {
    const auto pooled = reference::pair_distances(rows_of(centres, q), spreads.data());
    std::vector<double> expected;
    for (Index i = 0; i < domains; ++i) {
      for (Index j = i + 1; j < domains; ++j) {
        const auto [low, high] = std::minmax(drawn[i], drawn[j]);
        expected.push_back(low == high ? 0 : pooled[backend::pair_index(low, high, kPool)]);
      }
    }
    return relative_error(out->to_host(), expected);
  };
  // The sum of two records, their LDL' with the estimate as one more row, and the divisions.
  const double each = product(q, q + 1, q + 2) / 6 + product(backend::record_size(static_cast<int>(q)) + q);
  return {[=, &device] {
            device.pair_distances(estimates->rows(q), covariances->data(), domains - 1, out->data());
          },
          error, kSolveTolerance, each * product(out->size()), product(out->size(), sizeof(double))};
}

/// Large values of `key` come with fewer of `count`, by that factor, to keep the run short.
void add_sweep(std::vector<Workload>& all, Workload workload, const std::string& key, Index value,
               const std::string& count = "", Index factor = 1) {
  workload.name += "/" + key + ":" + std::to_string(value);
  workload.sizes.at(key) = value;
  if (factor > 1) workload.sizes.at(count) /= factor;
  all.push_back(std::move(workload));
}

void add_sweeps(std::vector<Workload>& all, const Workload& workload) {
  const Sizes& sizes = workload.sizes;
  // The number of items is the largest of the sizes.
  const std::string count = std::ranges::max_element(sizes, {}, &Sizes::value_type::second)->first;
  if (sizes.contains("columns")) {
    for (const Index columns : {3, 8, 65, 700})
      add_sweep(all, workload, "columns", columns, count, columns > 100 ? 4 : 1);
  }
  if (sizes.contains("size")) {
    for (const Index size : {10, 50, 1000}) add_sweep(all, workload, "size", size, count, size > 100 ? 4 : 1);
  }
  if (sizes.contains("terms")) {
    for (const Index q : {1, 3, 13, 25, 50}) add_sweep(all, workload, "terms", q, count, q > 20 ? 4 : 1);
  }
  if (sizes.contains("ragged")) add_sweep(all, workload, "ragged", 1);
  // The paper's size, where starting the work could cost more than doing it.
  if (sizes.contains("points")) add_sweep(all, workload, "points", 64);
}

}  // namespace

std::vector<Workload> workloads(bool on_host) {
  const Index scale = on_host ? 1 : 10;
  const Sizes sum{{"kernel_n", 10'000 * scale}, {"columns", 64}};
  const Sizes step{{"rkme_n", 100'000 * scale}, {"size", 128}, {"columns", 64}};
  const std::vector<Workload> headline{
      {"kernel_sum/float64", sum, kernel_sum<double>},
      {"kernel_sum/float32", sum, kernel_sum<float>},
      {"rkme_step/float64", step, rkme_step<double>},
      {"rkme_step/float32", step, rkme_step<float>},
      {"subspace_iteration/float64",
       {{"points", on_host ? 1024 : 8192}, {"columns", 64}},
       subspace_iteration},
      {"domain_gls/float64", {{"domains", 10'000 * scale}, {"terms", 10}, {"ragged", 0}}, domain_gls},
      {"pair_distances/float64", {{"pair_domains", 1000 * scale}, {"terms", 10}}, pair_distances},
      {"sparse_product/float64", {{"levels", 100'000 * scale}}, sparse_product}};
  auto all = headline;
  for (const Workload& workload : headline) add_sweeps(all, workload);
  return all;
}

}  // namespace hetra::bench
