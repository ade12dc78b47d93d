#include "jobs/predict.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {

using diffs::Level;

namespace {

/// A name stays as it is if the model also has it in its plain spelling.
void respell_ids(std::vector<std::string>& names) {
  std::unordered_set<std::string> taken(names.begin(), names.end());
  for (std::string& name : names) {
    if (taken.insert(plain_id(name)).second) name = plain_id(name);
  }
}

}  // namespace

void declare_level(Options& options, Level& level) {
  options.add("level", level,
              {{"domain", Level::Domain}, {"subgroup", Level::Subgroup}, {"population", Level::Population}},
              "Whose coefficients to use");
}

void PredictSettings::declare(Options& options) {
  declare_level(options, level);
  options.add_reading(tables);
}

Json Predicted::json() const {
  Json object{
      {"rows", rows.size()}, {"incomplete_rows", incomplete_rows}, {"new_domain_rows", new_domain_rows}};
  add_convergence(object, {});
  add_notes(object, notes);
  return object;
}

Result Predicted::result() const { return {json(), notes}; }

Predicted predict(const Context& context, io::RegressionModel stored, const Input& table,
                  const Input* calibration, const PredictSettings& settings) {
  Predicted found;
  const bool has_numbered_domains = std::ranges::any_of(
      stored.model.domains, [](const std::string& name) { return !std::isnan(number_in(name)); });
  if (settings.tables.numeric_ids) {
    for (auto* names : {&stored.model.domains, &stored.model.outliers}) respell_ids(*names);
    for (auto& factor : stored.model.factors) {
      if (factor.variance) respell_ids(factor.levels);
    }
  }
  for (const auto& subgroup : stored.model.subgroups) found.subgroups.push_back(subgroup.name);
  diffs::Predictor predictor(std::move(stored.model), settings.level);
  if (calibration != nullptr) {
    const auto rows =
        io::calibrate(context, calibration->open(context, settings.tables), stored.design, predictor);
    for (const Note& note : notes_of(rows.notes))
      found.notes.push_back({note.kind, "among the calibration rows, " + note.text});
    if (rows.dropped_rows > 0) {
      found.notes.push_back(
          {NoteKind::DroppedRows,
           fmt::format("dropped {} with missing values", counted(rows.dropped_rows, "calibration row"))});
    }
  }

  const bool by_domain = settings.level != Level::Population;
  const auto keep = [&](const std::optional<diffs::Prediction>& row) {
    found.rows.push_back(row.value_or(diffs::Prediction{NAN, NAN, NAN}));
    found.incomplete_rows += static_cast<Index>(!row);
    found.new_domain_rows += static_cast<Index>(by_domain && row && row->subgroup < 0);
    if (found.rows.size() % 4096 == 0) context.pulse("predicting");
  };
  const NoteList assumed = table.naming_shortage("the predictions", "predict the table in parts", [&] {
    io::TableReader reader = table.open(context, settings.tables);
    reader.watch([&] { context.pulse("predicting"); });
    return io::predict_table(std::move(reader), stored.design, predictor, by_domain, keep);
  });
  for (Note& note : notes_of(assumed)) found.notes.push_back(std::move(note));
  if (found.incomplete_rows > 0) {
    found.notes.push_back({NoteKind::IncompleteRows, fmt::format("no prediction for {} with missing values",
                                                                 counted(found.incomplete_rows, "row"))});
  }
  if (found.new_domain_rows > 0) {
    found.notes.push_back(
        {NoteKind::NewDomains,
         fmt::format("the population's prediction for {} of new domains; {} can place them{}",
                     counted(found.new_domain_rows, "row"), spelt("calibrate"),
                     has_numbered_domains && !settings.tables.numeric_ids
                         ? ", and " + spelt("numeric-ids", "true") + " takes 1.0 or 01 for 1"
                         : "")});
  }
  return found;
}

}  // namespace hetra::jobs
