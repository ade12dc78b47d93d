#include <fmt/format.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "hetra/diffs.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "support/memory.hpp"

namespace hetra::cli {
namespace {

struct SimulateSettings {
  diffs::SimulationOptions simulation;

  void declare(Options& options) {
    options.add("domains", simulation.domains, "Domains");
    options.add("rows", simulation.rows, "Rows of each domain");
    options.add("global", simulation.global, "Global columns, x0...");
    options.add("varying", simulation.varying, "Varying columns, z0...");
    options.add("subgroups", simulation.subgroups, "Subgroups");
    options.add("noise-variance", simulation.noise_variance, "Variance of the noise");
    options.add("effect-variance", simulation.effect_variance, "Variance of the random effects");
    options.add("separation", simulation.separation, "Multiplies the subgroups' centres");
    options.add_seed(simulation.seed);
  }
  void validate() const { simulation.validate(); }
};

struct SimulateFiles {
  std::string output = "-";
};

/// Hands the table to `write` a domain at a time.
void write_table(const diffs::Simulation& simulation, const std::function<void(std::string_view)>& write) {
  std::vector<std::string> terms = simulation.terms.global;
  terms.insert(terms.end(), simulation.terms.varying.begin(), simulation.terms.varying.end());
  write(fmt::format("domain,subgroup,y,{}\n", fmt::join(terms, ",")));
  for (Index domain = 0; domain < simulation.options.domains; ++domain) {
    const Matrix rows = simulation.rows(domain);
    std::string lines;
    for (Index i = 0; i < rows.rows(); ++i) {
      fmt::format_to(std::back_inserter(lines), "{},{},{},{}\n", domain, simulation.subgroup_of[domain],
                     rows.row(i).back(), fmt::join(rows.row(i).first(terms.size()), ","));
    }
    write(lines);
  }
}

std::vector<io::OutputColumn> columns_of(const diffs::Simulation& simulation) {
  std::vector<io::OutputColumn> columns{{"domain"}, {"subgroup"}, {"y"}};
  for (const auto* terms : {&simulation.terms.global, &simulation.terms.varying}) {
    for (const std::string& term : *terms) columns.push_back({term});
  }
  for (Index domain = 0; domain < simulation.options.domains; ++domain) {
    const Matrix rows = simulation.rows(domain);
    for (Index i = 0; i < rows.rows(); ++i) {
      columns[0].values.push_back(static_cast<double>(domain));
      columns[1].values.push_back(static_cast<double>(simulation.subgroup_of[domain]));
      columns[2].values.push_back(rows.row(i).back());
      for (Index j = 0; j + 1 < rows.columns(); ++j) columns[3 + j].values.push_back(rows(i, j));
    }
  }
  return columns;
}

void run_simulate(const Common& common, const SimulateSettings& settings, const SimulateFiles& files) {
  const bool is_columnar = require_table_output(files.output, {});
  const diffs::SimulationOptions& options = settings.simulation;
  const diffs::Simulation simulation = diffs::simulate(options);
  Json truth{{"rows", options.domains * options.rows},
             {"domains", options.domains},
             {"noise_variance", options.noise_variance},
             {"effect_variance", options.effect_variance},
             {"global", simulation.global}};
  for (Index s = 0; s < options.subgroups; ++s) {
    truth["centres"].push_back(
        std::vector(simulation.centres.row(s).begin(), simulation.centres.row(s).end()));
  }

  if (common.json && files.output == "-") {
    std::string table;
    write_table(simulation, [&](std::string_view lines) { table += lines; });
    truth["csv"] = std::move(table);
  } else if (is_columnar) {
    naming_shortage("the simulated table", "write it as CSV",
                    [&] { io::write_columnar(files.output, columns_of(simulation)); });
  } else {
    io::OutputFile file(files.output);
    write_table(simulation, [&](std::string_view lines) { file.write(lines); });
    file.commit();
    if (files.output == "-") return;
  }
  (files.output == "-" ? print_result : print_receipt)(
      common, truth,
      fmt::format("Wrote {}: {} in {}, with noise variance {:g} and effect variance {:g}\n", files.output,
                  counted(options.domains, "domain"), counted(options.subgroups, "subgroup"),
                  options.noise_variance, options.effect_variance));
}

}  // namespace

void declare_diffs_simulate(const Command& diffs) {
  const Command command = diffs.subcommand("simulate", "Write a table from the paper's generator");
  command.path("-o,--output", command.runs(run_simulate).output,
               "The table to write; by default standard output");
}

}  // namespace hetra::cli
