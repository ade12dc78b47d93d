#pragma once

#include "frontends/c/handles.hpp"
#include "jobs/regression/fit.hpp"

/// Its arrays have a place for each of the caller's terms, also for one that was dropped as aliased.
struct hetra_fit {
  /// `all` is the caller's terms, and `rows` counts those of all ranks.
  hetra_fit(hetra::jobs::Fitted job, hetra::diffs::Terms all, hetra::Index rows, hetra::diffs::Level level);
  hetra_fit(hetra::io::RegressionModel stored, hetra::diffs::Level level);

  /// Collective.
  void gather(const hetra::Context& context, hetra::diffs::GatherTo to);
  /// `row` has a value for each of the caller's terms.
  hetra::diffs::Prediction predict(const std::string& domain, std::span<const double> row);
  [[nodiscard]] hetra::io::RegressionModel stored() const { return {design, predictor.model()}; }

  std::optional<hetra_result> result;  ///< none for one that was loaded
  hetra::io::Design design;
  hetra::diffs::Predictor predictor;
  hetra::diffs::Terms terms;
  hetra::diffs::Fit value;
  hetra::Matrix centres, errors, global, effect_covariance;

 private:
  void lay_out(const hetra::jobs::Coefficients& global_coefficients);
  /// With a column of zeros for each dropped varying term.
  [[nodiscard]] hetra::Matrix widened(const hetra::Matrix& kept) const;

  std::vector<hetra::Index> arrivals_;
  std::vector<hetra::Index> global_places_, varying_places_, sparse_places_;  ///< of the kept terms
};
