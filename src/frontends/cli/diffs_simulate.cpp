#include <fmt/format.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "hetra/diffs.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "hetra/spelling.hpp"
#include "jobs/regression/checking.hpp"
#include "support/memory.hpp"

namespace hetra::cli {
namespace {

struct SimulateSettings {
  diffs::SimulationOptions simulation;
  Given of_generator, of_model;  ///< the options that were given for each
  ReplicateSettings from_model;

  void declare(Options& options) {
    options.recording(of_model, [&] { from_model.declare(options); });
    options.recording(of_generator, [&] { declare_generator(options); });
  }

  void declare_generator(Options& options) {
    options.add("domains", simulation.domains, "Domains");
    options.add("rows", simulation.rows, "Rows of each domain");
    options.add("global", simulation.global, "Global columns, x0...");
    options.add("varying", simulation.varying, "Varying columns, z0...");
    options.add("subgroups", simulation.subgroups, "Subgroups");
    options.add("noise-variance", simulation.noise_variance, "Variance of the noise");
    options.add("effect-variance", simulation.effect_variance, "Variance of the random effects");
    options.add("separation", simulation.separation, "Multiplies the subgroups' centres");
  }
  void validate() const {
    simulation.validate();
    from_model.validate();
  }
};

struct SimulateFiles {
  std::string model, table;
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

void run_from_model(const Common& common, const SimulateSettings& settings, const SimulateFiles& files) {
  if (files.table.empty()) throw InvalidArgument("a model needs a TABLE, for whose rows it draws responses");
  if (!settings.of_generator.values.empty())
    throw InvalidArgument(spelt(settings.of_generator.values[0].first) +
                          " is for the paper's generator, and not for a model");
  require_table_output(files.output, {files.model, files.table});
  const Context context = common.context();
  const Checked found =
      simulate(context, io::load_regression(files.model), {{files.table}}, settings.from_model);
  deliver_table(common, context, files.output, found.columns, found.json(), "responses", found.notes);
}

void run_simulate(const Common& common, const SimulateSettings& settings, const SimulateFiles& files) {
  if (!files.model.empty()) return run_from_model(common, settings, files);
  for (const auto& [name, value] : settings.of_model.values) {
    if (name == "replicates" || name == "effects")
      throw InvalidArgument(spelt(name) + " needs a MODEL and a TABLE");
  }
  const bool is_columnar = require_table_output(files.output, {});
  diffs::SimulationOptions options = settings.simulation;
  options.seed = settings.from_model.replicates.seed;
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
  const Command command = diffs.subcommand(
      "simulate", "Draw responses from a fitted model, or a table from the paper's generator");
  SimulateFiles& files = command.runs(run_simulate);
  command.path("MODEL", files.model, "A file from hetra diffs fit -o; without one, the generator runs");
  command.path("TABLE", files.table, "The rows for which the model draws responses");
  command.path("-o,--output", files.output, "The table to write; by default standard output");
}

}  // namespace hetra::cli
