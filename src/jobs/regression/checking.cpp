#include "jobs/regression/checking.hpp"

#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"

namespace hetra::jobs {

void ResidualSettings::declare(Options& options) {
  options.add("replicates", residuals.replicates,
              "The tables that are drawn for the simulated residuals; 0 leaves those out");
  options.add_seed(residuals.seed);
  declare_level(options, level);
  options.add_reading(tables);
}

void ResidualSettings::validate() const {
  if (residuals.replicates < 0) throw InvalidArgument(spelt("replicates") + " cannot be negative");
}

void ReplicateSettings::declare(Options& options) {
  options.add("replicates", replicates.replicates, "The responses to draw from the model for each row");
  options.add(
      "effects", replicates.keeps_effects, {{"new", false}, {"fitted", true}},
      "Whether the model's domains and levels get new effects in each replicate, or keep the fitted ones");
  options.add_seed(replicates.seed);
  options.add_reading(tables);
}

void ReplicateSettings::validate() const {
  if (replicates.replicates < 1 || replicates.replicates > 100'000)
    throw InvalidArgument(spelt("replicates") + " must be from 1 to 100,000");
}

Json Checked::json() const {
  Json object{{"rows", columns[0].values.size()}};
  add_notes(object, notes);
  return object;
}

Result Checked::result() const { return {json(), notes}; }

Checked residuals(const Context& context, io::RegressionModel stored, const Input& table,
                  const Input* calibration, const ResidualSettings& settings) {
  const io::TableOptions& reading = settings.tables;
  diffs::Predictor predictor(std::move(stored.model), settings.level);
  Notes notes;
  if (calibration != nullptr)
    calibrate(context, calibration->open(context, reading), stored.design, predictor, notes);
  Checked found{table.naming_shortage("the residuals", "take the table in parts", [&] {
    return io::residuals_of(context, table.open(context, reading), stored.design, predictor,
                            settings.residuals);
  })};
  found.notes.add(notes);
  return found;
}

Checked simulate(const Context& context, const io::RegressionModel& stored, const Input& table,
                 const ReplicateSettings& settings) {
  return {table.naming_shortage("the simulated responses", "draw fewer replicates", [&] {
    return io::simulate_table(context, table.open(context, settings.tables), stored, settings.replicates);
  })};
}

}  // namespace hetra::jobs
