// A DiffS fit, for people.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "hetra/spelling.hpp"
#include "jobs/regression/fit_output.hpp"
#include "jobs/regression/term_tests.hpp"
#include "support/unicode.hpp"

namespace hetra::jobs {
namespace {

constexpr Index kSubgroupsShown = 12;
constexpr double kDoubtful = 0.9;

std::string p_value_text(double p) { return p < 1e-4 ? "<0.0001" : fmt::format("{:.4f}", p); }

std::string coefficients_text(const std::vector<std::string>& terms,
                              const std::vector<diffs::Coefficient>& coefficients,
                              const std::vector<double>& degrees_of_freedom) {
  const bool is_normal = std::isinf(degrees_of_freedom.front());
  TextRows rows{
      {"", "Estimate", "Std. error", is_normal ? "z value" : "t value", "p value", "95% from", "to"}};
  for (std::size_t k = 0; k < terms.size(); ++k) {
    const auto [estimate, error] = coefficients[k];
    if (std::isnan(error)) {
      rows.push_back({terms[k], "held at 0"});
      continue;
    }
    const auto [lower, upper, p_value] = diffs::infer(coefficients[k], degrees_of_freedom[k]);
    rows.push_back({terms[k], fmt::format("{:#.5g}", estimate), fmt::format("{:#.3g}", error),
                    fmt::format("{:.1f}", estimate / error), p_value_text(p_value),
                    fmt::format("{:#.4g}", lower), fmt::format("{:#.4g}", upper)});
  }
  return aligned(rows, "<>>>>>>");
}

std::vector<std::string> variance_line(const std::string& name, double variance) {
  return {name, fmt::format("{:#.5g}", variance), fmt::format("{:#.4g}", std::sqrt(variance)), ""};
}

void add_effects(const std::vector<std::string>& terms, const Matrix& covariance, bool correlated,
                 const std::string& suffix, TextRows& rows) {
  if (correlated) rows[0].back() = "Correlations";
  for (Index i = 0; i < covariance.rows(); ++i) {
    rows.push_back(variance_line(terms[i] + suffix, covariance(i, i)));
    for (Index j = 0; correlated && j < i; ++j) {
      const double product = covariance(i, i) * covariance(j, j);
      rows.back().back() +=
          product > 0 ? fmt::format("{:5.2f} ", covariance(i, j) / std::sqrt(product)) : "    . ";
    }
  }
}

std::string effects_text(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  TextRows rows{{"", "Variance", "Std. dev.", ""}};
  add_effects(result.job.summaries->terms().varying, fit.variances.effect_covariance,
              fit.covariance == diffs::Covariance::Unstructured, "", rows);
  for (const diffs::LevelEffects& factor : fit.factors) {
    if (!factor.is_random()) continue;
    const std::string name = fmt::format("{} ({})", factor.name, counted(std::ssize(factor.levels), "level"));
    auto terms = factor.terms;
    for (std::string& term : terms) term = term == diffs::kInterceptName ? "" : fmt::format("{} by ", term);
    const Matrix& covariance = factor.covariance;
    const auto cells = std::span(covariance.data(), covariance.rows() * covariance.rows());
    add_effects(terms, covariance, std::ssize(cells) - std::ranges::count(cells, 0) > covariance.rows(), name,
                rows);
  }
  if (diffs::traits_of(fit.family).has_noise) rows.push_back(variance_line("Residual", fit.variances.noise));
  return fmt::format("\nRandom effects of {} ({})\n{}", result.job.design.domain,
                     covariance_name(fit.covariance), aligned(rows, "<>><"));
}

std::string global_text(const FitResult& result) {
  GlobalTerms shown;
  std::string sparse;
  const auto& dense = result.job.summaries->terms().global;
  const GlobalTerms& all = result.job.global;
  for (std::size_t k = 0; k < all.names.size(); ++k) {
    if (std::ranges::count(dense, all.names[k]) == 0) continue;
    shown.names.push_back(all.names[k]);
    shown.coefficients.push_back(all.coefficients[k]);
    shown.degrees_of_freedom.push_back(all.degrees_of_freedom[k]);
  }
  for (const diffs::LevelEffects& factor : result.fit.factors) {
    if (!factor.is_random())
      sparse += fmt::format("{} lists the {} of {}.\n", spelt("json"),
                            counted(std::ssize(factor.levels), "coefficient"), factor.name);
  }
  if (all.names.empty()) return {};
  return "\nFixed effects of all domains\n" +
         (shown.names.empty()
              ? ""
              : coefficients_text(shown.names, shown.coefficients, shown.degrees_of_freedom)) +
         sparse;
}

/// A term of one coefficient has its test beside that.
std::string tests_text(const FitResult& result) {
  TextRows rows{{"Wald tests", "Chi-square", "Df", "p value"}};
  for (const auto& [term, subgroup, test] : term_tests(result.job, result.fit)) {
    if (test.terms < 2 || subgroup >= kSubgroupsShown) continue;
    rows.push_back(
        {subgroup < 0 ? term : fmt::format("{} in subgroup {}", term, result.fit.subgroups[subgroup].name),
         fmt::format("{:.2f}", test.chi_square), std::to_string(test.terms), p_value_text(test.p_value)});
  }
  return rows.size() > 1 ? "\n" + aligned(rows, "<>>>") : "";
}

std::string heading(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const io::Design& design = result.job.design;
  const bool is_gaussian = diffs::traits_of(fit.family).has_noise;
  std::string text =
      fmt::format("{} mixed model of {}, with {} {}\n{} in {}; {}log-likelihood {:.2f}",
                  diffs::traits_of(fit.family).title, printable(design.response),
                  counted(std::ssize(fit.subgroups), "subgroup"),
                  result.job.method == "given" ? "given" : "from the " + result.job.method + " search",
                  counted(result.rows, "row"), counted(std::ssize(result.domains), "domain"),
                  fit.is_restricted ? "REML "
                  : is_gaussian     ? ""
                                    : "Laplace ",
                  fit.is_restricted ? fit.reml_log_likelihood : fit.log_likelihood);
  text += fit.search.empty() ? fmt::format(", AIC {:.2f}, BIC {:.2f}\n", aic_of(fit), fit.bic) : "\n";
  if (!design.formula.empty()) text += fmt::format("Formula: {}\n", printable(design.formula));
  if (!design.weights.empty()) text += fmt::format("Weights: {}\n", printable(design.weights));
  if (fit.dispersion) text += fmt::format("Dispersion {:.3g}, where the model expects 1\n", *fit.dispersion);
  return text;
}

std::string serial_text(const FitResult& result) {
  const io::Design& design = result.job.design;
  if (design.time.empty()) return {};
  const double time = result.fit.correlation_time;
  if (time == 0) return fmt::format("The noise is taken as independent over {}.\n", design.time);
  std::string text = fmt::format(
      "The noise is AR(1): rows {} apart have the correlation {:.4g}, which halves in {:.3g}{}.\n",
      design.dates.empty() ? fmt::format("1 in {}", design.time) : "a day", std::exp(-1 / time),
      time * std::log(2.0), design.dates.empty() ? "" : " days");
  if (const double widening = result.fit.forecast_widening; widening > 1)
    text += fmt::format(
        "Forecast intervals are {:.2f} times the model's, which they needed to cover the domains' last "
        "rows.\n",
        widening);
  return text;
}

std::string subgroups_text(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const auto& terms = result.job.summaries->terms().varying;
  const Index count = std::ssize(fit.subgroups);
  std::vector<std::vector<std::string>> members(count);
  for (Index i = 0; i < std::ssize(result.domains); ++i)
    members[fit.subgroup_of[i]].push_back(result.domains[i]);
  std::string text;
  for (Index s = 0; s < std::min(count, kSubgroupsShown); ++s) {
    const diffs::Subgroup& subgroup = fit.subgroups[s];
    text += fmt::format(
        "\nSubgroup {}, {}: {}\n{}", subgroup.name, counted(subgroup.size, "domain"),
        first_few(members[s], 4),
        coefficients_text(terms, subgroup.coefficients, std::vector(terms.size(), fit.subgroup_df)));
  }
  if (count > kSubgroupsShown)
    text += fmt::format("\n{} also lists {}.\n", spelt("json"),
                        counted(count - kSubgroupsShown, "smaller subgroup"));
  if (count > 1 && result.job.method == "pairwise")
    text += "\nStandard errors take the subgroups as known.\n";
  return text;
}

std::string counts_text(const diffs::Fit& fit) {
  TextRows rows{{"Subgroups"}, {"BIC above the fit's"}};
  const auto chosen = std::ranges::find(fit.search, std::ssize(fit.subgroups), &diffs::TriedCount::subgroups);
  for (auto tried = fit.search.begin(); tried != fit.search.end(); ++tried) {
    if (std::abs(tried - chosen) > 4) continue;
    rows[0].push_back(std::to_string(tried->subgroups));
    rows[1].push_back(fmt::format("{:.1f}", tried->bic - fit.bic));
  }
  std::string text = aligned(rows, "<" + std::string(rows[0].size() - 1, '>'));
  if (chosen != fit.search.end() && chosen->components > chosen->subgroups) {
    text += fmt::format(
        "The mixture has {} components, which make {}: the others overlap, or hold only outliers.\n",
        chosen->components, counted(chosen->subgroups, "subgroup"));
  }
  return text;
}

std::string search_text(const diffs::Fit& fit) {
  if (fit.search.empty()) return {};
  std::string text = fmt::format("\nThe search: log-likelihood {:.2f}, BIC {:.2f}, with {} effects and {}\n",
                                 fit.log_likelihood, fit.bic,
                                 fit.tail_df > 0 ? fmt::format("t({:.0f})", fit.tail_df) : "normal",
                                 !diffs::traits_of(fit.family).has_noise ? "the family's own noise"
                                 : fit.noise_df > 0                      ? "each domain's own noise"
                                                                         : "one noise variance");
  text += counts_text(fit);
  if (!fit.outliers.empty()) text += fmt::format("Outliers: {}\n", first_few(fit.outliers, 8));
  if (fit.subgroups.size() == 1)
    return text + "There are no separate subgroups, so this is the plain mixed model.\n";
  text += fmt::format(
      "Stability {:.2f}: the agreement of two halves of the domains, where 1 is full and 0 is chance.\n",
      fit.stability.value_or(0));
  const auto doubtful = std::ranges::count_if(fit.probability, [](double p) { return p < kDoubtful; });
  if (doubtful > 0) {
    text +=
        fmt::format("Membership is less than {:.0f}% certain for {}. The standard errors allow for that.\n",
                    100 * kDoubtful, counted(doubtful, "domain"));
  }
  return text;
}

std::string held_out_text(const diffs::Fit& fit) {
  if (!fit.plain) return {};
  if (!fit.held_out)
    return "\nNo rows could be held out to test the subgroups, so the plain mixed model predicts.\n";
  TextRows rows{{"Held-out rows, mean squared error", "Plain", "Subgroups", "z", "Predicts"}};
  const auto add = [&](const std::string& name, const diffs::Comparison& found, bool is_used) {
    rows.push_back({name, fmt::format("{:#.5g}", found.plain_error),
                    fmt::format("{:#.5g}", found.subgroup_error), fmt::format("{:.1f}", found.z),
                    is_used ? "subgroups" : "plain"});
  };
  add("Fitted domains", *fit.held_out, fit.subgroups_predict_known());
  if (fit.held_out_new)
    add("New domains, placed by few rows", *fit.held_out_new, fit.subgroups_predict_new());
  return "\n" + aligned(rows, "<>>><") +
         (fit.correlation_time > 0
              ? "These errors are those of the rows once their serial correlation is removed.\n"
          : !diffs::traits_of(fit.family).has_noise
              ? "These errors are in units of the variance that the model gives a row.\n"
              : "");
}

}  // namespace

std::string fit_text(const FitResult& result) {
  std::string text = heading(result);
  for (const auto& variable : result.job.design.variables) {
    if (!variable.levels.empty())
      text += fmt::format("Levels of {}: {}\n", printable(variable.column), first_few(variable.levels, 6));
  }
  text += effects_text(result) + serial_text(result);
  return printable(text + global_text(result) + subgroups_text(result) + tests_text(result) +
                       search_text(result.fit) + held_out_text(result.fit),
                   Lines::Kept);
}

}  // namespace hetra::jobs
