#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "fixture.hpp"
#include "reference/reference.hpp"
#include "shared/pairs.hpp"

namespace hetra::backend::test {
namespace {

constexpr double kNoise = 1.7;

std::vector<double> grams_on(Backend& backend, const std::vector<double>& rows, Index width,
                             const std::vector<Index>& offsets) {
  const Buffer<double> grams(backend, (std::ssize(offsets) - 1) * width * width);
  backend.segment_gram(Buffer(backend, rows).rows(width), offsets, grams.data());
  return grams.to_host();
}

struct Estimates {
  std::vector<double> coefficients, covariances;
  std::vector<std::int32_t> dependent_term;
};

Estimates gls_on(Backend& backend, const std::vector<double>& rows, const std::vector<Index>& offsets,
                 Index p, Index q, const std::vector<double>& effect_covariance) {
  const Index domains = std::ssize(offsets) - 1;
  const Buffer grams(backend, reference::segment_gram(rows_of(rows, p + q + 1), offsets));
  const Buffer effects(backend, effect_covariance);
  const Buffer<double> coefficients(backend, domains * (p + q));
  const Buffer<double> covariances(backend, domains * q * q);
  const Buffer<std::int32_t> dependent(backend, domains);
  backend.domain_gls({grams.data(), domains, p, q, kNoise, effects.data()},
                     {coefficients.data(), covariances.data(), dependent.data()});
  return {coefficients.to_host(), covariances.to_host(), dependent.to_host()};
}

std::vector<double> distances_on(Backend& backend, const std::vector<double>& estimates,
                                 const std::vector<double>& covariances, Index q, Index leading = 0) {
  const Index domains = std::ssize(estimates) / q;
  if (leading == 0) leading = domains - 1;
  const Buffer<double> out(backend, leading_pair_count(leading, domains));
  backend.pair_distances(Buffer(backend, estimates).rows(q), Buffer(backend, covariances).data(), leading,
                         out.data());
  return out.to_host();
}

TEST_P(Contract, CholeskyGivesTheFactorOrTheInverse) {
  for (const Index n : {1, 2, 7, 95, 96, 97, 193, 230}) {
    const auto matrix = covariances(1, n);
    for (const Leave result : {Leave::Factor, Leave::Inverse}) {
      auto found = matrix;
      const auto each_above = [&](const auto& value_at) {
        for (Index at = 0; at < n * n; ++at)
          found[at] = at % n > at / n ? value_at(at % n * n + at / n) : found[at];
      };
      each_above([](Index /*mirror*/) { return NAN; });
      const Buffer staged(backend(), found);
      const Buffer<double> diagonal(backend(), n);
      backend().cholesky({staged.data(), n, n}, result, diagonal.data());
      found = staged.to_host();
      each_above([&](Index mirror) { return result == Leave::Inverse ? found[mirror] : 0; });
      // L L' is the matrix, and the inverse times the matrix is the identity.
      std::vector<double> transposed(n * n);
      std::vector<double> identity(n * n);
      for (Index at = 0; at < n * n; ++at) transposed[at] = found[at % n * n + at / n];
      for (Index k = 0; k < n; ++k) identity[k * n + k] = 1;
      const bool is_factor = result == Leave::Factor;
      EXPECT_TRUE(close(reference::product(rows_of(found, n), rows_of(is_factor ? transposed : matrix, n)),
                        is_factor ? matrix : identity, 1e-10))
          << n;
      EXPECT_NEAR(diagonal.to_host()[0], std::sqrt(matrix[0]), 1e-12);
    }
  }
}

TEST_P(Contract, CholeskySaysWhenAMatrixIsNotDefinite) {
  constexpr Index kOrder = 120;
  for (const Index wrong : {0, 100}) {
    auto matrix = covariances(1, kOrder);
    matrix[wrong * (kOrder + 1)] = -1;
    const Buffer staged(backend(), matrix);
    const Buffer<double> diagonal(backend(), kOrder);
    backend().cholesky({staged.data(), kOrder, kOrder}, Leave::Inverse, diagonal.data());
    EXPECT_TRUE(std::isnan(diagonal.to_host().back()));
  }
}

TEST_P(Contract, SegmentGram) {
  const std::vector<Index> offsets{0, 1, 1, 66, 83, 400};
  for (const Index width : {1, 8, 9, 17, 21, 25, 32, 33, 101}) {
    SCOPED_TRACE(width);
    const auto rows = normals(400 * width);
    EXPECT_TRUE(close(grams_on(backend(), rows, width, offsets),
                      reference::segment_gram(rows_of(rows, width), offsets), 1e-13));
  }
}

TEST_P(Contract, SegmentGramOfVeryUnevenDomains) {
  const std::vector<Index> offsets{0, 2, 2, 20'011, 20'014, 29'000};
  const auto rows = normals(offsets.back() * 3);
  EXPECT_TRUE(close(grams_on(backend(), rows, 3, offsets), reference::segment_gram(rows_of(rows, 3), offsets),
                    1e-13));
}

TEST_P(Contract, SegmentGramOfMoreDomainsThanAGridRowHolds) {
  if (GetParam() == "cuda_on_host") GTEST_SKIP() << "the emulator has no such limit, and would take a minute";
  std::vector<Index> offsets;
  for (Index i = 0; i <= 70'000; ++i) offsets.push_back(2 * i);
  const auto rows = normals(offsets.back() * 2);
  EXPECT_TRUE(close(grams_on(backend(), rows, 2, offsets), reference::segment_gram(rows_of(rows, 2), offsets),
                    1e-13));
}

// The widest that each of the GPU's paths takes, and some just past.
constexpr std::pair<Index, Index> kTerms[] = {{0, 1},   {0, 7},   {3, 5},  {3, 12},  {1, 22}, {7, 40},
                                              {10, 10}, {21, 10}, {2, 30}, {30, 33}, {40, 24}};

TEST_P(Contract, DomainGlsEqualsGlsWithTheDenseWeights) {
  for (const auto& [p, q] : kTerms) {
    SCOPED_TRACE(p + q);
    const Index width = p + q + 1;
    const std::vector<Index> offsets{0, width + 3, 2 * width + 20, 3 * width + 60};
    const auto rows = normals(offsets.back() * width);
    const auto effects = covariances(1, q);
    const auto actual = gls_on(backend(), rows, offsets, p, q, effects);
    EXPECT_EQ(actual.dependent_term, std::vector<std::int32_t>(3, -1));
    for (Index i = 0; i < 3; ++i) {
      const auto expected = reference::domain_gls(
          {&rows[offsets[i] * width], offsets[i + 1] - offsets[i], width}, kNoise, rows_of(effects, q));
      EXPECT_TRUE(
          close(std::span(actual.coefficients).subspan(i * (p + q), p + q), expected.coefficients, 1e-10));
      EXPECT_TRUE(close(std::span(actual.covariances).subspan(i * q * q, q * q), expected.covariance, 1e-10));
    }
  }
}

TEST_P(Contract, DomainGlsNamesTheFirstDependentColumn) {
  for (const Index p : {3, 40, 70}) {
    SCOPED_TRACE(p);
    const Index width = p + 3;
    // A good domain, one with a combination, one with a zero column, one with two rows, and one with none.
    const std::vector<Index> offsets{0, 100, 200, 300, 302, 302};
    auto rows = normals(302 * width);
    for (Index i = 100; i < 200; ++i) rows[i * width + p] = 0.1 * rows[i * width] - 7 * rows[i * width + 1];
    for (Index i = 200; i < 300; ++i) rows[i * width + 1] = 0;
    const auto actual = gls_on(backend(), rows, offsets, p, 2, covariances(1, 2));
    EXPECT_EQ(actual.dependent_term, (std::vector<std::int32_t>{-1, static_cast<std::int32_t>(p), 1, 2, 0}));
    EXPECT_EQ(std::count(actual.coefficients.begin(), actual.coefficients.end(), 0.0), 4 * (p + 2));
    EXPECT_EQ(std::count(actual.covariances.begin(), actual.covariances.end(), 0.0), 16);
  }
}

// Domains share vectors, so neither a domain's place nor a singular neighbour may change its result.
TEST_P(Contract, DomainGlsGivesEachDomainWhatItGetsAlone) {
  constexpr Index kDomains = 75;
  constexpr Index kWidth = 6;
  std::vector<Index> offsets{0};
  for (Index i = 0; i < kDomains; ++i) offsets.push_back(offsets.back() + 2 + i % 11);
  const auto rows = normals(offsets.back() * kWidth);
  const auto effects = covariances(1, 3);
  Estimates alone;
  for (Index i = 0; i < kDomains; ++i) {
    const auto own = gls_on(backend(), rows, {offsets[i], offsets[i + 1]}, 2, 3, effects);
    std::ranges::copy(own.coefficients, std::back_inserter(alone.coefficients));
    std::ranges::copy(own.covariances, std::back_inserter(alone.covariances));
    alone.dependent_term.push_back(own.dependent_term[0]);
  }
  const auto together = gls_on(backend(), rows, offsets, 2, 3, effects);
  EXPECT_EQ(std::ranges::count(together.dependent_term, -1), 54);  // those with five rows or more
  EXPECT_EQ(together.dependent_term, alone.dependent_term);
  EXPECT_EQ(together.coefficients, alone.coefficients);
  EXPECT_EQ(together.covariances, alone.covariances);
}

TEST_P(Contract, PairDistances) {
  std::vector<std::pair<Index, Index>> shapes{{2, 1}, {263, 3}, {33, 10}, {67, 13}, {9, 50}};
  for (const Index q : {16, 17, 24, 25, 32, 33, 48, 64, 65}) shapes.emplace_back(6, q);
  for (Index q = 1; q <= 12; ++q) shapes.emplace_back(5, q);
  for (const auto& [domains, q] : shapes) {
    SCOPED_TRACE(q);
    const auto estimates = normals(domains * q);
    const auto spread = covariances(domains, q);
    EXPECT_TRUE(close(distances_on(backend(), estimates, spread, q),
                      reference::pair_distances(rows_of(estimates, q), spread.data()), 1e-12));
  }
}

TEST_P(Contract, PairDistancesOfTheLeadingDomainsAlone) {
  for (const auto& [domains, q] : {std::pair<Index, Index>{140, 2}, {70, 13}, {4, 65}}) {
    const auto estimates = normals(domains * q);
    const auto spread = covariances(domains, q);
    const auto all = reference::pair_distances(rows_of(estimates, q), spread.data());
    for (const Index leading : {Index{1}, domains / 2, domains - 2}) {
      SCOPED_TRACE(leading);
      EXPECT_TRUE(close(distances_on(backend(), estimates, spread, q, leading),
                        std::span(all).first(pair_index(leading, leading + 1, domains)), 1e-12));
    }
  }
}

// With identity covariances the distance is half the squared Euclidean one. The pairs fill two batches.
TEST_P(Contract, PairDistancesOfSeveralBatches) {
  constexpr Index kDomains = 130;
  constexpr Index kOrder = 65;
  const auto estimates = normals(kDomains * kOrder);
  std::vector<double> identities(kDomains * kOrder * kOrder);
  for (Index at = 0; at < kDomains * kOrder; ++at) identities[at * kOrder + at % kOrder] = 1;
  const auto all = reference::squared_distances(rows_of(estimates, kOrder), rows_of(estimates, kOrder));
  std::vector<double> expected;
  for (Index at = 0; at < kDomains * kDomains; ++at) {
    if (at / kDomains < at % kDomains) expected.push_back(all[at] / 2);
  }
  EXPECT_TRUE(close(distances_on(backend(), estimates, identities, kOrder), expected, 1e-13));
}

TEST_P(Contract, PairDistanceIsInfiniteUnlessTheSumIsDefinite) {
  for (const Index q : {2, 14, 65}) {
    for (const double factor : {0.0, -1e-3}) {
      auto spread = covariances(3, q);
      for (Index at = 0; at < 2 * q * q; ++at) spread[at] *= factor;
      const auto distances = distances_on(backend(), normals(3 * q), spread, q);
      EXPECT_EQ(distances[0], HUGE_VAL);
      EXPECT_TRUE(std::isfinite(distances[1]) && std::isfinite(distances[2]));
    }
  }
}

TEST_P(Contract, PairDistancesPastThirtyTwoBitIndices) {
  if (GetParam() != "cuda") GTEST_SKIP() << "needs 18 GB, so it runs on a GPU only";
  constexpr Index kDomains = 66'000;
  const auto estimates = normals(kDomains);
  const Buffer<double> out(backend(), pair_count(kDomains));
  backend().pair_distances(Buffer(backend(), estimates).rows(1),
                           Buffer(backend(), std::vector<double>(kDomains, 0.5)).data(), kDomains - 1,
                           out.data());
  for (const Index i : {Index{0}, Index{46'341}, Index{65'600}, kDomains - 2}) {
    double distance = 0;
    backend().download(&distance, out.data() + pair_index(i, kDomains - 1, kDomains), sizeof distance);
    EXPECT_NEAR(distance, std::pow(estimates[i] - estimates.back(), 2), 1e-12);
  }
}

TEST(PairIndex, CountsPastThirtyTwoBits) {
  EXPECT_EQ(pair_index(0, 1, 100'000), 0);
  EXPECT_EQ(pair_index(1, 2, 100'000), 99'999);
  EXPECT_EQ(pair_index(99'998, 99'999, 100'000), 4'999'949'999);
}

}  // namespace
}  // namespace hetra::backend::test
