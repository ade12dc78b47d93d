#include <filesystem>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/report/reports.hpp"
#include "hetra/io/output_file.hpp"
#include "jobs/regression/checking.hpp"
#include "jobs/regression/fit_output.hpp"
#include "jobs/regression/summarise.hpp"

namespace hetra::cli {
namespace {

struct FitFiles {
  std::vector<std::string> tables;
  std::string output;
  std::string report;
};

/// Of an even sample of the rows; none unless all tables can be read again.
std::vector<io::OutputColumn> report_residuals(const Context& context, const io::RegressionModel& stored,
                                               Index rows, const FitSettings& settings,
                                               const FitFiles& files) {
  constexpr Index kMostRows = 10'000;
  const auto is_stored = [](const std::string& path) {
    return path != "-" && (std::filesystem::is_regular_file(path) || std::filesystem::is_directory(path));
  };
  if (!std::ranges::all_of(files.tables, is_stored) || has_parts({files.tables})) return {};
  // An odd stride does not fall into step with the usual few rows of a domain.
  const ResidualSettings asked{
      .tables = settings.model.tables,
      .residuals = {.seed = settings.method.mixture.seed, .stride = (rows / kMostRows) | 1}};
  std::vector<io::OutputColumn> all(4);
  try {
    for (const std::string& table : files.tables) {
      const Checked found = residuals(context, stored, {{table}}, nullptr, asked);
      for (std::size_t j = 0; j < all.size(); ++j)
        std::ranges::copy(found.columns[j].values, std::back_inserter(all[j].values));
    }
  } catch (const DataError&) {
    return {};  // a row that the fit dropped has a level that it never saw
  }
  return all;
}

void run_fit(const Common& common, const FitSettings& settings, const FitFiles& files) {
  require_one_output(common, files.output);
  require_output(files.output, files.tables);
  if (common.speaks()) require_report(files.report, files.tables, {files.output});
  const Context context = common.context();
  FitSettings asked = settings;
  asked.method.mixture.is_compared = !files.output.empty();
  const Fitted job = fit_table(context, {files.tables}, asked);
  const diffs::Summaries& summaries = *job.summaries;

  std::optional<io::RegressionModel> stored;
  if (!files.output.empty() || !files.report.empty())
    stored = {job.stored_design(), diffs::gather(context, summaries, job.model().model)};
  const diffs::WholeFit whole = diffs::gather(context, summaries, job.fit);
  const FitResult result{job, whole.fit, whole.domains, context.ranks().total(summaries.total_rows())};
  if (!common.speaks()) return;
  const Json object = common.json ? fit_json(result) : Json();
  const std::string text = fit_text(result);
  const Notes notes = fit_notes(result);
  io::OutputGroup outputs;
  if (stored && !files.report.empty())
    write_report(files.report,
                 fit_report(result, report_residuals(context, *stored, result.rows, settings, files)));
  if (files.output.empty()) stored.reset();
  if (stored) io::save_regression(*stored, files.output);
  // Without a model's file, what is printed is the work itself.
  if (!stored) {
    common.note(notes);
    print_result(common, object, text);
  }
  outputs.commit();
  if (stored) common.note(notes);
  if (stored && files.output != "-") print_receipt(common, object, text);
}

}  // namespace

void declare_diffs_fit(const Command& diffs) {
  const Command command = diffs.subcommand("fit", "Find subgroups of domains and pool their regressions");
  FitFiles& files = command.runs(run_fit);
  command.paths("TABLE", files.tables, std::string(kTableHelp) + "; or files from hetra diffs summarise");
  command.path("-o,--output", files.output, "The model file to write, for hetra diffs predict");
  command.path("--report", files.report, kReportHelp);
}

}  // namespace hetra::cli
