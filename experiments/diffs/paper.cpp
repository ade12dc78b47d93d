// hetra_diffs_paper: the pairwise method's rows of the DiffS paper's Table 1.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <array>
#include <filesystem>

#include "diffs/table1.hpp"
#include "hetra/io/output_file.hpp"

namespace hetra::experiments {
namespace {

struct Setting {
  Index domains, rows, terms, subgroups;
  double published_subgroups, published_nmi;
};

constexpr std::array<Setting, 10> kSettings{{{50, 100, 10, 3, 3.20, 0.993},
                                             {50, 100, 10, 5, 5.10, 0.998},
                                             {50, 100, 10, 7, 7.00, 0.998},
                                             {50, 100, 10, 9, 9.00, 1.000},
                                             {50, 100, 30, 5, 5.15, 0.997},
                                             {50, 100, 50, 5, 5.10, 0.954},
                                             {50, 300, 10, 5, 5.15, 0.992},
                                             {50, 600, 10, 5, 5.05, 0.998},
                                             {150, 100, 10, 5, 6.05, 0.987},
                                             {300, 100, 10, 5, 6.85, 0.980}}};

void run_table1(const std::filesystem::path& folder, Index repeats, std::uint64_t seed) {
  const Context context;
  std::filesystem::create_directories(folder);
  io::OutputFile results(folder / "results.csv");
  results.write("table,scenario,setting,method,metric,value\n");
  fmt::print("{:<26}{:>14}{:>8}{:>20}\n", "setting", "subgroups", "NMI", "published");
  for (const Setting& setting : kSettings) {
    const Recovery found = measure_recovery(context,
                                            {.domains = setting.domains,
                                             .rows = setting.rows,
                                             .global = setting.terms,
                                             .varying = setting.terms,
                                             .subgroups = setting.subgroups,
                                             .seed = seed},
                                            repeats);
    const auto name =
        fmt::format("M={} n={} p=q={} S={}", setting.domains, setting.rows, setting.terms, setting.subgroups);
    const auto record = [&](std::string_view metric, double value) {
      results.write(fmt::format("table1,synthetic,{},pairwise,{},{}\n", name, metric, value));
    };
    record("subgroups", found.subgroups);
    record("subgroups_sd", found.subgroups_deviation);
    record("nmi", found.nmi);
    fmt::print("{:<26}{:>7.2f} ({:.2f}){:>8.3f}{:>12.2f}{:>8.3f}\n", name, found.subgroups,
               found.subgroups_deviation, found.nmi, setting.published_subgroups, setting.published_nmi);
  }
  results.commit();
}

int run(int argc, char** argv) {
  CLI::App app("Reproduces the pairwise method's rows of Table 1 in the DiffS paper");
  std::string folder;
  Index repeats = 100;
  std::uint64_t seed = 0;
  app.add_option("--out", folder, "The folder for results.csv")->required();
  app.add_option("--repeats", repeats, "Replicates of each setting")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--seed", seed, "The first replicate's seed")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  run_table1(folder, repeats, seed);
  return 0;
}

}  // namespace
}  // namespace hetra::experiments

int main(int argc, char** argv) {
  try {
    return hetra::experiments::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hetra_diffs_paper: %s\n", error.what());
    return 1;
  }
}
