// The parts on which differential privacy rests. The noise comes from the system, so each bound is about six
// standard errors wide.
#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "learnware/spec/private_queries.hpp"
#include "market_support.hpp"
#include "numerics/discrete_gaussian.hpp"
#include "support/random.hpp"

namespace hetra::test {
namespace {

TEST(Privacy, SmallNoiseHasTheDiscreteGaussiansChances) {
  constexpr int kDraws = 40'000;
  DiscreteGaussian noise;
  std::map<std::int64_t, double> shares;
  for (int k = 0; k < kDraws; ++k) shares[noise(3)] += 1.0 / kDraws;
  double total = 0;
  for (int k = -30; k <= 30; ++k) total += std::exp(-k * k / 6.0);
  for (int k = -6; k <= 6; ++k) {
    const double chance = std::exp(-k * k / 6.0) / total;
    EXPECT_NEAR(shares[k], chance, 6 * std::sqrt(chance / kDraws) + 1e-4) << k;
  }
}

TEST(Privacy, LargeNoiseHasItsVarianceAndTails) {
  constexpr int kDraws = 20'000;
  DiscreteGaussian noise;
  for (const std::uint64_t variance : {std::uint64_t{500}, std::uint64_t{1} << 54}) {
    std::array<double, 3> moments{};
    for (int k = 0; k < kDraws; ++k) {
      const double z = static_cast<double>(noise(variance)) / std::sqrt(static_cast<double>(variance));
      moments = {moments[0] + z / kDraws, moments[1] + z * z / kDraws, moments[2] + std::pow(z, 4) / kDraws};
    }
    EXPECT_NEAR(moments[0], 0, 0.045);
    EXPECT_NEAR(moments[1], 1, 0.06);
    EXPECT_NEAR(moments[2], 3, 0.42);
  }
}

// Balle and Wang (2018) give the exact delta of Gaussian noise, by another route.
TEST(Privacy, TheBudgetIsSafeAndNearlyTight) {
  const auto exact_delta = [](double epsilon, double mu) {
    const auto tail = [](double z) { return std::erfc(z / std::sqrt(2)) / 2; };
    return tail(epsilon / mu - mu / 2) - std::exp(epsilon) * tail(epsilon / mu + mu / 2);
  };
  for (const double epsilon : {0.1, 1.0, 8.0}) {
    for (const double delta : {1e-5, 1e-9}) {
      const double variance = static_cast<double>(noise_variance(1e6, concentrated_budget(epsilon, delta)));
      const double mu = 1e3 / std::sqrt(variance);
      EXPECT_LE(exact_delta(epsilon, mu), delta);
      EXPECT_GT(exact_delta(epsilon, 1.15 * mu), delta);
    }
  }
}

TEST(Privacy, OneMoreRowMovesEachQueryByNoMoreThanItsSensitivity) {
  const std::vector<learnware::BinnedColumn> columns{{0, 0, {-1, 0, 1}, true}, {1, 2}};
  Matrix rows = matrix({{0.2, 1, 0}, {-0.7, 0, 1}});
  for (const auto& row :
       std::vector<std::vector<double>>{{1e300, 0, 0}, {-1e300, 1, 1}, {NAN, NAN, NAN}, {0.5, 7, 1}}) {
    const auto before = learnware::histograms(rows, columns);
    rows.append_row(row);
    const auto after = learnware::histograms(rows, columns);
    EXPECT_EQ(std::inner_product(before.begin(), before.end(), after.begin(), 0.0, std::plus(),
                                 [](double a, double b) { return (a - b) * (a - b); }),
              columns.size());
  }
  Random random = random_stream(1, 0);
  for (int trial = 0; trial < 200; ++trial) {
    Matrix features(1, 128);
    for (Index k = 0; k < 64; ++k) {
      const double angle = trial == 0 ? 0 : uniform(random, -9, 9);
      features(0, k) = std::cos(angle) / 8;
      features(0, 64 + k) = std::sin(angle) / 8;
    }
    std::vector<double> sums(128);
    learnware::add_features(features, sums);
    const double length = std::sqrt(std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0));
    EXPECT_LE(length, learnware::kFeatureUnit);
    EXPECT_GT(length, 0.99 * learnware::kFeatureUnit);
  }
}

TEST(Privacy, TheCountThatIsStoredHasTheNoiseOfItsShare) {
  constexpr int kDraws = 60;
  const Table table = named(normal_matrix(500, 1, 1));
  const learnware::SpecOptions options{.size = 2,
                                       .steps = 0,
                                       .exact_rows = 0,
                                       .guarantee = learnware::Guarantee(),
                                       .schema = {{"c0", {{-4, 4}}}}};
  double squares = 0;
  for (int k = 0; k < kDraws; ++k)
    squares += std::pow(learnware::create_spec(Context(), table, options).spec.rows - 500, 2) / kDraws;
  // The count gets 3% of the budget.
  EXPECT_NEAR(std::log(squares * 2 * 0.03 * concentrated_budget(1, 1e-5)), 0, 1.2);
}

}  // namespace
}  // namespace hetra::test
