#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/table_arguments.hpp"
#include "jobs/fit_output.hpp"
#include "jobs/words.hpp"

namespace hetra::cli {
namespace {

struct FitArguments : FitSettings {
  std::vector<std::string> tables;
  io::RegressionColumns columns;
  std::string output;
};

void run(const Common& common, const FitArguments& arguments) {
  FitSettings settings = arguments;
  settings.mixture.seed = common.seed;
  settings.validate();
  require_one_output(common, arguments.output);
  for (const std::string& table : arguments.tables) require_distinct_files(arguments.output, table);
  const Context context = common.context();
  const Fitted job = fit_regression(
      context, io::read_regression(context, arguments.tables, arguments.columns, common.tables), settings);
  const diffs::Summaries& summaries = job.data.summaries;

  if (!arguments.output.empty()) {
    const io::RegressionModel stored{
        job.data.design, diffs::gather(context, summaries, diffs::make_model(summaries, job.fit))};
    if (common.speaks()) io::save_regression(stored, arguments.output);
  }
  const diffs::WholeFit whole = diffs::gather(context, summaries, job.fit);
  const FitResult result{job, whole.fit, whole.domains, context.ranks().total(summaries.total_rows())};
  if (!common.speaks()) return;
  common.note(fit_notes(result));
  if (arguments.output != "-")
    print_result(common, common.json ? fit_json(result) : Json(), fit_text(result));
}

}  // namespace

void declare_diffs_fit(const Command& diffs) {
  const Command command = diffs.subcommand("fit", "Find subgroups of domains and pool their regressions");
  FitArguments& arguments = command.runs(run);
  command.texts("TABLE", arguments.tables, kTableHelp, Presence::Required);
  command.text("--domain", arguments.columns.domain, "The column that names each row's domain",
               Presence::Required);
  command.text("--response", arguments.columns.response, "The column to explain", Presence::Required);
  command.columns("--global", arguments.columns.global, "Columns with one coefficient for all domains");
  command.columns("--varying", arguments.columns.varying,
                  "Columns whose coefficients differ between subgroups");
  command.columns("--categorical", arguments.columns.categorical,
                  "Of those, the categories that are written as numbers");
  command.choice("--intercept", arguments.columns.intercept, words::kIntercepts, "Where the intercept goes");
  command.choice("--method", arguments.is_pairwise, words::kIsPairwise,
                 "The search; pairwise is the paper's Algorithm 2");
  command.text("--subgroups", arguments.columns.subgroup, "Take the partition from this column; no search");
  command.number("--max-subgroups", arguments.mixture.max_subgroups,
                 "Of the mixture search; 1 fits a plain mixed model");
  command.choice("--covariance", arguments.mixture.covariance, words::kCovariances,
                 "Of the random effects; auto chooses by BIC");
  command.number("--noise-variance", arguments.noise_variance,
                 "If known: of a row about its domain's regression");
  command.number("--effect-variance", arguments.effect_variance,
                 "If known: of a domain's coefficients about its subgroup's");
  command.number("--significance", arguments.pairwise.significance,
                 "Of the pairwise search: 0.001, or 0.05 with a correction");
  command.choice("--correction", arguments.pairwise.correction, words::kCorrections,
                 "bonferroni divides the significance by the number of pairs");
  command.text("-o,--output", arguments.output, "The model file to write, for hetra diffs predict");
}

}  // namespace hetra::cli
