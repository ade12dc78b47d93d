#include "diffs/synthetic.hpp"

#include <fmt/core.h>

#include <cmath>

#include "diffs/recovery.hpp"

namespace hetra::experiments {
namespace {

using diffs::SimulationOptions;

constexpr std::uint64_t kSlowReplicates = 10;

SimulationOptions setting(Index domains, Index rows, Index terms, Index subgroups) {
  return {.domains = domains, .rows = rows, .global = terms, .varying = terms, .subgroups = subgroups};
}

std::string name_of(const SimulationOptions& options) {
  return fmt::format("M={} n={} p=q={} S={}", options.domains, options.rows, options.varying,
                     options.subgroups);
}

double parameter_error(const Solution& solution, const diffs::Simulation& truth) {
  Eigen::RowVectorXd exact(solution.coefficients.cols());
  std::copy(truth.global.begin(), truth.global.end(), exact.begin());
  double total = 0;
  for (Index i = 0; i < std::ssize(solution.labels); ++i) {
    exact.tail(truth.options.varying) = as_dense(truth.centres).row(truth.subgroup_of[i]);
    total += (solution.coefficients.row(solution.labels[i]) - exact).squaredNorm();
  }
  return std::sqrt(total / static_cast<double>(exact.size() * std::ssize(solution.labels)));
}

void run_settings(Run& run, const std::vector<SimulationOptions>& settings,
                  const std::vector<std::string>& metrics) {
  for (SimulationOptions options : settings) {
    run.repeat(name_of(options), [&](std::uint64_t seed) {
      auto contenders = methods();
      std::erase_if(contenders, [&](const Method& method) {
        return method.is_slow && seed - run.seed >= kSlowReplicates;
      });
      options.seed = seed;
      Measurements found = score_replicate(run.context, options, contenders);
      std::erase_if(found, [&](const Measurement& entry) {
        return std::count(metrics.begin(), metrics.end(), entry.metric) == 0;
      });
      return found;
    });
  }
}

}  // namespace

Measurements score_replicate(const Context& context, const SimulationOptions& options,
                             std::span<const Method> contenders) {
  const auto truth = diffs::simulate(options);
  const Domains domains = domains_of(truth);
  // The generator shuffles the domains, so their own order is a random one.
  Problem problem(
      context, domains, domains.all(),
      diffs::Variances::isotropic(options.noise_variance, options.effect_variance, options.varying));
  problem.true_subgroups = options.subgroups;
  problem.seed = options.seed;
  Measurements found;
  for (const Method& method : contenders) {
    if (problem.training.domains() > method.most_domains) continue;
    Stopwatch stopwatch;
    const Solution solution = method.solve(problem);
    const double seconds = stopwatch.lap();
    auto labels = solution.labels;
    for (const Scored* others : {&problem.validation, &problem.test}) {
      for (const Index label : others->labels(solution)) labels.push_back(label);
    }
    for (const auto& [metric, value] :
         {std::pair("subgroups", static_cast<double>(solution.coefficients.rows())),
          {"nmi", normalized_mutual_information(labels, truth.subgroup_of)},
          {"misassigned", misassigned(solution.labels, truth.subgroup_of)},
          {"parameter_rmse", parameter_error(solution, truth)},
          {"test_mse", problem.test.mean_squared_error(solution)},
          {"seconds", seconds}}) {
      found.push_back({"synthetic", name_of(options), method.name, metric, value});
    }
  }
  return found;
}

void table1(Run& run) {
  std::vector<SimulationOptions> settings;
  for (const Index subgroups : {3, 5, 7, 9}) settings.push_back(setting(50, 100, 10, subgroups));
  for (const Index terms : {30, 50}) settings.push_back(setting(50, 100, terms, 5));
  for (const Index rows : {300, 600}) settings.push_back(setting(50, rows, 10, 5));
  for (const Index domains : {150, 300}) settings.push_back(setting(domains, 100, 10, 5));
  if (run.quick) settings.resize(2);
  run_settings(run, settings, {"subgroups", "nmi"});
}

void figures(Run& run) {
  std::vector<SimulationOptions> settings;
  for (const Index subgroups : {3, 5, 7, 9}) settings.push_back(setting(50, 100, 10, subgroups));
  for (Index step = 2; step <= (run.quick ? 2 : 6); ++step) {
    settings.push_back(setting(50 * step, 100, 10, 5));
    settings.push_back(setting(50, 100 * step, 10, 5));
    if (step < 6) settings.push_back(setting(50, 100, 10 * step, 5));
  }
  run_settings(run, settings, {"seconds", "parameter_rmse", "test_mse"});
}

void growth(Run& run) {
  for (const Index training :
       run.quick ? std::vector<Index>{70, 140} : std::vector<Index>{300, 1000, 3000, 10'000, 100'000}) {
    SimulationOptions options;
    while (options.domains - options.domains / 5 - options.domains / 10 < training) ++options.domains;
    const std::size_t before = run.measurements.size();
    run_settings(run, {options}, {"subgroups", "misassigned", "seconds"});
    for (Measurement& entry : std::span(run.measurements).subspan(before))
      entry.setting = std::to_string(training);
  }
}

}  // namespace hetra::experiments
