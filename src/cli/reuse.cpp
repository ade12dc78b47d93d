#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "hetra/io/output_file.hpp"
#include "jobs/reuse.hpp"

namespace hetra::cli {
namespace {

using learnware::Learnware;
using learnware::Prediction;
using learnware::Reuse;

struct ReuseFiles {
  std::string market;
  std::string table;
  std::string labelled;
  std::string output = "-";
};

void write_csv(const std::string& path, std::span<const Learnware> learnwares, const Reuse& result) {
  io::OutputFile file(path);
  file.write("prediction,learnware,covered\n");
  for (const Prediction& prediction : result.predictions) {
    file.write(fmt::format(
        "{},{},{}\n",
        prediction.label < 0 ? Json(prediction.value).dump() : io::csv_cell(result.classes[prediction.label]),
        io::csv_cell(learnwares[prediction.learnware].name), prediction.covered));
  }
  file.commit();
}

Json predictions_json(std::span<const Learnware> learnwares, const Reuse& result) {
  Json list;
  for (const Prediction& prediction : result.predictions) {
    list.push_back({{"prediction",
                     prediction.label < 0 ? Json(prediction.value) : Json(result.classes[prediction.label])},
                    {"learnware", learnwares[prediction.learnware].name},
                    {"covered", prediction.covered}});
  }
  return list;
}

std::string summary(std::span<const Learnware> learnwares, const Matching& matching, const Reuse& result) {
  TextRows rows{{"learnware", "weight", "rows", "columns filled in"}};
  for (const auto& match : matching.found.matches) {
    const auto routed =
        std::count_if(result.predictions.begin(), result.predictions.end(),
                      [&](const Prediction& prediction) { return prediction.learnware == match.learnware; });
    rows.push_back({learnwares[match.learnware].name, fmt::format("{:.3f}", match.weight),
                    std::to_string(routed), std::to_string(match.missing_columns.size())});
  }
  if (result.trials.empty()) return aligned(rows, "<>>>");
  TextRows trials{{"combination", result.classes.empty() ? "mean squared error" : "share wrong", ""}};
  for (const auto& trial : result.trials) {
    trials.push_back({name_of(trial.combination), fmt::format("{:.4g}", trial.error),
                      trial.combination == result.combination ? "used" : ""});
  }
  return aligned(rows, "<>>>") + "Cross-validated on the labelled rows:\n" + aligned(trials, "<><");
}

void run_reuse(const Common& common, const ReuseSettings& settings, const ReuseFiles& files) {
  const std::string& output = files.output;
  if (files.labelled == "-" && files.table == "-")
    throw InvalidArgument("only one table can come from standard input");
  for (const std::string& input : {files.table, files.market, files.labelled})
    require_distinct_files(output, input);
  const Input labelled{{files.labelled}};
  const Reused job = reuse_table(common.context(), std::make_shared<Market>(files.market), {{files.table}},
                                 files.labelled.empty() ? nullptr : &labelled, settings);
  const auto& [matching, result] = job;

  Json object = job.json();
  if (common.json && output == "-") {
    object["predictions"] = predictions_json(*matching.learnwares, result);
  } else {
    common.clear_progress();
    write_csv(output, *matching.learnwares, result);
  }
  common.note(matching.notes);
  if (!common.json && output == "-") return;
  print_result(common, object,
               fmt::format("Wrote {}: {}\n{}", output, counted(std::ssize(result.predictions), "prediction"),
                           summary(*matching.learnwares, matching, result)));
}

}  // namespace

void declare_reuse(const Command& root) {
  const Command command = root.subcommand("reuse", "Predict a table's rows with the learnwares that fit it");
  ReuseFiles& files = command.runs(run_reuse);
  command.path("MARKET", files.market, "The market file, or a bundle", Presence::Required);
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
  command.path("--labelled", files.labelled, "A table of a few rows with their target");
  command.path("-o,--output", files.output, "The CSV file to write; by default standard output");
}

}  // namespace hetra::cli
