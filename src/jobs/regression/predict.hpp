#pragma once

#include "hetra/io/regression.hpp"
#include "jobs/input.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

void declare_level(Options& options, diffs::Level& level);

struct PredictSettings {
  diffs::Level level = diffs::Level::Domain;
  io::TableOptions tables;

  void declare(Options& options);
  void validate() const {}
};

struct Predicted {
  /// For each row. One with a missing value has NaN.
  std::vector<diffs::Prediction> rows;
  std::vector<std::string> subgroups;
  Index incomplete_rows = 0;
  Index new_domain_rows = 0;
  Notes notes;

  /// Without the predictions.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
};

/// `calibration` may be null.
Predicted predict(const Context& context, io::RegressionModel stored, const Input& table,
                  const Input* calibration, const PredictSettings& settings);
/// The same for a stored model, of which it parses only the domains that short tables name.
Predicted predict_from_file(const Context& context, const std::string& model, const Input& table,
                            const Input* calibration, const PredictSettings& settings);

}  // namespace hetra::jobs
