// The commands that fit one design many times, and that several ranks can share.
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/report/reports.hpp"
#include "hetra/io/output_file.hpp"
#include "jobs/regression/comparison.hpp"

namespace hetra::cli {
namespace {

struct EachFiles {
  std::string table;
  std::string responses;
  std::string output;
  std::string report;
};

void run_fit_each(const Common& common, const EachSettings& settings, const EachFiles& files) {
  require_one_output(common, files.output);
  require_table_output(files.output, {files.table, files.responses});
  if (files.table == "-" && files.responses == "-")
    throw InvalidArgument("only one table can be standard input");
  if (common.speaks()) require_report(files.report, {files.table, files.responses}, {files.output});
  // Such a file vanishes again, and shows that the folder can take one.
  if (common.speaks() && !files.output.empty() && files.output != "-")
    const io::OutputFile trial(files.output);
  const Context context = common.context();
  const Input second{{files.responses}};
  const FittedEach found =
      fit_each(context, {{files.table}}, files.responses.empty() ? nullptr : &second, settings);
  if (!common.speaks()) return;
  if (!files.report.empty()) write_report(files.report, each_report(found));
  if (!files.output.empty()) write_table(common, context, files.output, found.all_columns());
  common.note(found.all_notes());
  if (files.output == "-") return;
  const std::string where = files.output.empty() ? "\n-o FILE writes each response's estimates and tests.\n"
                                                 : fmt::format("\nWrote {}\n", files.output);
  (files.output.empty() ? print_result : print_receipt)(common, common.json ? found.json() : Json(),
                                                        found.text() + where);
}

struct ComparedFiles {
  std::string smaller;
  std::string larger;
  std::string table;
};

void run_comparison(const Common& common, const ComparisonSettings& settings, const ComparedFiles& files) {
  const auto load = settings.bootstrap.replicates > 0 ? io::load_regression : load_fixed_part;
  const Input table{{files.table}};
  const ModelComparison found(common.context(), load(files.smaller), load(files.larger),
                              files.table.empty() ? nullptr : &table, settings);
  if (common.speaks()) print_result(common, found.json(), found.text());
}

}  // namespace

io::RegressionModel load_fixed_part(const std::string& path) {
  return io::load_regression_for(
      path, [](const io::Design&) -> io::DomainFilter { return [](std::string_view) { return false; }; });
}

void declare_diffs_fit_each(const Command& diffs) {
  const Command command = diffs.subcommand("fit-each", "Fit one model to each of many responses");
  EachFiles& files = command.runs(run_fit_each);
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
  command.path("--response-table", files.responses,
               "A table that has the responses, with its rows in the same order");
  command.path("-o,--output", files.output,
               "The file to write, with a row for each response and term: CSV, or .parquet or .arrow");
  command.path("--report", files.report,
               "A web page to write, which plots each term's effects against their p values");
}

void declare_diffs_compare(const Command& diffs) {
  const Command command = diffs.subcommand("compare", "The likelihood-ratio test of two nested fits");
  ComparedFiles& files = command.runs(run_comparison);
  command.path("SMALLER", files.smaller, "A file from hetra diffs fit -o", Presence::Required);
  command.path("LARGER", files.larger, "One of the same rows, with more terms", Presence::Required);
  command.path("--table", files.table, "The table that both were fitted to, which the bootstrap needs");
}

}  // namespace hetra::cli
