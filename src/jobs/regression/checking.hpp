// A fitted model's residuals on a table, and responses drawn from it.
#pragma once

#include "jobs/regression/predict.hpp"

namespace hetra::jobs {

struct ResidualSettings {
  diffs::Level level = diffs::Level::Domain;
  io::TableOptions tables;
  io::ResidualOptions residuals;

  void declare(Options& options);
  void validate() const;
};

struct ReplicateSettings {
  io::ReplicateOptions replicates;
  io::TableOptions tables;

  void declare(Options& options);
  void validate() const;
};

struct Checked : io::TableColumns {
  /// Without the columns.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
};

/// `calibration` may be null.
Checked residuals(const Context& context, io::RegressionModel stored, const Input& table,
                  const Input* calibration, const ResidualSettings& settings);
Checked simulate(const Context& context, const io::RegressionModel& stored, const Input& table,
                 const ReplicateSettings& settings);

}  // namespace hetra::jobs
