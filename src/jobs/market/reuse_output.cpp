// What a reuse reports and saves.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/market/reuse.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

using learnware::Prediction;
using learnware::Reuse;

Index uncovered_rows(const Reuse& result) {
  return std::ranges::count(result.predictions, false, &Prediction::covered);
}

std::vector<std::string> sorted_classes(const Reuse& result) {
  auto classes = result.classes;
  sort_labels(classes);
  return classes;
}

Table probabilities_of(const Reuse& result) {
  Table table{sorted_classes(result)};
  table.values = align_columns({result.classes, result.probabilities}, table.columns);
  for (std::string& name : table.columns) name.insert(0, "p_");
  return table;
}

Table intervals_of(const Reuse& result) {
  if (!result.half_width) {
    throw DataError(
        fmt::format("the learnwares predict numbers, which have no probabilities; intervals need {} rows",
                    spelt("labelled")));
  }
  Table table{{"lower", "upper"}, Matrix(0, 2)};
  for (const Prediction& row : result.predictions)
    table.values.append_row(std::array{row.value - *result.half_width, row.value + *result.half_width});
  return table;
}

/// Cross-validated errors are noisy, so only a clear lead is worth a warning.
bool is_beaten_from_scratch(const Reuse& result) {
  const auto used = std::ranges::find(result.trials, result.combination, &Reuse::Trial::combination);
  if (!result.scratch_error || used == result.trials.end()) return false;
  return used->scores && result.scratch_scores ? result.scratch_scores->log_loss < used->scores->log_loss / 2
                                               : *result.scratch_error < used->error / 2;
}

/// At a place such as /labelled_log_loss/blend.
void add_scores(Json& object, const std::string& prefix, const std::string& name,
                const std::optional<learnware::ClassScores>& scores) {
  if (!scores) return;
  for (const auto& [key, value] : {std::pair("log_loss", scores->log_loss), std::pair("auc", scores->auc)})
    (name.empty() ? object[prefix + key] : object[prefix + key][name]) =
        std::isnan(value) ? Json() : Json(value);
}

}  // namespace

void Reused::finish(const DoubtSettings& settings) {
  Notes& notes = matching.notes;
  if (settings.intervals && !found.classes.empty())
    throw DataError(
        fmt::format("the learnwares are classifiers, which have no intervals; {} gives their doubt",
                    spelt("probabilities", "true")));
  if (settings.probabilities || settings.intervals)
    doubt = found.classes.empty() ? intervals_of(found) : probabilities_of(found);
  if (settings.probabilities && !found.without_probabilities.empty()) {
    std::vector<std::string> names;
    names.reserve(found.without_probabilities.size());
    for (const Index place : found.without_probabilities) names.push_back(matching.name_of(place));
    notes.push_back({NoteKind::NoProbabilities,
                     "these models give labels alone, which count as certain: " + first_few(names, 5)});
  }
  if (!matching.found.match) {
    notes.push_back({NoteKind::NoMatch, "no match: " + matching.found.reason});
  } else if (uncovered_rows(found) > 0) {
    notes.push_back(
        {NoteKind::UncoveredRows, fmt::format("no learnware covers {} of the {}", uncovered_rows(found),
                                              counted(std::ssize(found.predictions), "row"))});
  }
  if (is_beaten_from_scratch(found))
    notes.push_back({NoteKind::UnhelpfulMarket,
                     "on the labelled rows, a model of those rows alone has under half the error"});
  note_convergence(found.report.convergence, notes);
}

io::SavedPredictor Reused::saved() const {
  io::SavedPredictor file = matching.saved();
  file.predictor = found.predictor;
  file.reading = reading;
  return file;
}

Json Reused::json() const {
  Json object = matching.json();
  add_report(object, matching.found.report.backend.empty() ? found.report : matching.found.report);
  add_convergence(object, found.report.convergence);
  object["rows"] = found.predictions.size();
  object["uncovered_rows"] = uncovered_rows(found);
  object["combination"] = name_of(found.combination);
  if (!found.classes.empty()) object["classes"] = sorted_classes(found);
  if (!matching.target_unit.empty()) object["unit"] = matching.target_unit;
  for (const auto& trial : found.trials) {
    object["labelled_error"][name_of(trial.combination)] = trial.error;
    add_scores(object, "labelled_", name_of(trial.combination), trial.scores);
  }
  for (std::size_t m = 0; m < found.model_errors.size(); ++m) {
    const std::string& name = matching.name_of(found.matches[m].learnware);
    object["model_errors"][name] = found.model_errors[m];
    add_scores(object, "model_", name, found.model_scores[m]);
  }
  if (found.scratch_error) object["scratch_error"] = *found.scratch_error;
  add_scores(object, "scratch_", "", found.scratch_scores);
  if (found.half_width) object["half_width"] = *found.half_width;
  if (!reading.own_columns.empty()) object["own_columns"] = reading.own_columns;
  return object;
}

Result Reused::result() const { return {json(), matching.notes}; }

std::string Reused::text() const {
  TextRows rows{{"learnware", "weight", "rows", "columns filled in"}};
  for (const auto& match : matching.found.matches) {
    rows.push_back(
        {matching.label_of(match.learnware), fmt::format("{:.3f}", match.weight),
         std::to_string(std::ranges::count(found.predictions, match.learnware, &Prediction::learnware)),
         std::to_string(match.missing_columns.size())});
  }
  if (!found.scratch_error) return aligned(rows, "<>>>");
  TextRows errors{found.scratch_scores ? std::vector<std::string>{"", "share wrong", "log loss", "AUC", ""}
                                       : std::vector<std::string>{"", "mean squared error", ""}};
  const auto add = [&](const std::string& name, double error,
                       const std::optional<learnware::ClassScores>& scores, const char* remark) {
    auto& row = errors.emplace_back(std::vector{name, fmt::format("{:.4g}", error)});
    if (scores) row.push_back(fmt::format("{:.4f}", scores->log_loss));
    if (scores) row.push_back(std::isnan(scores->auc) ? "none" : fmt::format("{:.3f}", scores->auc));
    row.emplace_back(remark);
  };
  for (std::size_t m = 0; m < found.model_errors.size(); ++m)
    add(rows[m + 1][0] + " alone", found.model_errors[m], found.model_scores[m], "");
  for (const auto& trial : found.trials)
    add(name_of(trial.combination), trial.error, trial.scores,
        trial.combination == found.combination ? "used" : "");
  add("from scratch", *found.scratch_error, found.scratch_scores, "without the market");
  return aligned(rows, "<>>>") + "Cross-validated on the labelled rows:\n" +
         aligned(errors, found.scratch_scores ? "<>>><" : "<><");
}

}  // namespace hetra::jobs
