#include "jobs/regression/fit_output.hpp"
#include "hetra/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace hetra::jobs {
namespace {

// Counts that are all larger than this are near enough to normal, and are as likely rounded measurements.
constexpr double kSmallCount = 10;
// Small counts have a long upper tail, so their mean lies in this lower share of their range. A rating's does
// not.
constexpr double kSkewed = 0.4;

std::vector<double> row_of(const Matrix& matrix, Index row) {
  return {matrix.row(row).begin(), matrix.row(row).end()};
}

Json matrix_json(const Matrix& matrix) {
  Json rows = Json::array();
  for (Index k = 0; k < matrix.rows(); ++k) rows.push_back(row_of(matrix, k));
  return rows;
}

Json coefficients_json(const Coefficients& coefficients) {
  Json list = Json::array();
  for (const auto& [term, value] : coefficients) {
    const diffs::Inference inference = diffs::infer(value);
    list.push_back({{"term", term}});
    list.back().update(estimate_json(value, inference));
    list.back()["p_value"] = inference.p_value;
  }
  return list;
}

/// A term that is held at zero has no place in it.
Json covariance_json(const diffs::Fit& fit, const diffs::FixedEffects& effects) {
  const bool holds_intercept = diffs::traits_of(fit.family).is_ordinal && fit.subgroups.size() == 1;
  const Matrix all = effects.raw_covariance();
  std::vector<Index> kept;
  Json object{{"terms", Json::array()}, {"matrix", Json::array()}};
  for (Index k = 0; k < all.rows(); ++k) {
    if (all(k, k) > 0 && !(holds_intercept && effects.terms[k] == diffs::kInterceptName)) kept.push_back(k);
  }
  for (const Index k : kept) {
    object["terms"].push_back(effects.terms[k]);
    Json& row = object["matrix"].emplace_back();
    for (const Index other : kept) row.push_back(all(k, other));
  }
  return object;
}

Json tests_json(const Fitted& job, std::span<const io::TermTest> tests) {
  Json list = Json::array();
  for (const auto& [term, subgroup, test] : tests) {
    list.push_back({{"term", term},
                    {"type", job.test_type == io::TestType::Three ? "iii" : "ii"},
                    {"f_value", test.f_value},
                    {"chi_square", test.chi_square()},
                    {"df", test.df},
                    {"p_value", test.p_value}});
    if (std::isfinite(test.denominator_df)) list.back()["denominator_df"] = test.denominator_df;
    if (subgroup >= 0) list.back()["subgroup"] = job.fit.subgroups[subgroup].name;
  }
  return list;
}

void add_variances(Json& object, const Fitted& job) {
  object["variances"] = object["correlations"] = Json::array();
  for (const auto& [factor, term, other_term, estimate, lower, upper] : job.fit.variance_parameters) {
    Json each{{"factor", term.empty()     ? "Residual"
                         : factor.empty() ? job.design.domain
                                          : factor},
              {"term", term}};
    if (!other_term.empty()) each["other_term"] = other_term;
    each["estimate"] = estimate;
    if (!std::isnan(lower)) each.update({{"lower", lower}, {"upper", upper}});
    object[other_term.empty() ? "variances" : "correlations"].push_back(std::move(each));
  }
}

void add_plain(Json& object, const Fitted& job) {
  if (!job.fit.plain_effects) return;
  Coefficients global;
  Coefficients varying;
  for (const NamedCoefficient& each : plain_coefficients(job))
    (std::ranges::count(job.summaries->terms().varying, each.term) > 0 ? varying : global).push_back(each);
  object["plain"] = {{"global", coefficients_json(global)},
                     {"coefficients", coefficients_json(varying)},
                     {"tests", tests_json(job, job.plain_tests)}};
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
  for (const auto& [subgroups, components, bic, log_likelihood] : fit.search) {
    object["search"].push_back({{"subgroups", subgroups},
                                {"components", components},
                                {"bic", bic},
                                {"log_likelihood", log_likelihood}});
  }
  if (const auto& suggested = fit.suggested) {
    object["suggested"] = {{"subgroups", suggested->sizes.size()},
                           {"sizes", suggested->sizes},
                           {"stability", suggested->stability},
                           {"p_value", suggested->p_value},
                           {"reason", suggested->reason}};
  }
  if (fit.valley_p_value) object["subgroups_p_value"] = *fit.valley_p_value;
  object["outliers"] = fit.outliers;
  if (fit.stability) object["stability"] = *fit.stability;
  if (fit.tail_df > 0) object["effect_df"] = fit.tail_df;
  if (fit.noise_df > 0) object["noise_df"] = fit.noise_df;
  if (fit.held_out) object["held_out"] = comparison_json(*fit.held_out, fit.subgroups_predict_known());
  if (fit.held_out_new)
    object["held_out_new"] = comparison_json(*fit.held_out_new, fit.subgroups_predict_new());
}

void add_serial_correlation(Json& object, const Fitted& job) {
  const diffs::SerialCorrelation correlation = correlation_of(job);
  const diffs::Forecasts& forecasts = job.fit.forecasts;
  object["errors"] = correlation ? "ar1" : job.fit.nuisance.visits.empty() ? "independent" : "unstructured";
  object["autocorrelation"] = autocorrelation_of(correlation);
  if (correlation) object["correlation_time"] = correlation.time;
  if (correlation.step > 0) object["correlation_step"] = correlation.step;
  if (correlation || forecasts.term >= 0) object["forecast_widening"] = forecasts.widening;
  if (forecasts.term >= 0) object["forecast_term"] = job.summaries->terms().name(forecasts.term);
}

void add_factors(Json& object, const diffs::Fit& fit) {
  object["other_effects"] = object["level_effects"] = Json::array();
  for (const diffs::LevelEffects& factor : fit.factors) {
    if (!factor.is_random()) continue;
    const Index width = std::ssize(factor.terms);
    const Matrix covariance = identified_covariance(fit, factor.name, factor.terms, factor.covariance);
    for (Index k = 0; k < width; ++k) {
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
                                       {"variance", covariance(0, 0)},
                                       {"terms", factor.terms},
                                       {"covariance", matrix_json(covariance)}});
  }
}

void add_comparison(Json& object, const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  if (!result.job.design.formula.empty()) object["formula"] = result.job.design.formula;
  object["response"] = result.job.design.response;
  object["family"] = diffs::traits_of(fit.family).name;
  object["link"] = diffs::name_of(fit.family.link);
  if (!diffs::traits_of(fit.family).has_noise) object["quadrature"] = fit.likelihoods.nodes;
  object["likelihood"] = fit.is_restricted ? "reml" : "ml";
  object["parameters"] = fit.parameters;
  object["aic"] = aic_of(fit);
  if (!fit.is_restricted) object.erase("reml_log_likelihood");
  if (fit.dispersion) object["dispersion"] = *fit.dispersion;
  object["tests"] = tests_json(result.job, result.job.tests);
}

void add_nuisance(Json& object, const Fitted& job) {
  const diffs::Nuisance& nuisance = job.fit.nuisance;
  for (const SubmodelTable& part : submodels(job)) object[part.key] = coefficients_json(part.coefficients);
  if (!nuisance.zero.terms.empty()) object["hurdle"] = job.fit.family.zeros == diffs::Zeros::Hurdle;
  if (const auto dispersion = constant_dispersion(job.fit)) object["family_dispersion"] = *dispersion;
  if (!nuisance.categories.empty()) object["categories"] = nuisance.categories;
  if (!nuisance.visits.empty())
    object["visit_covariance"] = {{"visits", nuisance.visits},
                                  {"matrix", matrix_json(nuisance.visit_covariance)}};
}

void add_bootstrap(Json& object, const diffs::Bootstrap& found) {
  Json intervals = Json::array();
  for (const auto& [name, estimate, lower, upper] : found.intervals)
    intervals.push_back({{"name", name}, {"estimate", estimate}, {"lower", lower}, {"upper", upper}});
  object["bootstrap"] = {{"replicates", found.replicates},
                         {"failed", found.failed},
                         {"intervals", intervals},
                         {"backend", found.report.backend}};
}

void note_discrete_response(const Fitted& data, Notes& notes) {
  if (!data.whole_response) return;
  const auto [least, most, mean] = *data.whole_response;
  const std::string& name = data.design.response;
  const bool is_rating = (least >= 1 && most <= kSmallCount) || mean - least > kSkewed * (most - least);
  if (least == 0 && most == 1) {
    notes.push_back(
        {NoteKind::DiscreteResponse, fmt::format("the response '{}' is 0 or 1, but the model takes its noise "
                                                 "as normal. Predictions can leave that "
                                                 "range, and subgroups may only sort the domains by their "
                                                 "share of ones; a logistic model suits it better: {}",
                                                 name, spelt("family", "binomial"))});
  } else if (least >= 0 && least < kSmallCount && 3 * least <= most && !is_rating) {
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
  // The least of 39 values lies at the 2.5th percentile.
  if (const auto& drawn = result.job.bootstrap; drawn && drawn->replicates - drawn->failed < 39)
    notes.add(NoteKind::PoorApproximation,
              "fewer than 39 replicates cannot give intervals of 95%, so these are too narrow");
  return notes;
}

Json subgroups_json(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const diffs::Summaries& summaries = *result.job.summaries;
  const diffs::Terms& terms = summaries.terms();
  Json object{{"method", result.job.method},
              {"rows", result.rows},
              {"dropped_rows", result.job.dropped_rows},
              {"dropped_terms", result.job.aliased},
              {"noise_variance", identified_noise(fit)},
              {"covariance", covariance_name(fit.covariance)},
              {"effect_covariance",
               matrix_json(identified_covariance(fit, "", terms.varying, fit.variances.effect_covariance))},
              {"reml_log_likelihood", fit.reml_log_likelihood},
              {"log_likelihood", fit.log_likelihood},
              {"log_likelihood_error", fit.log_likelihood_error},
              {"solver", fit.solver == diffs::Solver::Krylov ? "krylov" : "cholesky"},
              {"bic", fit.bic},
              {"terms", terms_of(fixed_coefficients(result.job))},
              {"global", coefficients_json(result.job.global)},
              {"coefficient_covariance", covariance_json(fit, fit.subgroups[0].effects)}};
  add_variances(object, result.job);
  add_plain(object, result.job);
  add_comparison(object, result);
  add_nuisance(object, result.job);
  add_factors(object, fit);
  add_search(object, fit);
  add_serial_correlation(object, result.job);
  if (result.job.bootstrap) add_bootstrap(object, *result.job.bootstrap);
  add_report(object, fit.report);
  add_notes(object, notes_on_model(result));
  if (!fit.has_effects) {
    object["global"] = coefficients_json(fixed_coefficients(result.job));
    object["effect_covariance"] = Json::array();
    object["subgroups"].push_back({{"name", "1"}, {"size", 0}, {"coefficients", Json::array()}});
  }
  for (Index s = 0; s < std::ssize(fit.subgroups) && fit.has_effects; ++s) {
    const diffs::Subgroup& subgroup = fit.subgroups[s];
    object["subgroups"].push_back({{"name", subgroup.name},
                                   {"size", subgroup.size},
                                   {"coefficients", coefficients_json(varying_coefficients(result.job, s))}});
    if (fit.subgroups.size() > 1 && s < kSubgroupsShown)
      object["subgroups"].back()["coefficient_covariance"] = covariance_json(fit, subgroup.effects);
  }
  return object;
}

}  // namespace

Json estimate_json(const diffs::Coefficient& value, const diffs::Inference& inference) {
  Json object{{"estimate", value.estimate},
              {"std_error", value.std_error},
              {"lower", inference.lower},
              {"upper", inference.upper}};
  if (value.inflation > 1) object["adjusted_std_error"] = value.adjusted_error();
  if (std::isfinite(value.degrees_of_freedom)) object["df"] = value.degrees_of_freedom;
  return object;
}

Json fit_json(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  Json object = subgroups_json(result);
  Json& domains = object["domains"] = Json::array();
  for (Index i = 0; i < std::ssize(result.domains) && fit.has_effects; ++i) {
    domains.push_back({{"name", result.domains[i]},
                       {"subgroup", fit.subgroups[fit.subgroup_of[i]].name},
                       {"probability", fit.probability.empty() ? 1.0 : fit.probability[i]},
                       {"coefficients", row_of(fit.domain_coefficients, i)},
                       {"std_errors", row_of(fit.effect_errors, i)}});
    if (fit.suggested)
      domains.back()["suggested_subgroup"] = std::to_string(fit.suggested->subgroup_of[i] + 1);
    if (fit.probabilities.rows() > 0) domains.back()["probabilities"] = row_of(fit.probabilities, i);
  }
  return object;
}

Notes notes_on_dropped(Index rows, const std::vector<std::string>& incomplete_columns,
                       const std::vector<std::string>& aliased) {
  Notes notes;
  if (rows > 0) {
    notes.push_back(
        {NoteKind::DroppedRows, fmt::format("dropped {} with missing values in {}", counted(rows, "row"),
                                            first_few(incomplete_columns, 5))});
  }
  if (!aliased.empty()) {
    notes.push_back(
        {NoteKind::DroppedTerms,
         "dropped as zero or, within rounding, a combination of other terms: " + first_few(aliased, 20)});
  }
  return notes;
}

Notes fit_notes(const FitResult& result) {
  Notes notes = notes_on_dropped(result.job.dropped_rows, result.job.incomplete_columns, result.job.aliased);
  for (Note& note : notes_on_model(result)) notes.push_back(std::move(note));
  return notes;
}

Result fit_result(const FitResult& result) { return {subgroups_json(result), fit_notes(result)}; }

}  // namespace hetra::jobs
