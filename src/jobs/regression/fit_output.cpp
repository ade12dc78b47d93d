#include "jobs/regression/fit_output.hpp"
#include "hetra/spelling.hpp"
#include "jobs/regression/term_tests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace hetra::jobs {
namespace {

using diffs::Coefficient;
using diffs::Covariance;

// Counts that are all larger than this are near enough to normal, and are as likely rounded measurements.
constexpr double kSmallCount = 10;

std::vector<double> row_of(const Matrix& matrix, Index row) {
  return {matrix.row(row).begin(), matrix.row(row).end()};
}

Json coefficients_json(const std::vector<std::string>& terms, const std::vector<Coefficient>& coefficients,
                       const std::vector<double>& degrees_of_freedom) {
  Json list = Json::array();
  for (std::size_t k = 0; k < terms.size(); ++k) {
    const auto [lower, upper, p_value] = diffs::infer(coefficients[k], degrees_of_freedom[k]);
    list.push_back({{"term", terms[k]},
                    {"estimate", coefficients[k].estimate},
                    {"std_error", coefficients[k].std_error},
                    {"lower", lower},
                    {"upper", upper},
                    {"p_value", p_value}});
    if (std::isfinite(degrees_of_freedom[k])) list.back()["df"] = degrees_of_freedom[k];
  }
  return list;
}

Json comparison_json(const diffs::Comparison& found, bool is_used) {
  return {{"rows", found.rows},
          {"plain_error", found.plain_error},
          {"subgroup_error", found.subgroup_error},
          {"z", found.z},
          {"predicts", is_used ? "subgroups" : "plain"}};
}

// A key that does not apply is left out, since null stands for NaN.
void add_search(Json& object, const diffs::Fit& fit) {
  object["search"] = Json::array();
  for (const auto& [subgroups, components, bic] : fit.search)
    object["search"].push_back({{"subgroups", subgroups}, {"components", components}, {"bic", bic}});
  object["outliers"] = fit.outliers;
  if (fit.stability) object["stability"] = *fit.stability;
  if (fit.tail_df > 0) object["effect_df"] = fit.tail_df;
  if (fit.noise_df > 0) object["noise_df"] = fit.noise_df;
  if (fit.held_out) object["held_out"] = comparison_json(*fit.held_out, fit.subgroups_predict_known());
  if (fit.held_out_new)
    object["held_out_new"] = comparison_json(*fit.held_out_new, fit.subgroups_predict_new());
}

void add_serial_correlation(Json& object, const diffs::Fit& fit) {
  const double time = fit.correlation_time;
  object["errors"] = time > 0 ? "ar1" : "independent";
  object["autocorrelation"] = time > 0 ? std::exp(-1 / time) : 0.0;
  if (time == 0) return;
  object["correlation_time"] = time;
  object["forecast_widening"] = fit.forecast_widening;
}

void add_factors(Json& object, const diffs::Fit& fit) {
  object["other_effects"] = object["level_effects"] = Json::array();
  for (const diffs::LevelEffects& factor : fit.factors) {
    if (!factor.is_random()) continue;
    const Index width = std::ssize(factor.terms);
    Json covariance = Json::array();
    for (Index k = 0; k < width; ++k) {
      covariance.push_back(row_of(factor.covariance, k));
      std::vector<double> effects;
      std::vector<double> errors;
      for (Index level = 0; level < factor.effects.rows(); ++level) {
        effects.push_back(factor.effects(level, k));
        errors.push_back(std::sqrt(std::max(0.0, factor.errors(level, k * (width + 1)))));
      }
      object["level_effects"].push_back({{"factor", factor.name},
                                         {"term", factor.terms[k]},
                                         {"names", factor.levels},
                                         {"effects", effects},
                                         {"std_errors", errors}});
    }
    object["other_effects"].push_back({{"factor", factor.name},
                                       {"levels", factor.levels.size()},
                                       {"variance", factor.covariance(0, 0)},
                                       {"terms", factor.terms},
                                       {"covariance", covariance}});
  }
}

void add_comparison(Json& object, const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  if (!result.job.design.formula.empty()) object["formula"] = result.job.design.formula;
  object["response"] = result.job.design.response;
  object["family"] = diffs::traits_of(fit.family).name;
  object["likelihood"] = fit.is_restricted && fit.search.empty() ? "reml" : "ml";
  object["parameters"] = fit.parameters;
  object["aic"] = aic_of(fit);
  if (!fit.is_restricted) object.erase("reml_log_likelihood");
  if (fit.dispersion) object["dispersion"] = *fit.dispersion;
  object["tests"] = Json::array();
  for (const auto& [term, subgroup, test] : term_tests(result.job, fit)) {
    object["tests"].push_back(
        {{"term", term}, {"chi_square", test.chi_square}, {"df", test.terms}, {"p_value", test.p_value}});
    if (subgroup >= 0) object["tests"].back()["subgroup"] = fit.subgroups[subgroup].name;
  }
}

void note_discrete_response(const Fitted& data, Notes& notes) {
  if (!data.whole_response) return;
  const auto [least, most] = *data.whole_response;
  const std::string& name = data.design.response;
  if (least == 0 && most == 1) {
    notes.push_back(
        {NoteKind::DiscreteResponse, fmt::format("the response '{}' is 0 or 1, but the model takes its noise "
                                                 "as normal. Predictions can leave that "
                                                 "range, and subgroups may only sort the domains by their "
                                                 "share of ones; a logistic model suits it better: {}",
                                                 name, spelt("family", "binomial"))});
  } else if (least >= 0 && least < kSmallCount && 3 * least <= most) {
    notes.push_back(
        {NoteKind::DiscreteResponse,
         fmt::format("the response '{}' looks like counts, as it has only whole numbers from {} to {}. The "
                     "model takes "
                     "its noise as normal; the square root, or a Poisson model, may suit it better: {}",
                     name, least, most, spelt("family", "poisson"))});
  }
}

/// Those that the JSON has no other key for.
Notes notes_on_model(const FitResult& result) {
  Notes notes = result.job.on_reading;
  for (const auto& variable : result.job.design.variables)
    note_similar_names(variable.levels, "levels of " + variable.column, notes);
  note_similar_names(result.domains, "domains", notes);
  note_discrete_response(result.job, notes);
  notes.add(result.fit.notes);
  return notes;
}

Json subgroups_json(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const diffs::Summaries& summaries = *result.job.summaries;
  const diffs::Terms& terms = summaries.terms();
  const GlobalTerms& global = result.job.global;
  Json object{{"method", result.job.method},
              {"rows", result.rows},
              {"dropped_rows", result.job.dropped_rows},
              {"dropped_terms", result.job.aliased},
              {"noise_variance", fit.variances.noise},
              {"covariance", covariance_name(fit.covariance)},
              {"effect_covariance", Json::array()},
              {"reml_log_likelihood", fit.reml_log_likelihood},
              {"log_likelihood", fit.log_likelihood},
              {"bic", fit.bic},
              {"global", coefficients_json(global.names, global.coefficients, global.degrees_of_freedom)}};
  add_comparison(object, result);
  add_factors(object, fit);
  add_search(object, fit);
  add_serial_correlation(object, fit);
  add_report(object, fit.report);
  add_notes(object, notes_on_model(result));
  for (Index k = 0; k < std::ssize(terms.varying); ++k)
    object["effect_covariance"].push_back(row_of(fit.variances.effect_covariance, k));
  for (const diffs::Subgroup& subgroup : fit.subgroups) {
    object["subgroups"].push_back(
        {{"name", subgroup.name},
         {"size", subgroup.size},
         {"coefficients", coefficients_json(terms.varying, subgroup.coefficients,
                                            std::vector(terms.varying.size(), fit.subgroup_df))}});
  }
  return object;
}

}  // namespace

std::string covariance_name(Covariance form) {
  switch (form) {
    case Covariance::Isotropic:
      return "isotropic";
    case Covariance::ScaledIsotropic:
      return "scaled isotropic";
    case Covariance::Diagonal:
      return "diagonal";
    case Covariance::Unstructured:
      return "unstructured";
    default:
      return "given";
  }
}

Json fit_json(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  Json object = subgroups_json(result);
  Json& domains = object["domains"];
  for (Index i = 0; i < std::ssize(result.domains); ++i) {
    domains.push_back({{"name", result.domains[i]},
                       {"subgroup", fit.subgroups[fit.subgroup_of[i]].name},
                       {"probability", fit.probability.empty() ? 1.0 : fit.probability[i]},
                       {"coefficients", row_of(fit.domain_coefficients, i)},
                       {"std_errors", row_of(fit.effect_errors, i)}});
    if (fit.probabilities.rows() > 0) domains.back()["probabilities"] = row_of(fit.probabilities, i);
  }
  return object;
}

Notes fit_notes(const FitResult& result) {
  Notes notes;
  const Fitted& data = result.job;
  if (data.dropped_rows > 0) {
    notes.push_back({NoteKind::DroppedRows,
                     fmt::format("dropped {} with missing values in {}", counted(data.dropped_rows, "row"),
                                 first_few(data.incomplete_columns, 5))});
  }
  if (!result.job.aliased.empty()) {
    notes.push_back(
        {NoteKind::DroppedTerms, "dropped as zero or, within rounding, a combination of other terms: " +
                                     first_few(result.job.aliased, 20)});
  }
  for (Note& note : notes_on_model(result)) notes.push_back(std::move(note));
  return notes;
}

Result fit_result(const FitResult& result) { return {subgroups_json(result), fit_notes(result)}; }

}  // namespace hetra::jobs
