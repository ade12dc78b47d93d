#include "cli/reuse_output.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "hetra/io/output_file.hpp"
#include "io/words.hpp"

namespace hetra::cli {
namespace {

using learnware::Combination;
using learnware::Learnware;
using learnware::Prediction;
using learnware::Reuse;

std::string name_of(Combination combination) {
  const auto names = words::kCombinations;
  return std::find_if(names.begin(), names.end(),
                      [&](const auto& entry) { return entry.second == combination; })
      ->first;
}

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
  for (const auto& match : matching.recommendation.matches) {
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

}  // namespace

void report_reuse(const Common& common, const std::string& output, std::span<const Learnware> learnwares,
                  const Matching& matching, const Reuse& result) {
  const Index rows = std::ssize(result.predictions);
  const Index uncovered = std::count_if(result.predictions.begin(), result.predictions.end(),
                                        [](const Prediction& prediction) { return !prediction.covered; });
  Json object = matching_json(learnwares, matching, true);
  object["rows"] = rows;
  object["uncovered_rows"] = uncovered;
  object["combination"] = name_of(result.combination);
  for (const auto& trial : result.trials) object["labelled_error"][name_of(trial.combination)] = trial.error;
  if (common.json && output == "-") {
    object["predictions"] = predictions_json(learnwares, result);
  } else {
    common.clear_progress();
    write_csv(output, learnwares, result);
  }
  if (!matching.recommendation.match) {
    common.note("no match: " + matching.recommendation.reason);
  } else if (uncovered > 0) {
    common.note(fmt::format("no learnware covers {} of the {}", uncovered, counted(rows, "row")));
  }
  if (common.json || output != "-")
    print_result(common, object,
                 fmt::format("Wrote {}: {}\n{}", output, counted(rows, "prediction"),
                             summary(learnwares, matching, result)));
}

}  // namespace hetra::cli
