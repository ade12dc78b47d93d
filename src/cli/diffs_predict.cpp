#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/table_arguments.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/regression.hpp"
#include "jobs/words.hpp"

namespace hetra::cli {
namespace {

using diffs::Level;
using Predictions = std::vector<std::optional<diffs::Prediction>>;

struct PredictArguments {
  std::string model;
  std::string table;
  std::string calibration;
  Level level = Level::Domain;
  std::string output = "-";
};

void write_csv(const std::string& path, const diffs::Model& model, const Predictions& predictions) {
  io::OutputFile file(path);
  file.write("prediction,lower,upper,subgroup\n");
  for (const auto& row : predictions) {
    file.write(!row
                   ? ",,,\n"
                   : fmt::format("{},{},{},{}\n", row->value, row->lower, row->upper,
                                 row->subgroup < 0 ? "" : io::csv_cell(model.subgroups[row->subgroup].name)));
  }
  file.commit();
}

Json predictions_json(const diffs::Model& model, const Predictions& predictions) {
  Json list = Json::array();
  for (const auto& row : predictions) {
    // NaN is written as null.
    const diffs::Prediction shown = row.value_or(diffs::Prediction{NAN, NAN, NAN});
    list.push_back({{"prediction", shown.value},
                    {"lower", shown.lower},
                    {"upper", shown.upper},
                    {"subgroup", shown.subgroup < 0 ? Json() : Json(model.subgroups[shown.subgroup].name)}});
  }
  return list;
}

void run(const Common& common, const PredictArguments& arguments) {
  for (const auto& input : {arguments.model, arguments.table, arguments.calibration})
    require_distinct_files(arguments.output, input);
  const Context context = common.context();
  auto stored = io::load_regression(arguments.model);
  diffs::Predictor predictor(std::move(stored.model), arguments.level);
  Index dropped = 0;
  if (!arguments.calibration.empty()) {
    const auto rows = io::read_calibration(context, io::TableReader(arguments.calibration, common.tables),
                                           stored.design, predictor.model().terms);
    predictor.calibrate(rows.summaries);
    dropped = rows.dropped_rows;
  }

  // All rows are predicted before any is written, so that a bad one leaves no partial output.
  const bool by_domain = arguments.level != Level::Population;
  Predictions predictions;
  Index incomplete = 0;
  Index unplaced = 0;
  io::predict_table(io::TableReader(arguments.table, common.tables), stored.design, predictor, by_domain,
                    [&](const auto& row) {
                      predictions.push_back(row);
                      incomplete += static_cast<Index>(!row);
                      unplaced += static_cast<Index>(by_domain && row && row->subgroup < 0);
                    });

  Json object{{"rows", predictions.size()}, {"incomplete_rows", incomplete}, {"new_domain_rows", unplaced}};
  const bool is_inline = common.json && arguments.output == "-";
  if (is_inline) object["predictions"] = predictions_json(predictor.model(), predictions);
  if (!is_inline) write_csv(arguments.output, predictor.model(), predictions);
  if (dropped > 0)
    common.note(fmt::format("dropped {} with missing values", counted(dropped, "calibration row")));
  if (incomplete > 0)
    common.note(fmt::format("no prediction for {} with missing values", counted(incomplete, "row")));
  if (unplaced > 0)
    common.note(fmt::format("the population's prediction for {} of new domains; --calibrate can place them",
                            counted(unplaced, "row")));
  if (is_inline || arguments.output != "-") {
    print_result(common, object,
                 fmt::format("Wrote {}: {}\n", arguments.output, counted(std::ssize(predictions), "row")));
  }
}

}  // namespace

void declare_diffs_predict(const Command& diffs) {
  const Command command = diffs.subcommand("predict", "Predict rows from a fit, with 95% intervals");
  PredictArguments& arguments = command.runs(run);
  command.text("MODEL", arguments.model, "A file from hetra diffs fit -o", Presence::Required);
  command.text("TABLE", arguments.table, kTableHelp, Presence::Required);
  command.text("--calibrate", arguments.calibration,
               "Rows with a response that the fit has not seen; they place new domains");
  command.choice("--level", arguments.level, words::kLevels, "Whose coefficients to use");
  command.text("-o,--output", arguments.output, "The CSV file to write; by default standard output");
}

}  // namespace hetra::cli
