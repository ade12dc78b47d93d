#include "jobs/predict.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

using diffs::Level;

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
  for (const auto& subgroup : stored.model.subgroups) found.subgroups.push_back(subgroup.name);
  diffs::Predictor predictor(std::move(stored.model), settings.level);
  if (calibration != nullptr) {
    const auto rows = io::read_calibration(context, calibration->open(settings.tables), stored.design,
                                           predictor.model().terms);
    predictor.calibrate(rows.summaries);
    if (rows.dropped_rows > 0) {
      found.notes.push_back(
          {NoteKind::DroppedRows,
           fmt::format("dropped {} with missing values", counted(rows.dropped_rows, "calibration row"))});
    }
  }

  const bool by_domain = settings.level != Level::Population;
  io::predict_table(table.open(settings.tables), stored.design, predictor, by_domain, [&](const auto& row) {
    found.rows.push_back(row.value_or(diffs::Prediction{NAN, NAN, NAN}));
    found.incomplete_rows += static_cast<Index>(!row);
    found.new_domain_rows += static_cast<Index>(by_domain && row && row->subgroup < 0);
    if (found.rows.size() % 4096 == 0) context.pulse("predicting");
  });
  if (found.incomplete_rows > 0) {
    found.notes.push_back({NoteKind::IncompleteRows, fmt::format("no prediction for {} with missing values",
                                                                 counted(found.incomplete_rows, "row"))});
  }
  if (found.new_domain_rows > 0) {
    found.notes.push_back({NoteKind::NewDomains,
                           fmt::format("the population's prediction for {} of new domains; {} can place them",
                                       counted(found.new_domain_rows, "row"), spelt("calibrate"))});
  }
  return found;
}

}  // namespace hetra::jobs
