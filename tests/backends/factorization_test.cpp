#include <algorithm>
#include <cmath>
#include <utility>

#include "fixture.hpp"
#include "reference/reference.hpp"

namespace hetra::backend::test {
namespace {

/// Row i has `weight` at i and the rest at `partner` places further on.
SparseRows two_entries(Index slices, Index partner, double weight, double rest) {
  SparseRows rows{{0}, {}, {}};
  for (Index i = 0; i < slices; ++i) {
    rows.columns.insert(rows.columns.end(), {i, (i + partner) % slices});
    rows.values.insert(rows.values.end(), {weight, rest});
    rows.offsets.push_back(2 * (i + 1));
  }
  return rows;
}

struct Case {
  FactorizationProblem problem;
  Factors start;
};

Case random_case(const std::vector<std::pair<Index, Index>>& shapes, Index rank) {
  std::mt19937_64 random(3);
  const auto uniform = [&](Index count, double low, double high) {
    std::vector<double> values(count);
    for (double& value : values) value = std::uniform_real_distribution(low, high)(random);
    return values;
  };
  FactorizationProblem problem{
      .rank = rank, .manifold_weight = 0.05, .consensus_weight = 1.5, .step_size = 0.01};
  for (const auto& [slices, width] : shapes)
    problem.components.push_back({slices, width, uniform(slices * width, -1, 1)});
  const Index slices = problem.slice_offsets().back();
  problem.weights = uniform(slices, 0.01, 0.2);
  problem.consensus = two_entries(slices, slices / 2, 0.5, 0.5);
  problem.laplacian = two_entries(slices, 1, 0.7, -0.7);
  return {problem, {uniform(slices * rank, 0.01, 0.1), uniform(slices * rank, -1, 1)}};
}

Factors sweeps_on(Backend& backend, const Case& input) {
  const auto factorization = backend.factorization(input.problem, input.start);
  factorization->sweep(1);
  factorization->sweep(2);
  return factorization->factors();
}

void expect_sweeps(Backend& backend, const Case& input) {
  Factors expected = input.start;
  for (int i = 0; i < 3; ++i) expected = reference::sweep(input.problem, expected);
  const Factors actual = sweeps_on(backend, input);
  EXPECT_TRUE(close(actual.concepts, expected.concepts, 1e-10));
  EXPECT_TRUE(close(actual.coordinates, expected.coordinates, 1e-10));
}

TEST_P(Contract, Factorization) {
  expect_sweeps(backend(), random_case({{1, 1}}, 1));
  expect_sweeps(backend(), random_case({{40, 21}, {37, 7}, {3, 22}}, 10));
  expect_sweeps(backend(), random_case({{131, 5}, {70, 67}, {66, 1}}, 17));
}

TEST_P(Contract, FactorizationOfManyDimensions) { expect_sweeps(backend(), random_case({{70, 3}}, 67)); }

// Half of |K| takes 1.4 MB.
TEST_P(Contract, FactorizationKeepsItsQuadraticPartOnlyIfItFits) {
  const Case input = random_case({{530, 39}, {20, 3}}, 17);
  const Factors expected = reference::sweep(input.problem, input.start);
  std::vector<std::size_t> used;
  for (const std::size_t budget : {100'000'000, 1'700'000}) {
    backend().budget = budget;
    const auto factorization = backend().factorization(input.problem, input.start);
    factorization->sweep(1);
    used.push_back(backend().used);
    EXPECT_TRUE(close(factorization->factors().concepts, expected.concepts, 1e-10));
    EXPECT_TRUE(close(factorization->factors().coordinates, expected.coordinates, 1e-10));
  }
  EXPECT_GT(used[0], used[1] + 1'000'000);
}

TEST_P(Contract, FactorizationOfZeroSlices) {
  Case input = random_case({{12, 4}, {9, 3}}, 3);
  std::fill_n(input.problem.components[0].values.begin(), 4, 0.0);
  std::fill_n(input.problem.components[1].values.begin(), 27, 0.0);
  expect_sweeps(backend(), input);
}

TEST_P(Contract, FactorizationDoesNotDependOnTheThreads) {
  // Two threads share the blocks of unequal components, and take equal ones whole.
  for (const Case& input : {random_case({{300, 5}, {140, 9}}, 4), random_case({{140, 5}, {135, 6}}, 4)}) {
    const Factors one = sweeps_on(*open_backend(GetParam(), 1), input);
    const Factors two = sweeps_on(backend(), input);
    EXPECT_EQ(one.concepts, two.concepts);
    EXPECT_EQ(one.coordinates, two.coordinates);
  }
}

}  // namespace
}  // namespace hetra::backend::test
