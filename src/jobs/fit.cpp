#include "jobs/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "hetra/spelling.hpp"
#include "support/packet.hpp"

namespace hetra::jobs {
namespace {

using diffs::Correction;
using diffs::Covariance;
using diffs::Errors;
using io::Intercept;

constexpr std::string_view kFewerTerms = "use fewer terms or levels, or spread the domains over ranks";

diffs::MixtureOptions with_variances(const MethodSettings& settings, Index varying_terms) {
  diffs::MixtureOptions options = settings.mixture;
  options.subgroup_count = settings.subgroup_count.value_or(0);
  if (!settings.noise_variance && !settings.effect_variance) return options;
  if (!settings.noise_variance || !settings.effect_variance)
    throw InvalidArgument(
        fmt::format("give both {} and {}, or neither", spelt("noise-variance"), spelt("effect-variance")));
  if (options.covariance != Covariance::Auto && options.covariance != Covariance::Isotropic)
    throw InvalidArgument(
        fmt::format("given variances are isotropic, so {} cannot ask for another form", spelt("covariance")));
  options.variances =
      diffs::Variances::isotropic(*settings.noise_variance, *settings.effect_variance, varying_terms);
  return options;
}

diffs::Fit fit_given(const Context& context, const diffs::Summaries& summaries,
                     const std::vector<std::string>& subgroups, const diffs::MixtureOptions& options) {
  const std::set<std::string> own(subgroups.begin(), subgroups.end());
  auto names = joined(context.ranks(), std::vector(own.begin(), own.end()));
  std::ranges::sort(names);
  std::vector<Index> labels;
  labels.reserve(subgroups.size());
  for (const std::string& name : subgroups)
    labels.push_back(std::ranges::lower_bound(names, name) - names.begin());
  diffs::Fit fit = diffs::fit_given_partition(context, summaries, options, labels);
  std::vector<Index> label_of(fit.subgroups.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) label_of[fit.subgroup_of[i]] = labels[i];
  for (const auto& known : all_values(context.ranks(), label_of)) {
    for (std::size_t s = 0; s < known.size(); ++s) {
      if (known[s] >= 0) fit.subgroups[s].name = names[known[s]];
    }
  }
  return fit;
}

void fit_into(Fitted& fitted, const Context& context, const std::vector<std::string>& subgroups,
              const MethodSettings& settings) try {
  const diffs::Summaries& summaries = *fitted.summaries;
  const auto options = with_variances(settings, std::ssize(summaries.terms().varying));
  if (context.ranks().total(std::ssize(subgroups)) > 0) {
    fitted.method = "given";
    fitted.fit = fit_given(context, summaries, subgroups, options);
  } else if (settings.is_pairwise) {
    fitted.method = "pairwise";
    fitted.fit = diffs::fit_pairwise(context, summaries, options, settings.pairwise);
  } else {
    fitted.method = "mixture";
    fitted.fit = diffs::fit_mixture(context, summaries, options);
  }
} catch (const std::bad_alloc&) {
  throw shortage(fmt::format("the fit of {} domains with {} terms", fitted.summaries->domains(),
                             fitted.summaries->terms().size()),
                 kFewerTerms);
}

}  // namespace

void MethodSettings::declare(Options& options) {
  options.add("method", is_pairwise, {{"mixture", false}, {"pairwise", true}},
              "The search; pairwise is the paper's Algorithm 2");
  options.add("covariance", mixture.covariance,
              {{"auto", Covariance::Auto},
               {"isotropic", Covariance::Isotropic},
               {"diagonal", Covariance::Diagonal},
               {"unstructured", Covariance::Unstructured}},
              "Of the random effects; auto chooses by BIC");
  options.add("max-subgroups", mixture.max_subgroups, "Of the mixture search; 1 fits a plain mixed model");
  options.add("subgroup-count", subgroup_count, "Find exactly so many subgroups, whatever BIC says");
  options.add("errors", mixture.errors,
              {{"auto", Errors::Auto}, {"independent", Errors::Independent}, {"ar1", Errors::Ar1}},
              "The noise over time; auto takes AR(1) if there are times and BIC prefers it");
  options.add("max-rounds", mixture.max_rounds, "Of each run of EM in the mixture search");
  options.add("noise-variance", noise_variance, "If known: of a row about its domain's regression");
  options.add("effect-variance", effect_variance,
              "If known: of a domain's coefficients about its subgroup's");
  options.add("significance", pairwise.significance,
              "Of the pairwise search: 0.001, or 0.05 with a correction");
  options.add("correction", pairwise.correction,
              {{"none", Correction::None}, {"bonferroni", Correction::Bonferroni}},
              "bonferroni divides the significance by the number of pairs");
  options.add_seed(mixture.seed);
}

void MethodSettings::validate() const {
  with_variances(*this, 1).validate();
  pairwise.validate();
  if (subgroup_count.value_or(1) < 1) throw InvalidArgument(spelt("subgroup-count") + " must be at least 1");
  if (is_pairwise && (subgroup_count || mixture.errors == Errors::Ar1)) {
    throw InvalidArgument(fmt::format("{} and {} need {}", spelt("subgroup-count"), spelt("errors", "ar1"),
                                      spelt("method", "mixture")));
  }
  if (!is_pairwise && (pairwise.significance || pairwise.correction != Correction::None)) {
    throw InvalidArgument(fmt::format("{} and {} need {}", spelt("significance"), spelt("correction"),
                                      spelt("method", "pairwise")));
  }
}

void FitSettings::declare(Options& options) {
  options.add("domain", columns.domain, "The column that names each row's domain").is_required = true;
  options.add("response", columns.response, "The column to explain").is_required = true;
  options.add_columns("global", columns.global, "Columns with one coefficient for all domains");
  options.add_columns("varying", columns.varying, "Columns whose coefficients differ between subgroups");
  declare_categorical(options, columns.categorical);
  options.add("intercept", columns.intercept,
              {{"varying", Intercept::Varying}, {"global", Intercept::Global}, {"none", Intercept::None}},
              "Where the intercept goes");
  options.add("subgroups", columns.subgroup, "Take the partition from this column; no search");
  options.add("time", columns.time,
              "The column of numbers or dates that orders a domain's rows; it may also be a term");
  method.declare(options);
  options.add_reading(tables);
}

void FitSettings::validate() const {
  method.validate();
  if (method.mixture.errors == Errors::Ar1 && columns.time.empty())
    throw InvalidArgument(fmt::format("{} needs {}", spelt("errors", "ar1"), spelt("time")));
  if (method.is_pairwise && !columns.time.empty() && method.mixture.errors != Errors::Independent)
    throw InvalidArgument(fmt::format("{} needs {}: the pairwise search takes rows as independent",
                                      spelt("time"), spelt("method", "mixture")));
  if (method.subgroup_count && !columns.subgroup.empty())
    throw InvalidArgument(fmt::format("{} gives the subgroups, so {} cannot ask for a number",
                                      spelt("subgroups"), spelt("subgroup-count")));
}

io::Design Fitted::stored_design() const {
  io::Design stored = design;
  if (fit.correlation_time == 0) stored.time.clear();
  return stored;
}

Fitted fit_table(const Context& context, const Input& table, const FitSettings& settings) {
  table.require_shareable(context);
  io::RegressionData data = table.naming_shortage("the domains' summaries", kFewerTerms, [&] {
    return table.frame != nullptr
               ? io::read_regression(context, *table.frame, settings.columns, settings.tables)
               : io::read_regression(context, table.paths, settings.columns, settings.tables);
  });
  auto aliased = io::drop_aliased(context, data);
  Fitted fitted{std::make_shared<diffs::Summaries>(std::move(data.summaries)),
                data.design,
                std::move(aliased),
                data.dropped_rows,
                data.incomplete_columns,
                data.whole_response,
                notes_of(data.notes)};
  fit_into(fitted, context, data.subgroups, settings.method);
  return fitted;
}

Fitted fit_summaries(const Context& context, std::shared_ptr<const diffs::Summaries> summaries,
                     const std::vector<std::string>& subgroups, const MethodSettings& settings) {
  Fitted fitted{std::move(summaries), {"domain", "response", Intercept::None, {}}};
  const diffs::Terms terms = fitted.summaries->terms();
  for (const std::string& term : terms.global) fitted.design.variables.push_back({term, false, {}});
  for (const std::string& term : terms.varying) fitted.design.variables.push_back({term, true, {}});
  if (fitted.summaries->independent_terms(context).size() < terms.size()) {
    auto fewer = std::make_shared<diffs::Summaries>(fitted.summaries->copy());
    fitted.aliased = fewer->drop_aliased(context);
    fitted.summaries = std::move(fewer);
  }
  fit_into(fitted, context, subgroups, settings);
  return fitted;
}

}  // namespace hetra::jobs
