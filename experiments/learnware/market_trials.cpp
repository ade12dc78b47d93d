// hetra_market_trials: the measurements behind the market's defaults, on the learnware paper's data.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learnware/market_scale.hpp"
#include "learnware/protocol.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

/// Runs `work` on a split of each scenario.
void on_each_split(Run& run, const std::function<Measurements(const Split&, Random&)>& work) {
  for (const Setup& setup : table2_setups()) {
    if (run.quick && setup.name != "digits") continue;
    run.repeat(setup.name, [&](std::uint64_t seed) {
      const Scenario scenario = load_scenario(run, setup, seed);
      Random random(seed);
      return work(papers_split(scenario, seed), random);
    });
  }
}

std::pair<double, double> mean_and_deviation(const Matrix& values, Index column) {
  double mean = 0;
  double variance = 0;
  const auto count = static_cast<double>(values.rows());
  for (Index i = 0; i < values.rows(); ++i) mean += values(i, column) / count;
  for (Index i = 0; i < values.rows(); ++i) variance += std::pow(values(i, column) - mean, 2) / count;
  return {mean, std::sqrt(variance)};
}

/// Under the Python package's constraints: standardised columns, simplex weights and the median bandwidth.
void spec_quality(Run& run) {
  for (const Setup& setup : table2_setups()) {
    if (setup.name != "digits" && setup.name != "anuran") continue;
    run.repeat(setup.name, [&](std::uint64_t seed) {
      Table table = load_scenario(run, setup, seed).table;
      for (Index j = 0; j < table.values.columns(); ++j) {
        const double deviation = mean_and_deviation(table.values, j).second;
        for (Index i = 0; deviation > 0 && i < table.values.rows(); ++i) table.values(i, j) /= deviation;
      }
      Measurements found;
      for (const Index size : {10, 100}) {
        const auto result = learnware::create_spec(run.context, table,
                                                   {.size = size,
                                                    .gamma = setup.name == "digits" ? 0.01033 : 0.0267,
                                                    .scaling = learnware::Scaling::None,
                                                    .weights = learnware::Weights::Simplex,
                                                    .seed = seed});
        found.push_back({setup.name, std::to_string(size), "hetra", "mmd2", result.mmd2});
      }
      return found;
    });
  }
}

void spec_size(Run& run) {
  on_each_split(run, [&](const Split& split, Random& /*random*/) {
    Measurements found;
    for (const Index size : {10, 25, 50, 100}) {
      const Learnwares market = split.market(run.context, {.size = size});
      double mean = 0;
      for (const User& user : split.users(run.quick))
        mean += user.share / 3 *
                accuracy(mixture_labels(run.context, market, user.table, {.size = size}), user.labels);
      found.push_back({split.scenario.setup.name, "", fmt::format("{} points", size), "accuracy", mean});
    }
    return found;
  });
}

/// Tables that should find no match, each with the columns of a real one.
std::vector<std::pair<std::string, Table>> impostors(const Table& real, Random& random) {
  std::vector<std::pair<std::string, Table>> tables{
      {"normal", real}, {"uniform", real}, {"shuffled", real}, {"shifted", real}};
  Places order(real.values.rows());
  std::iota(order.begin(), order.end(), 0);
  for (Index j = 0; j < real.values.columns(); ++j) {
    const auto [mean, deviation] = mean_and_deviation(real.values, j);
    shuffle_items(order, random);
    for (Index i = 0; i < real.values.rows(); ++i) {
      tables[0].second.values(i, j) = mean + deviation * Normal()(random);
      tables[1].second.values(i, j) = mean + deviation * uniform(random, -3, 3);
      tables[2].second.values(i, j) = real.values(order[i], j);
      tables[3].second.values(i, j) += 2 * deviation;
    }
  }
  return tables;
}

double share_covered(const learnware::Reuse& result) {
  const auto& rows = result.predictions;
  return static_cast<double>(
             std::count_if(rows.begin(), rows.end(), [](const auto& row) { return row.covered; })) /
         static_cast<double>(rows.size());
}

Measurements verdicts(const Run& run, const Split& split, Random& random) {
  const Scenario& scenario = split.scenario;
  const Learnwares market = split.market(run.context);
  Measurements found;
  const auto record = [&](const std::string& kind, const std::string& rows, const Table& table) {
    auto verdict = search(run.context, market, user_spec_of(run.context, table));
    found.push_back({scenario.setup.name, rows, kind, "matched", static_cast<double>(verdict.match)});
    if (rows != "all rows") return;
    // As if these rows were a few among many that match.
    verdict.match = true;
    found.push_back({scenario.setup.name, rows, kind, "rows_covered",
                     share_covered(reuse(run.context, market, verdict, table))});
  };
  const auto try_table = [&](const std::string& rows, const Table& table, Index mix) {
    record("real", rows, table);
    if (mix != 2) return;
    for (const auto& [kind, impostor] : impostors(table, random)) record(kind, rows, impostor);
  };
  for (const User& user : split.users(run.quick)) {
    try_table("all rows", user.table, user.mix);
    try_table("50 rows",
              scenario.part(sample_items(user.rows, 50, random),
                            scenario.columns_of(scenario.setup.user_components)),
              user.mix);
  }
  return found;
}

void no_match(Run& run) {
  on_each_split(run, [&](const Split& split, Random& random) { return verdicts(run, split, random); });
}

/// 120 linear SVMs, each on half the training rows of two or three classes and a random half of the columns.
void large_market(Run& run) {
  on_each_split(run, [&](const Split& paper, Random& random) {
    const Scenario& scenario = paper.scenario;
    Split split = paper;
    split.developers.clear();
    Places classes(*std::max_element(scenario.labels.begin(), scenario.labels.end()) + 1);
    std::iota(classes.begin(), classes.end(), 0);
    const Places columns = scenario.columns_of(Places{0, 1, 2});
    Places everyone(run.quick ? 40 : 120);
    for (Index d = 0; d < std::ssize(everyone); ++d) {
      everyone[d] = d;
      const Places own = sample_items(classes, 2 + d % 2, random);
      const auto is_foreign = [&](Index row) {
        return std::count(own.begin(), own.end(), scenario.labels[row]) == 0;
      };
      Developer developer{sample_items(columns, std::ssize(columns) / 2, random), split.train, split.test};
      std::erase_if(developer.rows, is_foreign);
      std::erase_if(developer.test_rows, is_foreign);
      developer.rows = sample_items(developer.rows, std::ssize(developer.rows) / 2, random);
      developer.model = train_model({}, scenario.part(developer.rows, developer.columns),
                                    scenario.labels_of(developer.rows), split.seed);
      split.add(std::move(developer));
    }
    const Learnwares market = split.market(run.context);
    Measurements found;
    for (Index trial = 0; trial < (run.quick ? 2 : 20); ++trial) {
      const User user = split.user_of(sample_items(everyone, 1 + 2 * (trial % 2), random));
      const std::string mix = std::to_string(user.mix);
      found.push_back({scenario.setup.name, mix, "mixture", "accuracy",
                       accuracy(mixture_labels(run.context, market, user.table), user.labels)});
      found.push_back({scenario.setup.name, mix, "oracle", "accuracy",
                       accuracy(oracle_labels(run.context, split, user), user.labels)});
    }
    return found;
  });
}

/// Each way of combining, for users with three tasks. The labelled rows are scored by none.
void combinations(Run& run) {
  using learnware::Combination;
  on_each_split(run, [&](const Split& split, Random& random) {
    const Scenario& scenario = split.scenario;
    const Learnwares market = split.market(run.context);
    const Places columns = scenario.columns_of(scenario.setup.user_components);
    Measurements found;
    for (User& user : split.users(run.quick)) {
      if (user.mix != 3) continue;
      const auto matches = search(run.context, market, user_spec_of(run.context, user.table));
      for (const Index count : {20, 100}) {
        const Places known = sample_items(user.rows, count, random);
        Places rest = user.rows;
        std::erase_if(rest, [&](Index row) { return std::count(known.begin(), known.end(), row) > 0; });
        const Table inputs = scenario.part(known, columns);
        const Labels labels = scenario.labels_of(known);
        double routed = 0;
        for (const auto& [name, combination] : {std::pair("route", Combination::Route),
                                                {"average", Combination::Average},
                                                {"vote", Combination::Vote},
                                                {"prune", Combination::Prune},
                                                {"stack", Combination::Stack},
                                                {"auto", Combination::Auto}}) {
          const auto result = reuse(run.context, market, matches, scenario.part(rest, columns),
                                    {combination, {{inputs, labels}}, true});
          const double right = accuracy(labels_of(result), scenario.labels_of(rest));
          if (combination == Combination::Route) routed = right;
          const std::string setting = fmt::format("{} labelled", count);
          found.push_back({scenario.setup.name, setting, name, "accuracy", right});
          found.push_back({scenario.setup.name, setting, name, "two_points_below_routing",
                           static_cast<double>(right < routed - 0.02)});
        }
      }
    }
    return found;
  });
}

}  // namespace
}  // namespace hetra::experiments

int main(int argc, char** argv) {
  using namespace hetra::experiments;
  const Part parts[] = {{"spec_quality", 5, spec_quality},
                        {"spec_size", 2, spec_size},
                        {"no_match", 2, no_match},
                        {"large_market", 1, large_market},
                        {"combinations", 2, combinations},
                        {"search_time", 3, time_search},
                        {"reduction_time", 3, time_reduction}};
  return run_program(argc, argv, "Measures the market's specifications, verdicts, ensembles and speed",
                     parts);
}
