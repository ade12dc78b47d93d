#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "jobs/regression/predict.hpp"
#include "jobs/waiting.hpp"

namespace hetra::cli {
namespace {

struct PredictFiles {
  std::string model;
  std::string table;
  std::string calibration;
  std::string output = "-";
};

void write_csv(const std::string& path, const Predicted& found) {
  io::OutputFile file(path);
  file.write("prediction,lower,upper,subgroup\n");
  for (const diffs::Prediction& row : found.rows) {
    file.write(std::isnan(row.value)
                   ? ",,,\n"
                   : fmt::format("{},{},{},{}\n", row.value, row.lower, row.upper,
                                 row.subgroup < 0 ? "" : io::csv_cell(found.subgroups[row.subgroup])));
  }
  file.commit();
}

void write_columns(const std::string& path, const Predicted& found) {
  std::array<io::OutputColumn, 4> columns{
      {{"prediction"},
       {"lower"},
       {"upper"},
       {"subgroup", io::OutputColumn::Type::Labels, {}, found.subgroups}}};
  for (const diffs::Prediction& row : found.rows) {
    const std::array values{row.value, row.lower, row.upper,
                            row.subgroup < 0 ? NAN : static_cast<double>(row.subgroup)};
    for (std::size_t j = 0; j < values.size(); ++j) columns[j].values.push_back(values[j]);
  }
  io::write_columnar(path, columns);
}

Json predictions_json(const Predicted& found) {
  Json list = Json::array();
  for (const diffs::Prediction& row : found.rows) {
    // NaN is written as null.
    list.push_back({{"prediction", row.value},
                    {"lower", row.lower},
                    {"upper", row.upper},
                    {"subgroup", row.subgroup < 0 ? Json() : Json(found.subgroups[row.subgroup])}});
  }
  return list;
}

void run_predict(const Common& common, const PredictSettings& settings, const PredictFiles& files) {
  const bool is_columnar = require_table_output(files.output, {files.model, files.table, files.calibration});
  const Context context = common.context();
  const Input calibration{{files.calibration}};
  // All rows are predicted before any is written, so that a bad one leaves no partial output.
  const Predicted found = predict_from_file(context, files.model, {{files.table}},
                                            files.calibration.empty() ? nullptr : &calibration, settings);

  Json object = found.json();
  const bool is_inline = common.json && files.output == "-";
  if (is_inline) object["predictions"] = predictions_json(found);
  common.clear_progress();
  if (files.output != "-") {
    while_pulsing(context, "writing",
                  [&] { is_columnar ? write_columns(files.output, found) : write_csv(files.output, found); });
  } else if (!is_inline) {
    write_csv(files.output, found);
  }
  common.note(found.notes);
  if (is_inline || files.output != "-") {
    (is_inline ? print_result : print_receipt)(
        common, object, fmt::format("Wrote {}: {}\n", files.output, counted(std::ssize(found.rows), "row")));
  }
}

}  // namespace

void declare_diffs_predict(const Command& diffs) {
  const Command command = diffs.subcommand("predict", "Predict rows from a fit, with 95% intervals");
  PredictFiles& files = command.runs(run_predict);
  command.path("MODEL", files.model, "A file from hetra diffs fit -o", Presence::Required);
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
  command.path("--calibrate", files.calibration,
               "Rows with a response that the fit has not seen; they place new domains");
  command.path("-o,--output", files.output, kPredictionsHelp);
}

}  // namespace hetra::cli
