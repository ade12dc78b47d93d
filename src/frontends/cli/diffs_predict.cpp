#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "jobs/regression/checking.hpp"

namespace hetra::cli {
namespace {

struct PredictFiles {
  std::string model;
  std::string table;
  std::string calibration;
  std::string output = "-";
};

void run_predict(const Common& common, const PredictSettings& settings, const PredictFiles& files) {
  require_table_output(files.output, {files.model, files.table, files.calibration});
  const Context context = common.context();
  const Input calibration{{files.calibration}};
  // All rows are predicted before any is written, so that a bad one leaves no partial output.
  const Predicted found = predict_from_file(context, files.model, {{files.table}},
                                            files.calibration.empty() ? nullptr : &calibration, settings);
  deliver_table(common, context, files.output, found.columns(), found.json(), "predictions", found.notes);
}

void run_residuals(const Common& common, const ResidualSettings& settings, const PredictFiles& files) {
  require_table_output(files.output, {files.model, files.table, files.calibration});
  const Context context = common.context();
  const Input calibration{{files.calibration}};
  const Checked found = residuals(context, io::load_regression(files.model), {{files.table}},
                                  files.calibration.empty() ? nullptr : &calibration, settings);
  deliver_table(common, context, files.output, found.columns, found.json(), "residuals", found.notes);
}

void declare_files(const Command& command, PredictFiles& files) {
  command.path("MODEL", files.model, "A file from hetra diffs fit -o", Presence::Required);
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
  command.path("--calibrate", files.calibration,
               "Rows with a response that the fit has not seen; they place new domains");
  command.path("-o,--output", files.output, kPredictionsHelp);
}

}  // namespace

void declare_diffs_predict(const Command& diffs) {
  const Command predict = diffs.subcommand("predict", "Predict rows from a fit, with 95% intervals");
  declare_files(predict, predict.runs(run_predict));
  const Command check =
      diffs.subcommand("residuals", "Give rows their plain, Pearson and simulated residuals");
  declare_files(check, check.runs(run_residuals));
}

}  // namespace hetra::cli
