#include "learnware/market_scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "hetra/io/market_file.hpp"
#include "learnware/protocol.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

/// Rows with unit noise about the centres of these tasks, which have deviation 2.
Table clustered_rows(const Places& tasks, Index rows_each, Index width, std::uint64_t seed) {
  Table table{{}, Matrix(std::ssize(tasks) * rows_each, width)};
  for (Index j = 0; j < width; ++j) table.columns.push_back(fmt::format("x{}", j));
  Random random(~seed);
  Normal normal;
  for (Index t = 0; t < std::ssize(tasks); ++t) {
    Random of_task(tasks[t]);
    for (Index j = 0; j < width; ++j) {
      const double centre = 2 * Normal()(of_task);
      for (Index i = t * rows_each; i < (t + 1) * rows_each; ++i)
        table.values(i, j) = centre + normal(random);
    }
  }
  return table;
}

Table some_columns(const Table& table, Index count, Random& random) {
  Table part{sample_items(table.columns, count, random)};
  part.values = align_columns(table, part.columns);
  return part;
}

/// As the peer's own benchmark has them: 100 rows stand for themselves.
void write_market(const Context& context, const std::string& path, Index learnwares, Index columns,
                  std::uint64_t seed) {
  Random random(seed);
  io::MarketWriter market(path);
  for (Index task = 0; task < learnwares; ++task) {
    Table table = some_columns(clustered_rows({task}, 100, 22, seed + task), columns, random);
    const std::vector<double> ones(columns, 1);
    const learnware::Svm model({.columns = table.columns,
                                .offset = ones,
                                .scale = ones,
                                .kernel = learnware::SvmKernel::Linear,
                                .decisions = {{}}});
    const learnware::Spec spec{table.columns, table.values, std::vector(100, 0.01), 0.1, ones, ones};
    market.add(context, {.name = std::to_string(task), .spec = spec}, io::model_file(model));
  }
  market.commit();
}

Measurements search_market(const Run& run, Index learnwares, Index columns, Index mix, std::uint64_t seed) {
  const std::string path = run.checkpoints / "market.db";
  std::filesystem::remove(path);
  write_market(run.context, path, learnwares, columns, seed);
  Places tasks;
  for (Index t = 0; t < mix; ++t) tasks.push_back(t * learnwares / mix);
  const auto user_spec =
      user_spec_of(run.context, clustered_rows(tasks, 2400 / mix, 22, seed + learnwares), {.size = 100});

  Stopwatch stopwatch;
  const auto market = io::MarketReader(path).learnwares();
  const double opening = stopwatch.lap();
  const auto found = search(run.context, market, user_spec);
  const double searching = stopwatch.lap();
  std::filesystem::remove(path);
  double on_right = 0;
  double right = 0;
  for (const auto& match : found.matches) {
    if (!found.match || std::count(tasks.begin(), tasks.end(), std::stol(market[match.learnware].name)) == 0)
      continue;
    on_right += match.weight;
    right += 1 / static_cast<double>(mix);
  }
  Measurements measurements;
  for (const auto& [metric, value] : {std::pair("open_seconds", opening),
                                      {"search_seconds", searching},
                                      {"share_found", right},
                                      {"weight_on_them", on_right},
                                      {"peak_gibibytes", peak_gibibytes()}}) {
    measurements.push_back({fmt::format("{} of 22 columns; {} tasks", columns, mix),
                            std::to_string(learnwares), "mixture", metric, value});
  }
  return measurements;
}

}  // namespace

void time_reduction(Run& run) {
  Places tasks(20);
  std::iota(tasks.begin(), tasks.end(), 0);
  for (const Index rows : run.quick ? Places{2000} : Places{100'000, 1'000'000}) {
    run.repeat(std::to_string(rows), [&](std::uint64_t seed) {
      const Table table = clustered_rows(tasks, rows / 20, 64, seed);
      Stopwatch stopwatch;
      const double mmd2 = learnware::create_spec(run.context, table, {.size = 100, .seed = seed}).mmd2;
      const std::string setting = std::to_string(rows);
      return Measurements{{"64 columns", setting, "hetra", "seconds", stopwatch.lap()},
                          {"64 columns", setting, "hetra", "mmd2", mmd2},
                          {"64 columns", setting, "hetra", "peak_gibibytes", peak_gibibytes()}};
    });
  }
}

void time_search(Run& run) {
  for (const Index learnwares : run.quick ? Places{60} : Places{100, 1000, 10'000}) {
    for (const auto& shape : {std::pair(22, 2), {14, 24}}) {
      run.repeat(fmt::format("{} of {}", learnwares, shape.first), [&](std::uint64_t seed) {
        return search_market(run, learnwares, shape.first, shape.second, seed);
      });
    }
  }
}

}  // namespace hetra::experiments
