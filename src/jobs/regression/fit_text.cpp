// A DiffS fit, for people.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "hetra/spelling.hpp"
#include "jobs/regression/fit_output.hpp"
#include "support/unicode.hpp"

namespace hetra::jobs {
namespace {

constexpr double kDoubtful = 0.9;

std::string titled(const std::string& title, const TextTable& table) {
  return table.rows.size() > 1 ? fmt::format("\n{}\n{}", title, table.text()) : "";
}

std::string tests_text(const Fitted& job, std::span<const io::TermTest> tests, std::string_view where) {
  return titled(fmt::format("Type {} tests{}", job.test_type == io::TestType::Three ? "III" : "II", where),
                test_table(job, tests));
}

std::string fixed_text(const Fitted& job) {
  std::string text = job.fit.subgroups.size() == 1
                         ? titled("Fixed effects", coefficient_table(job, fixed_coefficients(job)))
                         : titled("Fixed effects of all domains", coefficient_table(job, job.global));
  for (const diffs::LevelEffects& factor : job.fit.factors) {
    if (!factor.is_random())
      text += fmt::format("{} lists the {} of {}.\n", spelt("json"),
                          counted(std::ssize(factor.levels), "coefficient"), factor.name);
  }
  return text + titled("Fixed effects without subgroups", coefficient_table(job, plain_coefficients(job)));
}

std::string heading(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const io::Design& design = result.job.design;
  std::string text = printable(model_title(result.job));
  if (fit.subgroups.size() > 1)
    text += fmt::format(", with {} subgroups {}", fit.subgroups.size(),
                        result.job.method == "given" ? "given" : "from the " + result.job.method + " search");
  text += fmt::format("\n{}{}; {}log-likelihood {}, AIC {:.2f}, BIC {:.2f}\n", counted(result.rows, "row"),
                      design.domain.empty() ? "" : " in " + counted(std::ssize(result.domains), "domain"),
                      likelihood_title(fit), likelihood_text(fit), aic_of(fit), fit.bic);
  if (!design.formula.empty()) text += fmt::format("Formula: {}\n", printable(design.formula));
  if (!design.weights.empty()) text += fmt::format("Weights: {}\n", printable(design.weights));
  if (fit.dispersion) text += fmt::format("Dispersion {:.3g}, where the model expects 1\n", *fit.dispersion);
  if (const auto dispersion = constant_dispersion(fit))
    text += fmt::format("The family's dispersion is {:.4g}\n", *dispersion);
  return text;
}

std::vector<std::vector<std::string>> members_of(const FitResult& result, std::span<const Index> subgroup_of,
                                                 Index count) {
  std::vector<std::vector<std::string>> members(count);
  for (Index i = 0; i < std::ssize(result.domains); ++i) members[subgroup_of[i]].push_back(result.domains[i]);
  return members;
}

std::string subgroups_text(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  const Index count = std::ssize(fit.subgroups);
  if (count == 1) return result.job.method == "pairwise" ? "\nThe pairwise search found no subgroups.\n" : "";
  const auto members = members_of(result, fit.subgroup_of, count);
  std::string text;
  for (Index s = 0; s < std::min(count, kSubgroupsShown); ++s) {
    const diffs::Subgroup& subgroup = fit.subgroups[s];
    text += titled(fmt::format("Subgroup {}, {}: {}", subgroup.name, counted(subgroup.size, "domain"),
                               first_few(members[s], 4)),
                   coefficient_table(result.job, varying_coefficients(result.job, s)));
  }
  if (count > kSubgroupsShown)
    text += fmt::format("\n{} also lists {}.\n", spelt("json"),
                        counted(count - kSubgroupsShown, "smaller subgroup"));
  if (result.job.method == "pairwise") text += "\nStandard errors take the subgroups as known.\n";
  return text;
}

std::string counts_text(const diffs::Fit& fit) {
  TextTable table{{{"Subgroups"}, {"BIC above the chosen"}}};
  const diffs::TriedCount& chosen = chosen_count(fit);
  for (const diffs::TriedCount& tried : fit.search) {
    if (std::abs(&tried - &chosen) > 4) continue;
    table.rows[0].push_back(std::to_string(tried.subgroups));
    table.rows[1].push_back(fmt::format("{:.1f}", tried.bic - chosen.bic));
  }
  std::string text = table.text();
  if (chosen.components > chosen.subgroups) {
    text += fmt::format(
        "The mixture has {} components, which make {}: the others overlap, or hold only outliers.\n",
        chosen.components, counted(chosen.subgroups, "subgroup"));
  }
  return text;
}

std::string suggested_text(const FitResult& result, const diffs::Suggestion& suggested) {
  std::string text = suggestion_text(suggested) + "\n";
  const auto members = members_of(result, suggested.subgroup_of, std::ssize(suggested.sizes));
  for (Index s = 0; s < std::min(std::ssize(members), kSubgroupsShown); ++s)
    text += fmt::format("  Suggested {}, {}: {}\n", s + 1, counted(suggested.sizes[s], "domain"),
                        first_few(members[s], 4));
  return text;
}

std::string search_text(const FitResult& result) {
  const diffs::Fit& fit = result.fit;
  if (!fit.has_effects)
    return "\nThe formula has no bar, so there are no random effects and no search for subgroups.\n";
  if (fit.search.empty()) return {};
  std::string text = fmt::format("\nThe search for subgroups, with {} effects and {}\n",
                                 fit.tail_df > 0 ? fmt::format("t({:.0f})", fit.tail_df) : "normal",
                                 !diffs::traits_of(fit.family).has_noise ? "the family's own noise"
                                 : fit.noise_df > 0                      ? "each domain's own noise"
                                                                         : "one noise variance");
  text += counts_text(fit);
  if (!fit.outliers.empty()) text += fmt::format("Outliers: {}\n", first_few(fit.outliers, 8));
  if (fit.suggested) return text + suggested_text(result, *fit.suggested);
  if (fit.subgroups.size() == 1)
    return text + "There are no separate subgroups, so this is the plain mixed model.\n";
  if (fit.valley_p_value)
    text += fmt::format(
        "Evenly spread domains would leave as deep a valley between two subgroups with p = {:.2g}.\n",
        *fit.valley_p_value);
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
  return "\n" + held_out_table(fit).text() +
         (fit.correlation ? "These errors are those of the rows once their serial correlation is removed.\n"
          : !diffs::traits_of(fit.family).has_noise
              ? "These errors are in units of the variance that the model gives a row.\n"
              : "");
}

}  // namespace

std::string fit_text(const FitResult& result) {
  std::string text = heading(result);
  for (const auto& variable : result.job.design.variables) {
    if (!variable.levels.empty() && variable.column != result.job.design.visits)
      text += fmt::format("Levels of {}: {}\n", printable(variable.column), first_few(variable.levels, 6));
  }
  const Fitted& job = result.job;
  text += titled(job.fit.has_effects ? fmt::format("Random effects of {} ({})", job.design.domain,
                                                   covariance_name(result.fit.covariance))
                                     : "Noise",
                 variance_table(job));
  text += titled("Noise by " + job.design.visits, visit_table(job.fit));
  text += serial_text(job) + fixed_text(job) + subgroups_text(result);
  for (const SubmodelTable& part : submodels(job))
    text += titled(part.title, coefficient_table(job, part.coefficients));
  text += tests_text(job, job.tests, "") + tests_text(job, job.plain_tests, " without subgroups");
  text += titled(bootstrap_title(job), bootstrap_table(job));
  return printable(text + search_text(result) + held_out_text(result.fit), Lines::Kept);
}

}  // namespace hetra::jobs
