// hetra_diffs_scale [--separation X] [--subgroups S] [--repeats N] DOMAINS...
// Times the default fit from the summaries on the paper's generator, and scores it beside the Bayes oracle.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "diffs/recovery.hpp"
#include "runner/run.hpp"

namespace hetra::experiments {
namespace {

void measure(const Context& context, diffs::SimulationOptions options, Index repeats) {
  const double share = 1 / static_cast<double>(repeats);
  double subgroups = 0;
  double wrong = 0;
  double oracle_wrong = 0;
  double seconds = 0;
  std::string backend;
  for (Index repeat = 0; repeat < repeats; ++repeat, ++options.seed) {
    const auto truth = diffs::simulate(options);
    const auto summaries = summarise(context, truth, 0, options.domains);
    Stopwatch stopwatch;
    const auto fit = diffs::fit_mixture(context, summaries);
    seconds += share * stopwatch.lap();
    subgroups += share * static_cast<double>(fit.subgroups.size());
    wrong += share * misassigned(fit.subgroup_of, truth.subgroup_of);
    oracle_wrong += share * misassigned(oracle_labels(summaries, truth), truth.subgroup_of);
    backend = fit.report.backend;
  }
  fmt::print("{:>9}{:>11.2f}{:>9.3f}{:>10.3f}{:>9.2f}{:>10.2f}  {}\n", options.domains, subgroups,
             100 * wrong, 100 * oracle_wrong, seconds, peak_gibibytes(), backend);
  std::fflush(stdout);
}

int run(int argc, char** argv) {
  CLI::App app("Times and scores the mixture search on the paper's generator");
  diffs::SimulationOptions options;
  std::vector<Index> sizes;
  Index repeats = 1;
  app.add_option("DOMAINS", sizes, "Numbers of domains")->required();
  app.add_option("--rows", options.rows, "Rows of each domain")->capture_default_str();
  app.add_option("--subgroups", options.subgroups, "True subgroups")->capture_default_str();
  app.add_option("--separation", options.separation, "Multiplies their centres")->capture_default_str();
  app.add_option("--repeats", repeats, "Replicates, with seeds from 0")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  fmt::print("  domains  subgroups  wrong %  oracle %  seconds  peak GiB  back end\n");
  const Context context;
  for (const Index domains : sizes) {
    options.domains = domains;
    measure(context, options, repeats);
  }
  return 0;
}

}  // namespace
}  // namespace hetra::experiments

int main(int argc, char** argv) {
  try {
    return hetra::experiments::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hetra_diffs_scale: %s\n", error.what());
    return 1;
  }
}
