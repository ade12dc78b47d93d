#include <numeric>

#include "support.hpp"

namespace hetra::test {
namespace {

using learnware::create_spec;
using learnware::Spec;

double kernel(const Spec& spec, std::span<const double> x, std::span<const double> y) {
  double distance = 0;
  for (std::size_t k = 0; k < x.size(); ++k) distance += std::pow((x[k] - y[k]) / spec.scale[k], 2);
  return std::exp(-spec.gamma * distance);
}

/// The specification's embedding minus the table's, at x.
double misfit(const Spec& spec, const Matrix& rows, std::span<const double> x) {
  double value = 0;
  for (Index j = 0; j < spec.points.rows(); ++j)
    value += spec.weights[j] * kernel(spec, spec.points.row(j), x);
  for (Index i = 0; i < rows.rows(); ++i)
    value -= kernel(spec, rows.row(i), x) / static_cast<double>(rows.rows());
  return value;
}

double squared_mmd(const Spec& spec, const Matrix& rows) {
  double value = 0;
  for (Index j = 0; j < spec.points.rows(); ++j)
    value += spec.weights[j] * misfit(spec, rows, spec.points.row(j));
  for (Index i = 0; i < rows.rows(); ++i)
    value -= misfit(spec, rows, rows.row(i)) / static_cast<double>(rows.rows());
  return value;
}

TEST(Spec, ReportsItsTrueDistanceAndHasTheBestWeights) {
  const Table table = named(normal_matrix(200, 3, 1, 1e6, 20));
  const auto result = create_spec(Context(), table, {.size = 25, .min_support = 1});
  // For a normal column the scale is the deviation.
  EXPECT_THAT(result.spec.scale, near({20, 20, 20}, 3));
  EXPECT_NEAR(result.mmd2, squared_mmd(result.spec, table.values), 1e-11);
  // The misfit at a point is the slope in its weight: zero where that is positive, and never negative.
  for (Index j = 0; j < 25; ++j) {
    const double slope = misfit(result.spec, table.values, result.spec.points.row(j));
    EXPECT_GE(result.spec.weights[j], 0);
    EXPECT_GT(slope, -1e-9);
    EXPECT_NEAR(slope * result.spec.weights[j], 0, 1e-9);
  }
}

TEST(Spec, EndsWhereTheDistanceIsFlatInEveryPoint) {
  const Table table = named(normal_matrix(60, 2, 2));
  const auto steepest_slope = [&](Index steps) {
    const Spec spec =
        create_spec(Context(), table, {.size = 3, .gamma = 0.7, .min_support = 1, .steps = steps}).spec;
    double steepest = 0;
    for (Index at = 0; at < 6; ++at) {
      Spec up = spec;
      Spec down = spec;
      up.points.data()[at] += 1e-5;
      down.points.data()[at] -= 1e-5;
      steepest = std::max(steepest,
                          std::abs(squared_mmd(up, table.values) - squared_mmd(down, table.values)) / 2e-5);
    }
    return steepest;
  };
  EXPECT_GT(steepest_slope(0), 1e-2);
  EXPECT_LT(steepest_slope(100), 1e-6);
}

/// The audit again, by brute force.
void expect_private(const Spec& spec, const Matrix& rows, Index min_support) {
  const auto distance = [&](std::span<const double> x, std::span<const double> y) {
    double total = 0;
    for (std::size_t k = 0; k < x.size(); ++k) total += std::pow((x[k] - y[k]) / spec.scale[k], 2);
    return std::sqrt(total);
  };
  const auto nearest = [&](std::span<const double> x, const Matrix& among, double beyond) {
    std::pair best(1e300, Index{0});
    for (Index i = 0; i < among.rows(); ++i) {
      if (distance(x, among.row(i)) > beyond) best = std::min(best, {distance(x, among.row(i)), i});
    }
    return best;
  };
  std::vector<Index> support(spec.points.rows());
  for (Index i = 0; i < rows.rows(); ++i) ++support[nearest(rows.row(i), spec.points, -1).second];
  EXPECT_GE(*std::min_element(support.begin(), support.end()), min_support);
  for (Index p = 0; p < spec.points.rows(); ++p) {
    const auto [gap, row] = nearest(spec.points.row(p), rows, -1);
    Index copies = 0;
    for (Index i = 0; i < rows.rows(); ++i)
      copies += static_cast<Index>(distance(rows.row(i), rows.row(row)) == 0);
    EXPECT_GE(gap / nearest(rows.row(row), rows, 0).first, copies >= min_support ? 0.05 : 0.25);
    EXPECT_GT(spec.weights[p], 0);
  }
}

TEST(Privacy, HoldsForSmallRepeatedAndDiscreteTables) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const auto kind = static_cast<Index>(seed);
    Table table = named(normal_matrix(30 + 7 * kind, std::array{1, 2, 5, 40}[seed % 4], seed));
    for (Index i = 0; i < table.values.rows(); ++i) {
      for (Index j = 0; j < table.values.columns(); ++j) {
        if (seed % 3 == 1) table.values(i, j) = std::round(table.values(i, j));
        if (seed % 3 == 2) table.values(i, j) = table.values(i % (2 + kind), j);
      }
    }
    const Index min_support = 2 + kind % 7;
    const auto result = create_spec(
        Context(), table,
        {.weights = static_cast<learnware::Weights>(seed / 4 % 2), .min_support = min_support, .seed = seed});
    expect_private(result.spec, table.values, min_support);
    EXPECT_EQ(result.audit.near_copies, 0);
  }
}

TEST(Privacy, ALoneOutlierGetsNoPointAndShowsInNoFigure) {
  for (const auto scaling : {learnware::Scaling::Auto, learnware::Scaling::None}) {
    Table table = named(normal_matrix(500, 4, 6));
    std::fill_n(table.values.data(), 4, 1e6);
    const Spec spec = create_spec(Context(), table, {.scaling = scaling}).spec;
    for (const auto& figures : {values_of(spec.points), spec.scale, spec.deviation, spec.spread})
      EXPECT_THAT(figures, testing::Each(testing::DoubleNear(0, 5)));
    EXPECT_GT(spec.gamma, 0.2);
    const auto unguarded = create_spec(Context(), table, {.scaling = scaling, .min_support = 1});
    EXPECT_THAT(values_of(unguarded.spec.points), testing::Contains(testing::DoubleNear(1e6, 1e3)));
    EXPECT_EQ(unguarded.audit.least_support, 1);
  }
}

TEST(Privacy, RefusesTablesThatAnyPointWouldCopy) {
  EXPECT_THAT([] { create_spec(Context(), named(normal_matrix(4, 2, 1))); },
              fails_with<DataError>("minimum support"));
  EXPECT_THAT([] { create_spec(Context(), named(Matrix(40, 2))); }, fails_with<DataError>("minimum support"));
}

TEST(Spec, FillsAMissingCellFromItsCluster) {
  Table table = named(normal_matrix(400, 2, 7, 0, 0.1));
  for (Index i = 0; i < 400; ++i) {
    for (Index j = 0; i % 2 == 0 && j < 2; ++j) table.values(i, j) += 10;
    if (i % 5 == 0) table.values(i, 1) = std::nan("");
  }
  const auto result = create_spec(Context(), table, {.size = 2});
  EXPECT_EQ(result.filled_cells, 80);
  // The column's mean would put them near 1 and 9.
  for (Index p = 0; p < 2; ++p) EXPECT_NEAR(result.spec.points(p, 1), result.spec.points(p, 0), 0.1);
  EXPECT_THAT(result.spec.spread, near({0.1, 0.1}, 0.02));
}

TEST(Spec, OfALongTableStillDescendsOnAllItsRows) {
  const Table table = named(normal_matrix(21'000, 4, 8, 1e6));
  // The part of the squared MMD that depends on the points.
  const auto objective = [&](Index rows, Index steps) {
    const TableView first{table.columns, MatrixView::row_major(table.values.data(), rows, 4)};
    const Spec spec =
        create_spec(
            Context(), first,
            {.size = 8, .gamma = 0.3, .scaling = learnware::Scaling::None, .steps = steps, .exact_rows = 2})
            .spec;
    const std::vector<double> even(21'000, 1 / 21e3);
    return kernel_sum(Context(), spec.points, spec.weights, spec.points, spec.weights, 0.3) -
           2 * kernel_sum(Context(), spec.points, spec.weights, table.values, even, 0.3);
  };
  // Up to 20,000 rows, every step is on all of them and in double precision.
  const double best = objective(20'000, 100);
  EXPECT_LT(objective(21'000, 100) - best, 0.1 * (objective(21'000, 0) - best));
}

TEST(Herding, ComesFarNearerThanIndependentDraws) {
  const Spec spec =
      create_spec(Context(), named(normal_matrix(2000, 2, 9, 50, 4)), {.size = 30, .gamma = 0.5}).spec;
  // Independent rows of the true distribution are at (1 - E k) / n = 2 / (3 n) on average.
  EXPECT_LT(squared_mmd(spec, herd(Context(), spec, 200)), 0.1 * 2 / (3 * 200));
  Spec bare = spec;
  bare.spread.clear();
  EXPECT_LT(squared_mmd(spec, herd(Context(), bare, 200)), 0.1 * 2 / (3 * 200));
}

TEST(Spec, SimplexWeightsSumToOne) {
  const Spec spec = create_spec(Context(), named(normal_matrix(100, 4, 4)),
                                {.gamma = 2, .weights = learnware::Weights::Simplex})
                        .spec;
  EXPECT_NEAR(std::accumulate(spec.weights.begin(), spec.weights.end(), 0.0), 1, 1e-14);
}

TEST(Spec, EstimatesTheDistanceOfALargeTableWithoutBias) {
  const Context context;
  const Table table = named(normal_matrix(1000, 3, 5));
  double error = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const auto estimated =
        create_spec(context, table, {.size = 2, .steps = 0, .exact_rows = 100, .seed = seed});
    ASSERT_FALSE(estimated.mmd2_exact);
    error += (estimated.mmd2 - create_spec(context, table, {.size = 2, .steps = 0, .seed = seed}).mmd2) / 200;
  }
  // The plain distance to 100 sampled rows would be too high by about 0.005.
  EXPECT_NEAR(error, 0, 0.001);
}

TEST(Spec, OfFewDistinctRowsIsExact) {
  const auto result =
      create_spec(Context(), named(matrix({{1, 0.1}, {5, 0.1}, {1, 0.1}, {1, 0.1}})), {.min_support = 1});
  EXPECT_THAT(result.spec.weights, testing::UnorderedElementsAre(testing::DoubleNear(0.75, 1e-8),
                                                                 testing::DoubleNear(0.25, 1e-8)));
  EXPECT_EQ(result.spec.deviation[1], 0);
  EXPECT_NEAR(result.mmd2, 0, 1e-14);
  EXPECT_EQ(create_spec(Context(), named(matrix({{7, 8}})), {.min_support = 1}).spec.points,
            matrix({{7, 8}}));
}

TEST(Spec, RefusesAKernelThatSeesNothing) {
  EXPECT_THAT(
      [] {
        create_spec(Context(), named(matrix({{0}, {1e4}})),
                    {.size = 1, .gamma = 1, .scaling = learnware::Scaling::None, .min_support = 1});
      },
      fails_with<DataError>("gamma"));
}

TEST(Spec, ComparesByNameAndOnlyUnderOneKernel) {
  const Context context;
  const Spec first{{"a", "b"}, matrix({{1, 10}}), {2}, 0.5, {1, 10}, {0, 0}};
  Spec second{{"B", "a"}, matrix({{30, 2}}), {1}, 0.5, {10, 1}, {0, 0}};
  EXPECT_NEAR(compare(context, first, second).inner_product, 2 * std::exp(-2.5), 1e-15);
  EXPECT_NEAR(compare(context, first, second).mmd2, 5 - 4 * std::exp(-2.5), 1e-14);
  const auto compare_them = [&] { compare(context, first, second); };
  second.gamma = 1;
  EXPECT_THAT(compare_them, fails_with<DataError>("gammas"));
  second.gamma = 2;
  EXPECT_NEAR(compare(context, first, second, learnware::Kernels::Blend).inner_product, 2 * std::exp(-5),
              1e-15);
  second.scale[0] = 5;
  EXPECT_THAT(compare_them, fails_with<DataError>("scale"));
  second.columns[1] = "c";
  EXPECT_THAT(compare_them, fails_with<DataError>("no column 'c'"));
}

}  // namespace
}  // namespace hetra::test
