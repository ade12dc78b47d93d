// What a fit's JSON, its text and its report have in common.
#pragma once

#include "jobs/regression/fit.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

constexpr Index kSubgroupsShown = 12;

/// A table for people. Its first row is the header, and its first column names the rows.
struct TextTable {
  TextRows rows;

  [[nodiscard]] std::string alignment() const { return "<" + std::string(rows[0].size() - 1, '>'); }
  [[nodiscard]] std::string text() const { return aligned(rows, alignment()); }
};

std::string covariance_name(diffs::Covariance form);
inline double aic_of(const diffs::Fit& fit) {
  return 2 * (static_cast<double>(fit.parameters) - fit.log_likelihood);
}
/// In the unit of the column of times, which for dates is a day or a month.
diffs::SerialCorrelation correlation_of(const Fitted& job);
/// Across one unit of time or, if it is negative, across one step.
inline double autocorrelation_of(const diffs::SerialCorrelation& correlation) {
  return correlation.step > 0 ? -std::exp(-correlation.step / correlation.time)
                              : std::exp(-1 / correlation.time);
}
/// In sentences, the noise over time and the widening of forecasts; empty if there is nothing to say.
std::string serial_text(const Fitted& job);
/// So many significant ones, and nothing for NaN.
std::string digits(double value, int count);
std::string freedom_text(double freedom);
std::string p_value_text(double p);

Coefficients varying_coefficients(const Fitted& job, Index subgroup);
/// Those of the model without subgroups, where a search adopted some.
Coefficients plain_coefficients(const Fitted& job);
/// Of a fit with one subgroup, the global terms and the means of the varying ones.
Coefficients fixed_coefficients(const Fitted& job);

/// Of the dispersion, the zeros and the thresholds, as far as the model has them.
struct SubmodelTable {
  std::string key, title;
  Coefficients coefficients;
};
std::vector<SubmodelTable> submodels(const Fitted& job);
/// Such as "Zero-inflated Poisson mixed model of y".
std::string model_title(const Fitted& job);
/// What stands before "log-likelihood".
std::string likelihood_title(const diffs::Fit& fit);
/// With any error of the Krylov solver.
std::string likelihood_text(const diffs::Fit& fit);
/// Of a family whose dispersion is one number.
std::optional<double> constant_dispersion(const diffs::Fit& fit);

/// The covariance of a factor's effects, with NaN for what the data do not identify. The domains have no
/// name.
Matrix identified_covariance(const diffs::Fit& fit, const std::string& factor,
                             const std::vector<std::string>& terms, Matrix covariance);
double identified_noise(const diffs::Fit& fit);

/// The coefficients of a category that is stored sparsely are left out.
TextTable coefficient_table(const Fitted& job, const Coefficients& coefficients);
TextTable variance_table(const Fitted& job);
/// Only its header if there is nothing to test.
TextTable test_table(const Fitted& job, std::span<const io::TermTest> tests);
/// Each visit's standard deviation, and its correlations with the earlier ones.
TextTable visit_table(const diffs::Fit& fit);
/// Only its header without a bootstrap.
TextTable bootstrap_table(const Fitted& job);
std::string bootstrap_title(const Fitted& job);
TextTable held_out_table(const diffs::Fit& fit);

/// The mixture behind the adopted or the suggested subgroups. The fit has had a search.
const diffs::TriedCount& chosen_count(const diffs::Fit& fit);
/// In sentences, why the suggested subgroups are not the fit's.
std::string suggestion_text(const diffs::Suggestion& suggested);

}  // namespace hetra::jobs
