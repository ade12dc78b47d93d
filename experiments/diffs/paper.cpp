// hetra_diffs_paper: the tables and figures of Xu, Wang and Wang (ICML 2022).
#include <fmt/core.h>

#include <algorithm>

#include "diffs/holdouts.hpp"
#include "diffs/real_data.hpp"
#include "diffs/synthetic.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

void score_splits(Run& run, const Domains& domains, const std::string& scenario, const std::string& setting,
                  double significance) {
  const auto variances = authors_variances(run.context, domains.summarise(run.context, domains.all()));
  run.repeat(scenario + " " + setting, [&](std::uint64_t seed) {
    auto order = domains.all();
    Random random(seed);
    shuffle_items(order, random);
    Problem problem(run.context, domains, order, variances);
    problem.significance = significance;
    problem.most_subgroups = 5;
    problem.seed = seed;
    Measurements found;
    for (const Method& method : methods()) {
      if (method.name == "s-means") continue;  // it needs the true count
      Stopwatch stopwatch;
      const Solution solution = method.solve(problem);
      found.push_back({scenario, setting, method.name, "seconds", stopwatch.lap()});
      found.push_back(
          {scenario, setting, method.name, "subgroups", static_cast<double>(solution.coefficients.rows())});
      found.push_back({scenario, setting, method.name, "mse", problem.test.mean_squared_error(solution)});
    }
    return found;
  });
}

// The paper gives no significance for these. 0.9 is the one that brings its count of climate subgroups.
void table2(Run& run) {
  score_splits(run, climate_domains(run, Climate::AsPublished), "nclimdiv", "as published", 0.9);
  score_splits(run, climate_domains(run, Climate::Clean), "nclimdiv", "clean", 0.001);
  if (const auto genes = gene_domains(run)) score_splits(run, *genes, "isoprenoid", "as published", 0.001);
}

/// Appendix C. The scenario is the division, whose first two digits are its state.
void climate_map(Run& run) {
  run.once("map", [&](std::uint64_t seed) {
    Measurements found;
    for (const Climate version : {Climate::AsPublished, Climate::Clean}) {
      const Domains domains = climate_domains(run, version);
      const auto summaries = domains.summarise(run.context, domains.all());
      const auto variances = authors_variances(run.context, summaries);
      const auto record = [&](const std::string& setting, const std::string& method,
                              std::span<const Index> labels) {
        for (std::size_t i = 0; i < labels.size(); ++i)
          found.push_back(
              {domains.names[i], setting, method, "subgroup", static_cast<double>(labels[i] + 1)});
      };
      if (version == Climate::Clean) {
        record("clean", "mixture", fit_mixture(run.context, summaries, {.seed = seed}).subgroup_of);
        record("clean nu=0.5", "pairwise",
               fit_pairwise(run.context, summaries, variances, {0.5}).subgroup_of);
        continue;
      }
      for (const double significance : {0.1, 0.5, 0.9})
        record(fmt::format("as published nu={}", significance), "pairwise",
               fit_pairwise(run.context, summaries, variances, {significance}).subgroup_of);
      Problem everything(run.context, domains, domains.all(), variances);
      everything.training = domains.summarise(run.context, domains.all());
      record("as published k=3", "k-means", pooled_kmeans(everything, everything.estimates(), 3).labels);
    }
    return found;
  });
}

}  // namespace
}  // namespace hetra::experiments

int main(int argc, char** argv) {
  using namespace hetra::experiments;
  const Part parts[] = {{"table1", 100, table1}, {"figures", 10, figures},  {"table2", 10, table2},
                        {"map", 1, climate_map}, {"holdouts", 5, holdouts}, {"growth", 2, growth}};
  return run_program(argc, argv, "Reproduces the DiffS paper", parts);
}
