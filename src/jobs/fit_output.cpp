#include "jobs/fit_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"

namespace hetra::jobs {
namespace {

using diffs::Coefficient;
using diffs::Covariance;

constexpr Index kSubgroupsShown = 12;
constexpr double kDoubtful = 0.9;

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

std::vector<double> row_of(const Matrix& matrix, Index row) {
  return {matrix.row(row).begin(), matrix.row(row).end()};
}

Json coefficients_json(const std::vector<std::string>& terms, const std::vector<Coefficient>& coefficients) {
  Json list = Json::array();
  for (std::size_t k = 0; k < terms.size(); ++k) {
    list.push_back({{"term", terms[k]},
                    {"estimate", coefficients[k].estimate},
                    {"std_error", coefficients[k].std_error}});
  }
  return list;
}

std::string coefficients_text(const std::vector<std::string>& terms,
                              const std::vector<Coefficient>& coefficients) {
  TextRows rows{{"", "Estimate", "Std. error", "t value"}};
  for (std::size_t k = 0; k < terms.size(); ++k) {
    const auto [estimate, error] = coefficients[k];
    rows.push_back(std::isnan(error)
                       ? std::vector<std::string>{terms[k], "held at 0"}
                       : std::vector{terms[k], fmt::format("{:#.5g}", estimate),
                                     fmt::format("{:#.3g}", error), fmt::format("{:.1f}", estimate / error)});
  }
  return aligned(rows, "<>>>");
}

std::string effects_text(const FitResult& result) {
  const auto& terms = result.job.summaries->terms().varying;
  const Matrix& covariance = result.fit.variances.effect_covariance;
  const auto line = [](const std::string& name, double variance) {
    return std::vector{name, fmt::format("{:#.5g}", variance), fmt::format("{:#.4g}", std::sqrt(variance)),
                       std::string()};
  };
  const bool correlated = result.fit.covariance == Covariance::Unstructured;
  TextRows rows{{"", "Variance", "Std. dev.", correlated ? "Correlations" : ""}};
  for (Index i = 0; i < covariance.rows(); ++i) {
    rows.push_back(line(terms[i], covariance(i, i)));
    for (Index j = 0; correlated && j < i; ++j) {
      const double product = covariance(i, i) * covariance(j, j);
      rows.back().back() +=
          product > 0 ? fmt::format("{:5.2f} ", covariance(i, j) / std::sqrt(product)) : "    . ";
    }
  }
  rows.push_back(line("Residual", result.fit.variances.noise));
  return fmt::format("\nRandom effects of {} ({})\n{}", result.job.design.domain,
                     covariance_name(result.fit.covariance), aligned(rows, "<>><"));
}

std::string subgroups_text(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const diffs::Summaries& summaries = *result.job.summaries;
  const Index count = std::ssize(fit.subgroups);
  std::vector<std::vector<std::string>> members(count);
  for (Index i = 0; i < std::ssize(result.domains); ++i)
    members[fit.subgroup_of[i]].push_back(result.domains[i]);
  std::string text;
  for (Index s = 0; s < std::min(count, kSubgroupsShown); ++s) {
    const diffs::Subgroup& subgroup = fit.subgroups[s];
    text += fmt::format("\nSubgroup {}, {}: {}\n{}", subgroup.name, counted(subgroup.size, "domain"),
                        first_few(members[s], 4),
                        coefficients_text(summaries.terms().varying, subgroup.coefficients));
  }
  if (count > kSubgroupsShown)
    text += fmt::format("\n{} also lists {}.\n", spelt("json"),
                        counted(count - kSubgroupsShown, "smaller subgroup"));
  if (count == 1 || result.job.method == "given") return text;
  text += "\nStandard errors take the subgroups as known.\n";
  const auto doubtful =
      std::count_if(fit.probability.begin(), fit.probability.end(), [](double p) { return p < kDoubtful; });
  if (doubtful > 0)
    text += fmt::format("Membership is less than {:.0f}% certain for {}.\n", 100 * kDoubtful,
                        counted(doubtful, "domain"));
  return text;
}

Json subgroups_json(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const diffs::Summaries& summaries = *result.job.summaries;
  const diffs::Terms& terms = summaries.terms();
  Json object{{"method", result.job.method},
              {"rows", result.rows},
              {"dropped_rows", result.job.dropped_rows},
              {"dropped_terms", result.job.aliased},
              {"noise_variance", fit.variances.noise},
              {"covariance", covariance_name(fit.covariance)},
              {"effect_covariance", Json::array()},
              {"reml_log_likelihood", fit.reml_log_likelihood},
              {"global", coefficients_json(terms.global, fit.global)}};
  add_report(object, fit.report);
  add_notes(object, notes_of(fit.notes));
  for (Index k = 0; k < std::ssize(terms.varying); ++k)
    object["effect_covariance"].push_back(row_of(fit.variances.effect_covariance, k));
  for (const diffs::Subgroup& subgroup : fit.subgroups) {
    object["subgroups"].push_back(
        {{"name", subgroup.name},
         {"size", subgroup.size},
         {"coefficients", coefficients_json(terms.varying, subgroup.coefficients)}});
  }
  return object;
}

}  // namespace

Json fit_json(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  Json object = subgroups_json(result);
  Json& domains = object["domains"];
  for (Index i = 0; i < std::ssize(result.domains); ++i) {
    domains.push_back({{"name", result.domains[i]},
                       {"subgroup", fit.subgroups[fit.subgroup_of[i]].name},
                       {"probability", fit.probability.empty() ? 1.0 : fit.probability[i]},
                       {"coefficients", row_of(fit.domain_coefficients, i)}});
  }
  return object;
}

std::string fit_text(const FitResult& result) {
  const diffs::Summaries& summaries = *result.job.summaries;
  std::string text =
      fmt::format("Linear mixed model of {}, with {} {}\n{} in {}; REML log-likelihood {:.2f}\n",
                  result.job.design.response, counted(std::ssize(result.fit.subgroups), "subgroup"),
                  result.job.method == "given" ? "given" : "from the " + result.job.method + " search",
                  counted(result.rows, "row"), counted(std::ssize(result.domains), "domain"),
                  result.fit.reml_log_likelihood);
  for (const auto& variable : result.job.design.variables) {
    if (!variable.levels.empty())
      text += fmt::format("Levels of {}: {}\n", variable.column, first_few(variable.levels, 6));
  }
  text += effects_text(result);
  if (!summaries.terms().global.empty())
    text +=
        "\nFixed effects of all domains\n" + coefficients_text(summaries.terms().global, result.fit.global);
  return text + subgroups_text(result);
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
  for (const auto& variable : data.design.variables)
    note_similar_names(variable.levels, "levels of " + variable.column, notes);
  note_similar_names(result.domains, "domains", notes);
  for (Note& note : notes_of(result.fit.notes)) notes.push_back(std::move(note));
  return notes;
}

Result fit_result(const FitResult& result) { return {subgroups_json(result), fit_notes(result)}; }

}  // namespace hetra::jobs
