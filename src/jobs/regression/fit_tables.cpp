#include "jobs/regression/fit_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "support/time_text.hpp"

namespace hetra::jobs {
namespace {

using diffs::Covariance;

// Past this many tests, those of one coefficient only repeat a long table.
constexpr std::size_t kFewTests = 12;

/// Without the terms that the model holds at zero.
Coefficients in_formula_order(const Fitted& job, const Coefficients& some) {
  std::unordered_map<std::string_view, const NamedCoefficient*> by_name;
  for (const NamedCoefficient& each : some) by_name.emplace(each.term, &each);
  Coefficients ordered;
  for (const std::string& term : io::fixed_terms(job.design)) {
    if (const auto found = by_name.find(term); found != by_name.end()) ordered.push_back(*found->second);
  }
  return ordered;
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

std::string digits(double value, int count) {
  return std::isnan(value) ? "" : fmt::format("{:#.{}g}", value, count);
}

std::string freedom_text(double freedom) { return fmt::format("{:.{}f}", freedom, freedom < 1000 ? 1 : 0); }

std::string p_value_text(double p) {
  return std::isnan(p) ? "" : p < 1e-4 ? "<0.0001" : fmt::format("{:.4f}", p);
}

diffs::SerialCorrelation correlation_of(const Fitted& job) {
  const double unit = job.design.has_months ? kDaysInMonth : 1;
  return {job.fit.correlation.time / unit, job.fit.correlation.step / unit};
}

std::string serial_text(const Fitted& job) {
  const io::Design& design = job.design;
  const diffs::SerialCorrelation correlation = correlation_of(job);
  const std::string unit = design.has_months ? "month" : "day";
  const diffs::Forecasts& forecasts = job.fit.forecasts;
  std::string text;
  if (correlation) {
    const double gap = correlation.step > 0 ? correlation.step : 1;
    text = fmt::format(
        "The noise is AR(1): rows {} apart have the correlation {:.4g}, which halves in {:.3g}{}.\n",
        design.dates.empty() ? fmt::format("{:.4g} in {}", gap, design.time)
        : gap == 1           ? "a " + unit
                             : fmt::format("{:.4g} {}s", gap, unit),
        autocorrelation_of(correlation), correlation.time * std::log(2.0),
        design.dates.empty() ? "" : " " + unit + "s");
  } else if (!design.time.empty()) {
    text = fmt::format("The noise is taken as independent over {}.\n", design.time);
  }
  if (forecasts.widening > 1) {
    text += fmt::format(
        "Forecast intervals{} are {:.2f} times the model's, which they needed to cover the domains' last "
        "rows.\n",
        forecasts.term < 0 ? "" : " along " + job.summaries->terms().name(forecasts.term),
        forecasts.widening);
  }
  return text;
}

Coefficients varying_coefficients(const Fitted& job, Index subgroup) {
  const auto& terms = job.summaries->terms().varying;
  Coefficients found(terms.size());
  for (std::size_t k = 0; k < terms.size(); ++k)
    found[k] = {terms[k], job.fit.subgroups[subgroup].coefficients[k]};
  return found;
}

Coefficients plain_coefficients(const Fitted& job) {
  if (!job.fit.plain_effects) return {};
  const diffs::FixedEffects& effects = *job.fit.plain_effects;
  Coefficients found;
  std::vector<double> weights(effects.terms.size());
  for (std::size_t k = 0; k < weights.size(); ++k) {
    weights[k] = 1;
    if (std::ranges::count(job.aliased, effects.terms[k]) == 0)
      found.push_back({effects.terms[k], effects.contrast(weights)});
    weights[k] = 0;
  }
  return in_formula_order(job, found);
}

Coefficients fixed_coefficients(const Fitted& job) {
  Coefficients all = varying_coefficients(job, 0);
  all.insert(all.end(), job.global.begin(), job.global.end());
  if (diffs::traits_of(job.fit.family).is_ordinal)
    std::erase_if(all, [](const NamedCoefficient& each) { return each.term == diffs::kInterceptName; });
  return in_formula_order(job, all);
}

std::vector<SubmodelTable> submodels(const Fitted& job) {
  const diffs::Nuisance& nuisance = job.fit.nuisance;
  std::vector<SubmodelTable> all;
  const auto add = [&](const diffs::Submodel& part, std::string key, std::string title) {
    if (part.terms.empty()) return;
    all.push_back({std::move(key), std::move(title)});
    for (std::size_t k = 0; k < part.terms.size(); ++k)
      all.back().coefficients.push_back({part.terms[k], part.coefficients[k]});
  };
  add(nuisance.thresholds, "thresholds", "Thresholds");
  add(nuisance.zero, "zero",
      job.fit.family.zeros == diffs::Zeros::Hurdle ? "Log odds of a zero" : "Log odds of an extra zero");
  add(nuisance.dispersion, "log_dispersion",
      job.fit.family.kind == diffs::Family::Gaussian ? "Logarithm of the noise variance"
                                                     : "Logarithm of the dispersion");
  return all;
}

std::string model_title(const Fitted& job) {
  const diffs::Distribution family = job.fit.family;
  const diffs::FamilyTraits& traits = diffs::traits_of(family);
  const bool is_usual = family.link == traits.usual_link;
  std::string title(is_usual || !traits.has_trials ? traits.title : "Binomial");
  if (family.zeros != diffs::Zeros::Plain)
    title =
        fmt::format("{} {}", family.zeros == diffs::Zeros::Hurdle ? "Hurdle" : "Zero-inflated", traits.label);
  return fmt::format("{} {}model of {}{}", title, job.fit.has_effects ? "mixed " : "", job.design.response,
                     is_usual ? "" : fmt::format(", with the {} link", diffs::name_of(family.link)));
}

std::string likelihood_text(const diffs::Fit& fit) {
  return fmt::format("{:.2f}", fit.log_likelihood) +
         (fit.log_likelihood_error > 0 ? fmt::format(" +- {:.2f}", fit.log_likelihood_error) : "");
}

std::string likelihood_title(const diffs::Fit& fit) {
  if (fit.is_restricted) return "REML ";
  if (diffs::traits_of(fit.family).has_noise || !fit.has_effects) return "";
  return fit.likelihoods.nodes > 1 ? fmt::format("{}-node quadrature ", fit.likelihoods.nodes) : "Laplace ";
}

std::optional<double> constant_dispersion(const diffs::Fit& fit) {
  const diffs::Submodel& part = fit.nuisance.dispersion;
  if (part.terms != std::vector<std::string>{diffs::kInterceptName}) return std::nullopt;
  return std::exp(part.coefficients[0].estimate);
}

Matrix identified_covariance(const diffs::Fit& fit, const std::string& factor,
                             const std::vector<std::string>& terms, Matrix covariance) {
  const auto place = [&](const std::string& term) { return std::ranges::find(terms, term) - terms.begin(); };
  for (const diffs::VarianceParameter& each : fit.variance_parameters) {
    if (each.factor != factor || each.term.empty() || !std::isnan(each.estimate)) continue;
    const Index one = place(each.term);
    const Index other = each.other_term.empty() ? one : place(each.other_term);
    covariance(one, other) = covariance(other, one) = NAN;
  }
  return covariance;
}

double identified_noise(const diffs::Fit& fit) {
  const auto& all = fit.variance_parameters;
  if (diffs::traits_of(fit.family).has_noise &&
      !(fit.nuisance.visits.empty() && fit.nuisance.dispersion.terms.empty()))
    return constant_dispersion(fit).value_or(NAN);
  return !all.empty() && all.back().term.empty() ? all.back().estimate : fit.variances.noise;
}

TextTable coefficient_table(const Fitted& job, const Coefficients& coefficients) {
  std::unordered_set<std::string_view> sparse;
  for (const diffs::LevelEffects& factor : job.fit.factors) {
    if (!factor.is_random()) sparse.insert(factor.levels.begin(), factor.levels.end());
  }
  const bool is_normal = std::ranges::all_of(
      coefficients, [](const NamedCoefficient& each) { return std::isinf(each.value.degrees_of_freedom); });
  TextRows rows{{"", "Estimate", "Std. error", "Adjusted", "Df", is_normal ? "z value" : "t value", "p value",
                 "95% from", "to"}};
  for (const auto& [term, value] : coefficients) {
    if (sparse.contains(term)) continue;
    const auto [lower, upper, p_value] = diffs::infer(value);
    rows.push_back({term, digits(value.estimate, 5), digits(value.std_error, 3),
                    digits(value.adjusted_error(), 3), freedom_text(value.degrees_of_freedom),
                    fmt::format("{:.2f}", value.estimate / value.adjusted_error()), p_value_text(p_value),
                    digits(lower, 4), digits(upper, 4)});
    if (std::isnan(value.std_error))
      rows.back() = {
          term, value.estimate == 0 ? "held at 0" : digits(value.estimate, 5), "", "", "", "", "", "", ""};
  }
  const bool is_adjusted = std::ranges::any_of(
      coefficients, [](const NamedCoefficient& each) { return each.value.inflation > 1; });
  for (auto& row : rows) {
    if (is_normal) row.erase(row.begin() + 4);
    if (!is_adjusted) row.erase(row.begin() + 3);
  }
  return {std::move(rows)};
}

TextTable visit_table(const diffs::Fit& fit) {
  const auto& visits = fit.nuisance.visits;
  const Matrix& covariance = fit.nuisance.visit_covariance;
  TextRows rows{{"", "Variance", "Std. dev."}};
  for (Index i = 0; i < std::ssize(visits); ++i) {
    if (i > 0) rows[0].push_back(i == 1 ? "Correlation with " + visits[0] : visits[i - 1]);
    rows.push_back({visits[i], digits(covariance(i, i), 5), digits(std::sqrt(covariance(i, i)), 4)});
    for (Index j = 0; j + 1 < std::ssize(visits); ++j)
      rows.back().push_back(
          j < i ? fmt::format("{:.2f}", covariance(i, j) / std::sqrt(covariance(i, i) * covariance(j, j)))
                : "");
  }
  return {std::move(rows)};
}

TextTable variance_table(const Fitted& job) {
  TextRows rows{{"", "Variance", "Std. dev.", "95% from", "to"}};
  TextRows correlations;
  for (const diffs::VarianceParameter& each : job.fit.variance_parameters) {
    const auto factor = std::ranges::find(job.fit.factors, each.factor, &diffs::LevelEffects::name);
    const std::string by = each.factor.empty() ? ""
                                               : fmt::format(" by {} ({})", each.factor,
                                                             counted(std::ssize(factor->levels), "level"));
    const auto bound = [&](double value) { return std::isnan(value) ? "" : fmt::format("{:.2f}", value); };
    if (each.other_term.empty()) {
      rows.push_back({each.term.empty() ? "Residual" : each.term + by,
                      std::isnan(each.estimate) ? "not identified" : digits(each.estimate, 5),
                      digits(std::sqrt(each.estimate), 4), digits(std::sqrt(each.lower), 3),
                      digits(std::sqrt(each.upper), 3)});
    } else if (!std::isnan(each.estimate)) {
      correlations.push_back({fmt::format("{} with {}{}", each.term, each.other_term,
                                          each.factor.empty() ? "" : " by " + each.factor),
                              "", bound(each.estimate), bound(each.lower), bound(each.upper)});
    }
  }
  if (std::ranges::all_of(job.fit.variance_parameters,
                          [](const auto& each) { return std::isnan(each.lower); }))
    rows[0][3] = rows[0][4] = "";
  // A wide covariance has hundreds.
  if (!correlations.empty() && correlations.size() <= 45) {
    rows.push_back({"", "", "Correlation", "", ""});
    std::ranges::move(correlations, std::back_inserter(rows));
  }
  return {std::move(rows)};
}

TextTable test_table(const Fitted& job, std::span<const io::TermTest> tests) {
  const bool is_normal = std::ranges::all_of(
      tests, [](const io::TermTest& each) { return std::isinf(each.test.denominator_df); });
  TextRows rows{{"", is_normal ? "Chi-square" : "F value", "Df", "Denominator df", "p value"}};
  const auto terms = io::fixed_terms(job.design);
  for (const auto& [term, subgroup, test] : tests) {
    const bool is_repeated = tests.size() > kFewTests && std::ranges::count(terms, term) > 0;
    if (subgroup >= kSubgroupsShown || is_repeated) continue;
    rows.push_back(
        {subgroup < 0 ? term : fmt::format("{} in subgroup {}", term, job.fit.subgroups[subgroup].name),
         fmt::format("{:.2f}", is_normal ? test.chi_square() : test.f_value), std::to_string(test.df),
         freedom_text(test.denominator_df), p_value_text(test.p_value)});
  }
  if (is_normal) {
    for (auto& row : rows) row.erase(row.begin() + 3);
  }
  return {std::move(rows)};
}

TextTable bootstrap_table(const Fitted& job) {
  TextTable table{{{"Parameter", "Estimate", "2.5%", "97.5%"}}};
  if (!job.bootstrap) return table;
  for (const auto& [name, estimate, lower, upper] : job.bootstrap->intervals)
    table.rows.push_back({name, digits(estimate, 5), digits(lower, 4), digits(upper, 4)});
  return table;
}

std::string bootstrap_title(const Fitted& job) {
  if (!job.bootstrap) return {};
  return fmt::format(
      "Bootstrap intervals from {}{}", counted(job.bootstrap->replicates, "replicate"),
      job.bootstrap->failed > 0 ? fmt::format(", of which {} had no fit", job.bootstrap->failed) : "");
}

TextTable held_out_table(const diffs::Fit& fit) {
  TextRows rows{{"Held-out rows, mean squared error", "Plain", "Subgroups", "z", "Predicts"}};
  const auto add = [&](const std::string& name, const diffs::Comparison& found, bool is_used) {
    rows.push_back({name, digits(found.plain_error, 5), digits(found.subgroup_error, 5),
                    fmt::format("{:.1f}", found.z), is_used ? "subgroups" : "plain"});
  };
  if (fit.held_out) add("Fitted domains", *fit.held_out, fit.subgroups_predict_known());
  if (fit.held_out_new)
    add("New domains, placed by few rows", *fit.held_out_new, fit.subgroups_predict_new());
  return {std::move(rows)};
}

const diffs::TriedCount& chosen_count(const diffs::Fit& fit) {
  const Index count = fit.suggested ? std::ssize(fit.suggested->sizes) : std::ssize(fit.subgroups);
  return *std::ranges::find(fit.search, count, &diffs::TriedCount::subgroups);
}

std::string suggestion_text(const diffs::Suggestion& suggested) {
  return fmt::format(
      "The search suggests {} subgroups, but they are not adopted: {}. So this is the plain mixed model.",
      suggested.sizes.size(), suggested.reason);
}

}  // namespace hetra::jobs
