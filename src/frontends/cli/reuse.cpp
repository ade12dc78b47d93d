#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/report/reports.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "jobs/market/reuse.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {
namespace {

using learnware::Prediction;

struct ReuseFiles {
  std::string source;  ///< the market, or the predictor
  std::string table;
  std::string labelled;
  std::string output = "-";
  std::string report;
};

void write_csv(const std::string& path, const Reused& job) {
  io::OutputFile file(path);
  file.write("prediction,learnware,covered");
  for (const std::string& name : job.doubt.columns) file.write("," + io::csv_cell(name));
  for (Index i = 0; i < std::ssize(job.found.predictions); ++i) {
    const Prediction& row = job.found.predictions[i];
    file.write(fmt::format(
        "\n{},{},{}", row.label < 0 ? Json(row.value).dump() : io::csv_cell(job.found.classes[row.label]),
        io::csv_cell(job.matching.name_of(row.learnware)), row.covered));
    for (Index j = 0; j < job.doubt.values.columns(); ++j)
      file.write(fmt::format(",{}", job.doubt.values(i, j)));
  }
  file.write("\n");
  file.commit();
}

void write_columns(const std::string& path, const Reused& job) {
  using enum io::OutputColumn::Type;
  std::vector<io::OutputColumn> columns{
      {"prediction", job.found.classes.empty() ? Numbers : Labels, {}, job.found.classes},
      {"learnware", Labels},
      {"covered", Truths}};
  for (const learnware::Learnware& each : *job.matching.learnwares) columns[1].levels.push_back(each.name);
  for (const Prediction& row : job.found.predictions) {
    columns[0].values.push_back(row.label < 0 ? row.value : static_cast<double>(row.label));
    columns[1].values.push_back(static_cast<double>(row.learnware));
    columns[2].values.push_back(row.covered ? 1 : 0);
  }
  for (Index j = 0; j < job.doubt.values.columns(); ++j) {
    columns.push_back({job.doubt.columns[j]});
    for (Index i = 0; i < job.doubt.values.rows(); ++i)
      columns.back().values.push_back(job.doubt.values(i, j));
  }
  io::write_columnar(path, columns);
}

Json predictions_json(const Reused& job) {
  Json list;
  for (Index i = 0; i < std::ssize(job.found.predictions); ++i) {
    const Prediction& row = job.found.predictions[i];
    list.push_back({{"prediction", row.label < 0 ? Json(row.value) : Json(job.found.classes[row.label])},
                    {"learnware", job.matching.name_of(row.learnware)},
                    {"covered", row.covered}});
    for (Index j = 0; j < job.doubt.values.columns(); ++j)
      list.back()[job.doubt.columns[j]] = job.doubt.values(i, j);
  }
  return list;
}

/// The other outputs take their places only once the predictions are written.
void write_predictions(const Common& common, const Reused& job, const std::string& output,
                       io::OutputGroup& outputs) {
  Json object = job.json();
  const std::string text = job.text();
  if (common.json && output == "-") {
    object["predictions"] = predictions_json(job);
    print_result(common, object, "");
  } else {
    common.clear_progress();
    io::is_columnar(output) ? write_columns(output, job) : write_csv(output, job);
  }
  outputs.commit();
  common.note(job.matching.notes);
  if (output != "-") {
    print_receipt(common, object,
                  fmt::format("Wrote {}: {}\n{}", output,
                              counted(std::ssize(job.found.predictions), "prediction"), text));
  } else if (job.found.scratch_error && !common.quiet && !common.json) {
    // The predictions have standard output.
    say(printable(text, Lines::Kept));
  }
}

void run_reuse(const Common& common, const ReuseSettings& settings, const ReuseFiles& files) {
  if (files.labelled == "-" && files.table == "-")
    throw InvalidArgument("only one table can come from standard input");
  require_table_output(files.output, {files.table, files.source, files.labelled});
  if (is_same_output(settings.save, files.output)) throw InvalidArgument("-o and --save need two files");
  require_report(files.report, {files.table, files.source, files.labelled}, {files.output, settings.save});
  const Input labelled{{files.labelled}};
  const auto market = std::make_shared<Market>(files.source);
  market->frozen();
  io::OutputGroup outputs;
  const Reused job = reuse_table(common.context(), market, {{files.table}},
                                 files.labelled.empty() ? nullptr : &labelled, settings);
  if (!files.report.empty()) write_report(files.report, reuse_report(job));
  write_predictions(common, job, files.output, outputs);
}

void run_predictor(const Common& common, const ApplySettings& settings, const ReuseFiles& files) {
  require_table_output(files.output, {files.table, files.source});
  io::OutputGroup outputs;
  write_predictions(common,
                    apply_predictor(common.context(), io::load_predictor(files.source), {{files.table}},
                                    settings, files.source),
                    files.output, outputs);
}

void declare_table_and_output(const Command& command, ReuseFiles& files) {
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
  command.path("-o,--output", files.output, kPredictionsHelp);
}

}  // namespace

void declare_reuse(const Command& root) {
  const Command command = root.subcommand("reuse", "Predict a table's rows with the learnwares that fit it");
  ReuseFiles& files = command.runs(run_reuse);
  command.path("MARKET", files.source, "The market file, or a bundle", Presence::Required);
  declare_table_and_output(command, files);
  command.path("--labelled", files.labelled, "A table of a few rows with their target");
  command.path("--report", files.report, kReportHelp);
}

void declare_predict(const Command& root) {
  const Command command =
      root.subcommand("predict", "Predict more rows with a predictor that reuse has saved");
  ReuseFiles& files = command.runs(run_predictor);
  command.path("PREDICTOR", files.source, "The file from reuse --save", Presence::Required);
  declare_table_and_output(command, files);
}

}  // namespace hetra::cli
