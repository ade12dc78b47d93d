#pragma once

#include "hetra/io/checking.hpp"
#include "jobs/input.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

void declare_level(Options& options, diffs::Level& level);

struct PredictSettings {
  diffs::Level level = diffs::Level::Domain;
  bool is_on_link = false;
  io::TableOptions tables;

  void declare(Options& options);
  void validate() const {}
};

struct Predicted {
  /// For each row. One with a missing value has NaN.
  std::vector<diffs::Prediction> rows;
  std::vector<std::string> subgroups, categories;
  Index incomplete_rows = 0;
  Index new_domain_rows = 0;
  Notes notes;

  /// Without the predictions.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
  /// prediction, lower, upper, subgroup, and p_CATEGORY for each of an ordinal response's.
  [[nodiscard]] std::vector<io::OutputColumn> columns() const;
};

/// Adds the notes on its reading.
void calibrate(const Context& context, io::TableReader rows, const io::Design& design,
               diffs::Predictor& predictor, Notes& notes);

/// `calibration` may be null.
Predicted predict(const Context& context, io::RegressionModel stored, const Input& table,
                  const Input* calibration, const PredictSettings& settings);
/// The same for a stored model, of which it parses only the domains that short tables name.
Predicted predict_from_file(const Context& context, const std::string& model, const Input& table,
                            const Input* calibration, const PredictSettings& settings);

}  // namespace hetra::jobs
