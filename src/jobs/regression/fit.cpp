#include "jobs/regression/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "hetra/io/parts.hpp"
#include "hetra/spelling.hpp"
#include "jobs/regression/summarise.hpp"
#include "support/packet.hpp"

namespace hetra::jobs {
namespace {

using diffs::Correction;
using diffs::Covariance;
using diffs::Errors;
using diffs::Family;
using io::Intercept;

const Words<Family>& families() {
  static const Words<Family> words{
      {"gaussian", Family::Gaussian}, {"binomial", Family::Binomial}, {"poisson", Family::Poisson}};
  return words;
}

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

/// Calls fit(labels), and names the subgroups of its result.
template <class Method>
diffs::Fit fit_given(const Context& context, const std::vector<std::string>& subgroups,
                     const Method& method) {
  const std::set<std::string> own(subgroups.begin(), subgroups.end());
  auto names = joined(context.ranks(), std::vector(own.begin(), own.end()));
  std::ranges::sort(names);
  std::vector<Index> labels;
  labels.reserve(subgroups.size());
  for (const std::string& name : subgroups)
    labels.push_back(std::ranges::lower_bound(names, name) - names.begin());
  diffs::Fit fit = method(labels);
  std::vector<Index> label_of(fit.subgroups.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) label_of[fit.subgroup_of[i]] = labels[i];
  for (const auto& known : all_values(context.ranks(), label_of)) {
    for (std::size_t s = 0; s < known.size(); ++s) {
      if (known[s] >= 0) fit.subgroups[s].name = names[known[s]];
    }
  }
  return fit;
}

/// What can only fit summaries; empty if there is nothing of the kind.
std::string summaries_only(const FitSettings& settings, int ranks) {
  if (ranks > 1) return "several MPI ranks";
  if (!settings.model.columns.time.empty()) return spelt("time");
  if (settings.method.is_pairwise) return spelt("method", "pairwise");
  return settings.method.noise_variance ? spelt("noise-variance") : "";
}

void refuse_together(std::string_view need, std::string_view limit) {
  if (need.empty() || limit.empty()) return;
  throw InvalidArgument(fmt::format("{} cannot be combined with {}", need, limit));
}

/// What the options alone show to need the rows.
std::string need_of_rows(const FitSettings& settings) {
  if (settings.model.columns.family != Family::Gaussian)
    return spelt("family", family_name(settings.model.columns.family));
  if (!settings.model.columns.weights.empty()) return spelt("weights");
  return settings.is_restricted ? "" : spelt("likelihood", "ml");
}

/// A formula's covariance holds unless an option narrows it.
MethodSettings with_covariance(MethodSettings settings, Covariance of_formula) {
  Covariance& chosen = settings.mixture.covariance;
  if (of_formula == Covariance::Diagonal && chosen == Covariance::Unstructured)
    refuse_together("a formula of uncorrelated effects", spelt("covariance", "unstructured"));
  if (chosen == Covariance::Auto && !settings.noise_variance) chosen = of_formula;
  return settings;
}

/// A fit of rows holds at zero the terms that summaries would have dropped, and these are reported alike.
void list_global_terms(Fitted& fitted, bool drops_held) {
  const diffs::Fit& fit = fitted.fit;
  const auto& dense = fitted.summaries->terms().global;
  const auto add = [&](const std::string& name, const diffs::Coefficient& coefficient, double freedom) {
    if (drops_held && std::isnan(coefficient.std_error)) return fitted.aliased.push_back(name);
    fitted.global.names.push_back(name);
    fitted.global.coefficients.push_back(coefficient);
    fitted.global.freedom.push_back(freedom);
  };
  for (Index k = 0; k <= std::ssize(dense); ++k) {
    for (const diffs::LevelEffects& sparse : fit.factors) {
      for (std::size_t level = 0; !sparse.variance && sparse.place == k && level < sparse.levels.size();
           ++level)
        add(sparse.levels[level], sparse.effects[level], sparse.freedom);
    }
    if (k < std::ssize(dense)) add(dense[k], fit.global[k], fit.global_freedom[k]);
  }
}

void fit_rows_into(Fitted& fitted, const Context& context, io::RegressionRows& rows,
                   const std::vector<std::string>& subgroups, const MethodSettings& settings) {
  rows.options.mixture = with_variances(settings, 0);
  const auto fit = [&](std::span<const Index> labels) {
    diffs::RowFit found = naming_shortage(
        fmt::format("the fit of {} rows", rows.observations.rows.rows()), "use fewer rows, terms or levels",
        [&] { return diffs::fit_rows(context, rows.observations, rows.options, labels); });
    fitted.summaries = std::make_shared<diffs::Summaries>(std::move(found.summaries));
    return std::move(found.fit);
  };
  fitted.method = subgroups.empty() ? "mixture" : "given";
  fitted.fit = subgroups.empty() ? fit({}) : fit_given(context, subgroups, fit);
  list_global_terms(fitted, true);
}

void fit_into(Fitted& fitted, const Context& context, const std::vector<std::string>& subgroups,
              const MethodSettings& settings) try {
  const diffs::Summaries& summaries = *fitted.summaries;
  const auto options = with_variances(settings, std::ssize(summaries.terms().varying));
  if (context.ranks().total(std::ssize(subgroups)) > 0) {
    fitted.method = "given";
    fitted.fit = fit_given(context, subgroups, [&](std::span<const Index> labels) {
      return diffs::fit_given_partition(context, summaries, options, labels);
    });
  } else if (settings.is_pairwise) {
    fitted.method = "pairwise";
    fitted.fit = diffs::fit_pairwise(context, summaries, options, settings.pairwise);
  } else {
    fitted.method = "mixture";
    fitted.fit = diffs::fit_mixture(context, summaries, options);
  }
  list_global_terms(fitted, false);
} catch (const std::bad_alloc&) {
  throw shortage(fmt::format("the fit of {} domains with {} terms", fitted.summaries->domains(),
                             fitted.summaries->terms().size()),
                 kFewerTerms);
}

}  // namespace

std::string family_name(Family family) { return word_for(family, families()); }

void MethodSettings::declare(Options& options) {
  options.add("method", is_pairwise, {{"mixture", false}, {"pairwise", true}},
              "How to search for subgroups; pairwise is the paper's Algorithm 2");
  options.add("covariance", mixture.covariance,
              {{"auto", Covariance::Auto},
               {"isotropic", Covariance::Isotropic},
               {"diagonal", Covariance::Diagonal},
               {"unstructured", Covariance::Unstructured}},
              "The form of the random effects' covariance; auto follows a formula, or else BIC");
  options.add("max-subgroups", mixture.max_subgroups,
              "The most subgroups that the mixture search tries; 1 fits a plain mixed model");
  options.add("subgroup-count", subgroup_count, "Find exactly so many subgroups, whatever BIC says");
  options.add("errors", mixture.errors,
              {{"auto", Errors::Auto}, {"independent", Errors::Independent}, {"ar1", Errors::Ar1}},
              "The noise over time; auto takes AR(1) if there are times and BIC prefers it");
  options.add("max-rounds", mixture.max_rounds, "The most rounds in each run of EM in the mixture search");
  options.add("noise-variance", noise_variance,
              "The variance of a row about its domain's line; give both variances or neither");
  options.add("effect-variance", effect_variance,
              "The variance of a domain's coefficients about its subgroup's, if it is known");
  options.add("significance", pairwise.significance,
              "The level of the pairwise tests, by default 0.001 or with a correction 0.05; lower gives "
              "fewer subgroups");
  options.add("correction", pairwise.correction,
              {{"none", Correction::None}, {"bonferroni", Correction::Bonferroni}},
              "bonferroni divides the significance by the number of pairs");
  options.add("keep-rows", keeps_rows, "The stored model holds the rows, to predict between fitted times");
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

void ModelSettings::declare(Options& options) {
  options.add(
      "formula", columns.formula,
      "As lme4 writes it, such as 'y ~ x + (1 + t | domain)'; in place of the next four and the intercept");
  options.add("domain", columns.domain, "The column that names each row's domain");
  options.add("response", columns.response, "The column to explain");
  options.add_columns("global", columns.global, "Columns with one coefficient for all domains");
  options.add_columns("varying", columns.varying, "Columns whose coefficients differ between subgroups");
  declare_categorical(options, columns.categorical);
  options.add("intercept", columns.intercept,
              {{"varying", Intercept::Varying}, {"global", Intercept::Global}, {"none", Intercept::None}},
              "Whether the intercept differs between domains, is one for all, or is absent");
  options.add("family", columns.family, families(),
              "The response's distribution; the links are identity, logit and log");
  options.add("weights", columns.weights,
              "A column of prior weights, as in lme4; for a binomial share, its trials");
  options.add("subgroups", columns.subgroup,
              "Take each domain's subgroup from this column, and do not search");
  options.add("time", columns.time,
              "The column of numbers or dates that orders a domain's rows; it may also be a term");
  options.add_reading(tables);
}

bool ModelSettings::has_columns() const {
  return !columns.formula.empty() || !columns.domain.empty() || !columns.response.empty() ||
         !columns.global.empty() || !columns.varying.empty() || columns.intercept != Intercept::Varying;
}

void ModelSettings::require_columns() const {
  if (!columns.formula.empty() || (!columns.domain.empty() && !columns.response.empty())) return;
  throw InvalidArgument(fmt::format("{} is required, unless {} is given",
                                    spelt(columns.domain.empty() ? "domain" : "response"), spelt("formula")));
}

io::RegressionData ModelSettings::read(const Context& context, const Input& table) const {
  require_columns();
  return table.naming_shortage("the domains' summaries", kFewerTerms, [&] {
    return table.frame != nullptr
               ? io::read_regression(context, *table.frame, columns, tables, io::FrameHolds::RanksShare)
               : io::read_regression(context, table.paths, columns, tables);
  });
}

void ModelSettings::validate() const {
  if (!columns.formula.empty()) {
    std::ignore = io::formula_columns(columns.formula);
    for (const auto& [name, is_given] :
         {std::pair("domain", !columns.domain.empty()), std::pair("response", !columns.response.empty()),
          std::pair("global", !columns.global.empty()), std::pair("varying", !columns.varying.empty()),
          std::pair("intercept", columns.intercept != Intercept::Varying)}) {
      if (is_given) refuse_together(spelt("formula"), spelt(name));
    }
  }
}

void FitSettings::declare(Options& options) {
  model.declare(options);
  options.add("likelihood", is_restricted, {{"reml", true}, {"ml", false}},
              "The likelihood of a Gaussian fit; ml lets fits with different terms be compared");
  method.declare(options);
}

void FitSettings::validate() const {
  const io::RegressionColumns& columns = model.columns;
  method.validate();
  model.validate();
  refuse_together(need_of_rows(*this), summaries_only(*this, 1));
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
  const std::string limit = summaries_only(settings, context.ranks().size());
  refuse_together(need_of_rows(settings), limit);
  ModelSettings model = settings.model;
  if (limit.empty())
    model.columns.keep_rows = settings.is_restricted ? io::KeepRows::IfSmaller : io::KeepRows::Always;
  const bool is_pooled = has_parts(table);
  if (is_pooled) refuse_together(need_of_rows(settings), "summaries in place of rows");
  io::RegressionData data =
      is_pooled ? pooled_parts(context, table, settings.model) : model.read(context, table);
  if (is_pooled) io::drop_references(data);
  if (data.has_pooled_products && settings.method.is_pairwise && !data.summaries.terms().global.empty()) {
    throw DataError(
        fmt::format("{} needs each domain's own products of the global terms, and these summaries pool them",
                    spelt("method", "pairwise")));
  }
  auto aliased = data.rows ? std::vector<std::string>() : io::drop_aliased(context, data);
  Fitted fitted{std::make_shared<diffs::Summaries>(std::move(data.summaries)),
                data.design,
                std::move(aliased),
                data.dropped_rows,
                data.incomplete_columns,
                data.whole_response,
                data.notes};
  fitted.keeps_rows = settings.method.keeps_rows;
  const MethodSettings method = with_covariance(settings.method, data.covariance);
  if (data.rows) {
    refuse_together(data.rows->need, limit);
    data.rows->options.is_restricted = settings.is_restricted;
    fit_rows_into(fitted, context, *data.rows, data.subgroups, method);
  } else {
    fit_into(fitted, context, data.subgroups, method);
  }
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
  fitted.keeps_rows = settings.keeps_rows;
  fit_into(fitted, context, subgroups, settings);
  return fitted;
}

bool is_of_summaries(const io::Design& design) {
  return design.domain == "domain" && design.response == "response" && design.intercept == Intercept::None &&
         design.formula.empty() && std::ranges::all_of(design.variables, [](const auto& variable) {
           return variable.levels.empty() && !variable.is_outcome;
         });
}

}  // namespace hetra::jobs
