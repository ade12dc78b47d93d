#include <algorithm>

#include "support.hpp"

namespace hetra::test {
namespace {

using learnware::Learnware;
using learnware::Scaling;
using learnware::Spec;
using learnware::Subspace;
using Names = std::vector<std::string>;

Spec spec_of(Names columns, Matrix points) {
  const std::vector<double> weights(points.rows(), 1 / static_cast<double>(points.rows()));
  const std::size_t width = columns.size();
  return {std::move(columns),           std::move(points), weights, 1, std::vector<double>(width, 1),
          std::vector<double>(width, 0)};
}

// Coordinates (u, v) stand for a = u, b = 10 v in one component, and c = u + v, d = u - v in another.
const Subspace kPlane{.columns = {"a", "b", "c", "d"},
                      .component_of = {0, 0, 1, 1},
                      .scale = {1, 10, 1, 1},
                      .basis = matrix({{1, 0}, {0, 1}, {1, 1}, {1, -1}})};

TEST(Subspace, ProjectsEachComponentAndAverages) {
  const Context context;
  const auto project = [&](const Table& table) {
    return values_of(learnware::project(context, kPlane, table));
  };
  EXPECT_THAT(project({{"B", "extra", "a"}, matrix({{20, 99, 3}})}), near({3, 2}, 1e-14));
  // The components give (3, 2) and (5, 4).
  EXPECT_THAT(project({{"a", "b", "c", "d"}, matrix({{3, 20, 9, 1}})}), near({4, 3}, 1e-14));
  // Half of the second gives the shortest solution, (6, 6), and has half the say.
  EXPECT_THAT(project({{"a", "b", "c"}, matrix({{3, 30, 12}})}), near({4, 4}, 1e-14));
  EXPECT_THAT(
      [&] {
        project({{"e"}, matrix({{1}})});
      },
      fails_with<DataError>("none of the market's columns"));
  EXPECT_THAT(values_of(reconstruct(context, kPlane, matrix({{3, 2}}), Names{"d", "b"})),
              near({1, 20}, 1e-14));
}

// |K| would take 1.3 MB.
TEST(Subspace, IsTheSameWhenItsQuadraticFormDoesNotFit) {
  const std::vector<Learnware> market{{"one", spec_of({"a", "b", "c"}, normal_matrix(200, 3, 1)), echo(0)},
                                      {"two", spec_of({"b", "c", "d"}, normal_matrix(200, 3, 2)), echo(1)}};
  const learnware::SubspaceOptions options{.dimension = 2, .sweeps = 5};
  EXPECT_EQ(learn_subspace(Context({.memory_budget = 100'000}), market, options).basis,
            learn_subspace(Context(), market, options).basis);
}

TEST(SubspaceMarket, FindsTheMixtureRoutesRowsAndFillsWhatIsMissing) {
  const Context context;
  // The learnwares lie near (0, 0), (10, 0) and (0, 10).
  const std::vector<Learnware> market{{"origin", spec_of({"a", "b"}, matrix({{0, 0}, {1, 10}})), echo(0)},
                                      {"east", spec_of({"c", "d"}, matrix({{10, 10}, {12, 10}})), echo(1)},
                                      {"north", spec_of({"a", "b"}, matrix({{0, 100}, {1, 110}})), nullptr}};
  Spec user_spec = spec_of({"b", "a"}, matrix({{0, 0}, {10, 1}, {0, 10}, {10, 11}}));
  user_spec.weights = {1, 1, 3, 3};
  const auto found = search(context, market, kPlane, user_spec);
  ASSERT_EQ(found.matches.size(), 2);
  EXPECT_EQ(found.matches[0].learnware, 1);
  EXPECT_NEAR(found.matches[0].weight, 0.75, 1e-7);
  EXPECT_EQ(found.matches[0].missing_columns, (Names{"c", "d"}));
  EXPECT_EQ(found.matches[1].learnware, 0);
  EXPECT_EQ(search(context, market, kPlane, user_spec, {.threshold = 0.9}).matches.size(), 1);

  const auto rows = reuse(context, market, kPlane, found, Table{{"b", "a"}, matrix({{5, 10.25}, {5, 0.3}})},
                          {.force = true})
                        .predictions;
  EXPECT_EQ(rows[0].learnware, 1);
  EXPECT_NEAR(rows[0].value, 9.75, 1e-13);
  EXPECT_FALSE(rows[0].covered);
  EXPECT_EQ(rows[1].learnware, 0);
  EXPECT_EQ(rows[1].value, 0.3);
}

TEST(SubspaceMarket, HasNoMatchWithoutASharedColumn) {
  const Context context;
  const std::vector<Learnware> market{{"only", spec_of({"a"}, matrix({{1}}))}};
  const auto found = search(context, market, kPlane, spec_of({"z"}, matrix({{1}})));
  EXPECT_TRUE(found.matches.empty());
  EXPECT_THAT(
      [&] {
        reuse(context, market, kPlane, found, Table{{"z"}, matrix({{1}})});
      },
      fails_with<DataError>(found.reason));
}

TEST(Subspace, WorksOutComponentsAndScalesFromTheSpecs) {
  std::vector<Learnware> market{{"one", spec_of({"d", "a", "b"}, matrix({{-8, 1, 0}, {2, 2, 0}}))},
                                {"two", spec_of({"c", "A", "b"}, matrix({{1, 5, 0}, {1, 4, 0}, {2, 4, 0}}))}};
  market[1].spec.deviation[0] = 3;
  const auto subspace = learn_subspace(Context(), market);
  EXPECT_EQ(subspace.columns, (Names{"a", "b", "c", "d"}));
  EXPECT_THAT(subspace.scale, near({5, 0, 9, 8}, 0));
  EXPECT_THAT(subspace.component_of, testing::ElementsAre(1, 1, 2, 0));
  EXPECT_EQ(subspace.basis.columns(), 2);
}

std::vector<Learnware> overlapping_pair(double deviation) {
  return {{"one", spec_of({"a", "b", "c", "d"}, normal_matrix(12, 4, 1, 0, deviation))},
          {"two", spec_of({"c", "d", "e"}, normal_matrix(12, 3, 2, 0, deviation))}};
}

TEST(Subspace, LowersTheObjective) {
  const auto subspace = learn_subspace(Context(), overlapping_pair(1), {.dimension = 3});
  EXPECT_LT(subspace.last_objective, 0.8 * subspace.first_objective);
  EXPECT_EQ(subspace.step_size, 0.01);
}

TEST(Subspace, WeighsComponentsAsGiven) {
  const Context context;
  Subspace weighted = kPlane;
  weighted.component_weights = {3, 1};
  // The components give (3, 2) and (5, 4).
  EXPECT_THAT(values_of(project(context, weighted, Table{{"a", "b", "c", "d"}, matrix({{3, 20, 9, 1}})})),
              near({3.5, 2.5}, 1e-14));

  const auto basis = [&](double consensus, const std::map<std::string, double>& weights) {
    const auto all = values_of(
        learn_subspace(
            context, overlapping_pair(1),
            {.dimension = 3, .sweeps = 50, .consensus_weight = consensus, .component_weights = weights})
            .basis);
    return std::vector(all.begin() + 6, all.begin() + 12);  // of c and d
  };
  EXPECT_THAT(basis(1, {{"a", 2}, {"C", 2}, {"e", 2}}), near(basis(1, {}), 1e-12));
  // A component with all the weight is its own consensus, and so feels no pull.
  EXPECT_THAT(basis(1, {{"d", 1e12}}), near(basis(0, {}), 1e-8));
  EXPECT_THAT(basis(1, {}), testing::Not(near(basis(0, {}), 1e-4)));
  EXPECT_THAT([&] { basis(1, {{"c", 2}, {"d", 3}}); }, fails_with<DataError>("two weights"));
  EXPECT_THAT([&] { basis(1, {{"z", 2}}); }, fails_with<DataError>("'z'"));
}

TEST(Subspace, LearnsALowWeightForAComponentOfNoise) {
  Table table = named(normal_matrix(30, 12, 1));
  for (Index i = 0; i < 30; ++i) std::fill_n(table.values.row(i).begin() + 1, 3, table.values(i, 0));
  const Names signal(table.columns.begin(), table.columns.begin() + 4);
  const std::vector<Learnware> market{{"all", spec_of(table.columns, table.values)},
                                      {"signal", spec_of(signal, align_columns(table, signal))}};
  const auto weights = [&](double penalty) {
    return learn_subspace(Context(), market, {.dimension = 2, .weight_penalty = penalty}).component_weights;
  };
  EXPECT_THAT(weights(1e6), near({1, 1}, 1e-5));
  EXPECT_THAT(weights(1e-3), near({0, 2}, 1e-5));
  EXPECT_NEAR(weights(1)[0] + weights(1)[1], 2, 1e-12);
  EXPECT_THAT(weights(1)[0], testing::AllOf(testing::Gt(0.5), testing::Lt(0.9)));
}

TEST(Subspace, ShortensAStepThatDiverges) {
  const auto subspace =
      learn_subspace(Context(), overlapping_pair(100), {.dimension = 3, .scaling = Scaling::None});
  EXPECT_LT(subspace.step_size, 0.01);
  EXPECT_LT(subspace.last_objective, 2.1 * subspace.first_objective);
}

TEST(Subspace, SurvivesDegenerateMarkets) {
  const Context context;
  const Learnware plain{"plain", spec_of({"a", "b"}, normal_matrix(10, 2, 3, 2))};
  const std::vector<Learnware> others{
      {"zero component", spec_of({"b", "z"}, Matrix(10, 2))},
      {"one distinct point", spec_of({"b", "c"}, normal_matrix(10, 2, 0, -9, 1e-300))},
      {"one point", spec_of({"b", "c"}, matrix({{-9, 1}}))}};
  for (const Learnware& other : others) {
    SCOPED_TRACE(other.name);
    const std::vector market{plain, other};
    const auto subspace = learn_subspace(context, market);
    EXPECT_TRUE(std::isfinite(subspace.last_objective));
    const auto found = search(context, market, subspace, plain.spec);
    EXPECT_EQ(found.matches.at(0).learnware, 0);
    EXPECT_NEAR(found.matches.at(0).weight, 1, 1e-6);
  }
}

TEST(SubspaceMarket, SharesTheWeightOfALearnwareSubmittedTwice) {
  const Context context;
  const std::vector<Learnware> market(2, {"twin", spec_of({"a", "b"}, normal_matrix(10, 2, 4))});
  const auto found = search(context, market, learn_subspace(context, market), market[0].spec);
  ASSERT_EQ(found.matches.size(), 2);
  EXPECT_NEAR(found.matches[0].weight, 0.5, 0.01);
}

}  // namespace
}  // namespace hetra::test
