#include "learnware/toy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "learnware/contenders.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

constexpr Index kClusterRows = 100;
constexpr std::array kDegrees{60.0, 45.0, 22.5, -22.5, -60.0, -45.0};
// The three components' 2 x 2 matrices, side by side.
constexpr std::array<std::array<double, 6>, 2> kMaps{{{-1.0874, -0.1172, 0.1619, 0.0850, 0.4492, 1.0574},
                                                      {-0.7693, 0.0265, 0.0838, -0.5445, -0.6205, -0.0584}}};

/// The developers' rows, and then as many for the user.
Scenario toy_scenario(std::uint64_t seed) {
  Scenario scenario{.setup = {.name = "toy",
                              .model = ModelKind::GaussianSvm,
                              .dimension = 2,
                              .sweeps = 1000,
                              .gamma = 1,
                              .consensus_weight = 100,
                              .step_size = 0.05,
                              .threshold = 0.2,
                              .user_components = {0, 1}},
                    .table = {{"a1", "a2", "b1", "b2", "c1", "c2"}, Matrix(12 * kClusterRows, 6)},
                    .components = {{{0, 1}, {2, 3}, {4, 5}}}};
  Random random(seed);
  Normal normal;
  for (Index i = 0; i < 12 * kClusterRows; ++i) {
    scenario.labels.push_back(i / kClusterRows % 6);
    const double angle = kDegrees[scenario.labels[i]] * std::numbers::pi / 180;
    const double x = std::cos(angle) + 0.05 * normal(random);
    const double y = std::sin(angle) + 0.05 * normal(random);
    for (Index j = 0; j < 6; ++j) scenario.table.values(i, j) = x * kMaps[0][j] + y * kMaps[1][j];
  }
  divide_by_largest(scenario.table.values);
  return scenario;
}

/// Learnware i has clusters 2i and 2i + 1.
Split toy_split(const Scenario& scenario, std::uint64_t seed) {
  Split split{scenario, seed};
  for (const Places& components : {Places{0, 1}, {1, 2}, {0, 2}}) {
    Developer developer{scenario.columns_of(components), Places(2 * kClusterRows), Places(2 * kClusterRows)};
    const Index first = 2 * kClusterRows * std::ssize(split.developers);
    std::iota(developer.rows.begin(), developer.rows.end(), first);
    std::iota(developer.test_rows.begin(), developer.test_rows.end(), first + 6 * kClusterRows);
    split.add(std::move(developer));
  }
  return split;
}

double papers_accuracy(const Context& context, std::uint64_t seed) {
  const Scenario scenario = toy_scenario(seed);
  const Split split = toy_split(scenario, seed);
  const Arena arena(context, split);
  return papers_method(arena, arena.subspace)(split.user_of({1, 2}));
}

void add_points(Measurements& found, const std::string& panel, const std::string& group, const Matrix& points,
                Index column, std::span<const double> weights = {}) {
  for (Index i = 0; i < points.rows(); ++i) {
    found.push_back({panel, std::to_string(i), group, "x", points(i, column)});
    found.push_back({panel, std::to_string(i), group, "y", points(i, column + 1)});
    if (!weights.empty()) found.push_back({panel, std::to_string(i), group, "weight", weights[i]});
  }
}

}  // namespace

void toy(Run& run) {
  run.repeat("toy", [&](std::uint64_t seed) {
    const Scenario scenario = toy_scenario(seed);
    const Split split = toy_split(scenario, seed);
    const Arena arena(run.context, split);
    const User user = split.user_of({1, 2});
    Measurements found;
    for (const Contender& contender : contenders()) {
      if (contender.name == "auxiliary") continue;  // it needs two models with the user's columns
      const double right = contender.prepare(arena)(user);
      found.push_back({"toy", "2", contender.name, "accuracy", right});
      found.push_back({"toy", "2", contender.name, "reaches_0.95", static_cast<double>(right >= 0.95)});
    }
    return found;
  });
}

void toy_points(Run& run) {
  run.once("points", [&](std::uint64_t first_seed) {
    std::vector<double> accuracies(run.quick ? 1 : 20);
    for (std::size_t k = 0; k < accuracies.size(); ++k)
      accuracies[k] = papers_accuracy(run.context, first_seed + k);
    const std::uint64_t seed =
        first_seed + (std::max_element(accuracies.begin(), accuracies.end()) - accuracies.begin());
    const Scenario scenario = toy_scenario(seed);
    const Split split = toy_split(scenario, seed);
    const Arena arena(run.context, split);
    Measurements found;
    for (const auto& learnware : arena.paper_market) {
      const auto& [name, spec] = std::tie(learnware.name, learnware.spec);
      for (const Index column : {0, 2})
        add_points(found, fmt::format("component {}", spec.columns[column][0] - 'a' + 1), "learnware " + name,
                   spec.points, column, spec.weights);
      add_points(found, "subspace", "learnware " + name,
                 project(run.context, arena.subspace, {spec.columns, spec.points}), 0, spec.weights);
    }
    const User user = split.user_of({1, 2});
    add_points(found, "component 1", "user", user.table.values, 0);
    add_points(found, "component 2", "user", user.table.values, 2);
    const Table unseen = scenario.part(user.rows, scenario.components[2]);
    add_points(found, "component 3", "unseen", unseen.values, 0);
    add_points(found, "component 3", "rebuilt",
               reconstruct(run.context, arena.subspace, project(run.context, arena.subspace, user.table),
                           unseen.columns),
               0);
    const auto user_spec = user_spec_of(run.context, user.table, arena.paper_spec_options());
    add_points(found, "subspace", "user",
               project(run.context, arena.subspace, {user_spec.columns, user_spec.points}), 0,
               user_spec.weights);
    return found;
  });
}

}  // namespace hetra::experiments
