#include "jobs/regression/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "hetra/spelling.hpp"
#include "jobs/regression/summarise.hpp"
#include "support/names.hpp"
#include "support/time_text.hpp"

namespace hetra::jobs {
namespace {

using diffs::Correction;
using diffs::Covariance;
using diffs::Errors;
using diffs::Family;
using diffs::Solver;
using io::Intercept;

Words<Family> family_words() {
  Words<Family> words;
  for (const diffs::FamilyTraits& traits : diffs::families()) words.emplace(traits.name, traits.family);
  return words;
}

Words<std::optional<diffs::Link>> link_words() {
  Words<std::optional<diffs::Link>> words;
  for (const std::string_view name : diffs::link_names())
    words.emplace(name, static_cast<diffs::Link>(words.size()));
  return words;
}

/// 0 for auto.
Index nodes_of(const MethodSettings& settings) {
  if (folded(settings.quadrature) == "auto") return 0;
  const double nodes = number_in(settings.quadrature);
  if (nodes != std::floor(nodes) || nodes < 1 || nodes > 1e9)
    throw InvalidArgument(fmt::format("{} is auto or a number of nodes, not '{:.60}'", spelt("quadrature"),
                                      settings.quadrature));
  return static_cast<Index>(nodes);
}

constexpr std::string_view kFewerTerms = "use fewer terms or levels, or spread the domains over ranks";

[[noreturn]] void refuse_together(std::string_view one, std::string_view other) {
  throw InvalidArgument(fmt::format("{} cannot be combined with {}", one, other));
}

/// The terms that a sparse category explains, or that explain its levels, are reported like other aliased
/// ones.
void list_global_terms(Fitted& fitted) {
  const diffs::Fit& fit = fitted.fit;
  const auto& dense = fitted.summaries->terms().global;
  const bool drops_held = !std::ranges::all_of(fit.factors, &diffs::LevelEffects::is_random);
  const auto add = [&](const std::string& name, const diffs::Coefficient& coefficient) {
    if (drops_held && std::isnan(coefficient.std_error)) return fitted.aliased.push_back(name);
    fitted.global.push_back({name, coefficient});
  };
  for (Index k = 0; k <= std::ssize(dense); ++k) {
    for (const diffs::LevelEffects& sparse : fit.factors) {
      for (Index level = 0; sparse.place == k && level < std::ssize(sparse.coefficients); ++level)
        add(sparse.levels[level], sparse.coefficients[level]);
    }
    if (k < std::ssize(dense)) add(dense[k], fit.global[k]);
  }
}

void fit_into(Fitted& fitted, const Context& context, const std::vector<std::string>& subgroups,
              const MethodSettings& settings) {
  const diffs::Summaries& summaries = *fitted.summaries;
  if (summaries.structure().covariance == Covariance::Diagonal &&
      settings.mixture.covariance == Covariance::Unstructured)
    refuse_together("a formula of uncorrelated effects", spelt("covariance", "unstructured"));
  const bool is_given = context.ranks().total(std::ssize(subgroups)) > 0;
  fitted.method = is_given ? "given" : settings.is_pairwise ? "pairwise" : "mixture";
  fitted.keeps_rows = settings.keeps_rows;
  fitted.fit = naming_shortage(
      fmt::format("the fit of {} domains with {} terms", summaries.domains(), summaries.terms().size()),
      kFewerTerms, [&] {
        return io::fit_summaries(context, summaries, subgroups,
                                 settings.mixture_options(std::ssize(summaries.terms().varying)),
                                 settings.is_pairwise ? std::optional(settings.pairwise) : std::nullopt);
      });
  list_global_terms(fitted);
  const io::Design design = fitted.stored_design();
  fitted.test_type = settings.tests;
  fitted.tests = io::term_tests(design, fitted.fit, settings.tests);
  fitted.plain_tests = io::term_tests(design, fitted.fit, settings.tests, true);
}

void add_bootstrap(Fitted& fitted, const Context& context, diffs::ModelFrame frame,
                   const FitSettings& settings) {
  const diffs::Summaries& summaries = *fitted.summaries;
  const diffs::Model model =
      diffs::gather(context, summaries, fitted.model().model, diffs::GatherTo::AllRanks);
  diffs::Bootstrap& found = fitted.bootstrap.emplace(
      diffs::bootstrap(context, diffs::gather(context, std::move(frame)), fitted.fit, model,
                       settings.method.mixture_options(std::ssize(summaries.terms().varying)),
                       {settings.bootstrap, settings.method.mixture.seed}));
  for (auto& [name, estimate, lower, upper] : found.intervals) {
    if (name != "correlation_time" || !fitted.design.has_months) continue;
    for (double* days : {&estimate, &lower, &upper}) *days /= kDaysInMonth;
  }
}

}  // namespace

std::vector<std::string> terms_of(const Coefficients& coefficients) {
  std::vector<std::string> terms(coefficients.size());
  std::ranges::transform(coefficients, terms.begin(), &NamedCoefficient::term);
  return terms;
}

diffs::MixtureOptions MethodSettings::mixture_options(Index varying_terms) const {
  diffs::MixtureOptions options = mixture;
  options.subgroup_count = subgroup_count.value_or(0);
  options.quadrature = nodes_of(*this);
  if (!noise_variance && !effect_variance) return options;
  if (!noise_variance || !effect_variance)
    throw InvalidArgument(
        fmt::format("give both {} and {}, or neither", spelt("noise-variance"), spelt("effect-variance")));
  if (options.covariance != Covariance::Auto && options.covariance != Covariance::Isotropic)
    throw InvalidArgument(
        fmt::format("given variances are isotropic, so {} cannot ask for another form", spelt("covariance")));
  options.variances = diffs::Variances::isotropic(*noise_variance, *effect_variance, varying_terms);
  return options;
}

void MethodSettings::declare_likelihood(Options& options) {
  options.add("likelihood", mixture.is_restricted, {{"reml", true}, {"ml", false}},
              "The likelihood of a Gaussian fit; ml lets fits with different terms be compared");
  options.add("covariance", mixture.covariance,
              {{"auto", Covariance::Auto},
               {"isotropic", Covariance::Isotropic},
               {"diagonal", Covariance::Diagonal},
               {"unstructured", Covariance::Unstructured}},
              "The form of the random effects' covariance; auto follows a formula, or else BIC");
  options.add("errors", mixture.errors,
              {{"auto", Errors::Auto},
               {"independent", Errors::Independent},
               {"ar1", Errors::Ar1},
               {"unstructured", Errors::Unstructured}},
              "The noise over time; auto takes AR(1) if there are times and BIC prefers it. ARMA and spatial "
              "correlation are not fitted");
  options
      .add("quadrature", quadrature,
           "The nodes for each random effect; 1 is the Laplace approximation, and auto takes more where they "
           "move an estimate")
      .form = "auto|N";
  options.add("solver", mixture.solver,
              {{"auto", Solver::Auto}, {"cholesky", Solver::Cholesky}, {"krylov", Solver::Krylov}},
              "For crossed factors: cholesky is exact, krylov takes any number of levels, and auto takes "
              "cholesky wherever that is quick");
}

void MethodSettings::declare(Options& options) {
  declare_likelihood(options);
  options.add("tests", tests, {{"iii", io::TestType::Three}, {"ii", io::TestType::Two}},
              "The type of the terms' tests; ii leaves out the interactions that contain a term");
  options.add("method", is_pairwise, {{"mixture", false}, {"pairwise", true}},
              "How to search for subgroups; pairwise is the paper's Algorithm 2");
  options.add("max-subgroups", mixture.max_subgroups,
              "The most subgroups that the mixture search tries; 1 fits a plain mixed model");
  options.add("subgroup-count", subgroup_count, "Find exactly so many subgroups, whatever BIC says");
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
  mixture_options(1).validate();
  pairwise.validate();
  if (subgroup_count.value_or(1) < 1) throw InvalidArgument(spelt("subgroup-count") + " must be at least 1");
  if (is_pairwise && subgroup_count)
    throw InvalidArgument(fmt::format("{} needs {}", spelt("subgroup-count"), spelt("method", "mixture")));
  if (!is_pairwise && (pairwise.significance || pairwise.correction != Correction::None)) {
    throw InvalidArgument(fmt::format("{} and {} need {}", spelt("significance"), spelt("correction"),
                                      spelt("method", "pairwise")));
  }
}

void ModelSettings::declare(Options& options) {
  options.add(
      "formula", columns.formula,
      "As lme4 writes it, such as 'y ~ x + (1 + t | domain)'; in place of the next four and the intercept");
  options.add(
      "domain", columns.domain,
      "The column that names each row's domain; beside a formula without a bar, whose noise is correlated");
  options.add("response", columns.response, "The column to explain");
  options.add_columns("global", columns.global, "Columns with one coefficient for all domains");
  options.add_columns("varying", columns.varying, "Columns whose coefficients differ between subgroups");
  options.add("intercept", columns.intercept,
              {{"varying", Intercept::Varying}, {"global", Intercept::Global}, {"none", Intercept::None}},
              "Whether the intercept differs between domains, is one for all, or is absent");
  options.add("subgroups", columns.subgroup,
              "Take each domain's subgroup from this column, and do not search");
  declare_beside_formula(options);
}

void ModelSettings::declare_beside_formula(Options& options) {
  declare_categorical(options, columns.categorical);
  options.add_lists("levels", "COL=A,B,...", columns.levels,
                    "The order of a category's levels, of which the first is the reference");
  options.add("family", columns.family, family_words(), "The response's distribution");
  options.add("link", columns.link, link_words(),
              "By default identity for gaussian, logit for binomial and ordinal, and otherwise log");
  options.add("zero", columns.zero, "The terms of the log odds of an extra zero, such as '~ 1' or '~ x'");
  options.add("hurdle", columns.has_hurdle,
              "Those are the log odds of any zero, and the family gives the other values");
  options.add(
      "dispersion", columns.dispersion,
      "The terms of the logarithm of the noise variance, or of the family's dispersion, such as '~ sex'");
  options.add("weights", columns.weights,
              "A column of prior weights, as in lme4; for a binomial share, its trials");
  options.add("time", columns.time,
              "The column of numbers or dates that orders a domain's rows, or that names their visits; it "
              "may also be a term");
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
    const bool has_effects =
        io::formula_columns(columns.formula, columns.dispersion, columns.zero).has_effects;
    for (const auto& [name, is_given] :
         {std::pair("domain", has_effects && !columns.domain.empty()),
          std::pair("response", !columns.response.empty()), std::pair("global", !columns.global.empty()),
          std::pair("varying", !columns.varying.empty()),
          std::pair("intercept", columns.intercept != Intercept::Varying)}) {
      if (is_given) refuse_together(spelt("formula"), spelt(name));
    }
  }
}

diffs::Plan ModelSettings::plan() const {
  return {.family = columns.distribution(),
          .has_times = !columns.time.empty(),
          .has_effects = columns.formula.empty() || io::formula_columns(columns.formula).has_effects,
          .has_dispersion_terms = !columns.dispersion.empty()};
}

void FitSettings::declare(Options& options) {
  model.declare(options);
  method.declare(options);
  options.add("bootstrap", bootstrap,
              "Replicates of a parametric bootstrap, for an interval of each estimate; 1000 is usual");
}

void FitSettings::validate() const {
  const io::RegressionColumns& columns = model.columns;
  method.validate();
  model.validate();
  plan().validate();
  if (bootstrap != 0) diffs::BootstrapOptions{bootstrap}.validate();
  if (method.subgroup_count && !columns.subgroup.empty())
    throw InvalidArgument(fmt::format("{} gives the subgroups, so {} cannot ask for a number",
                                      spelt("subgroups"), spelt("subgroup-count")));
}

diffs::Plan FitSettings::plan() const {
  diffs::Plan found = model.plan();
  found.errors = method.mixture.errors;
  found.noise_variance = method.noise_variance;
  found.is_pairwise = method.is_pairwise;
  found.nodes = nodes_of(method);
  return found;
}

Fitted fit_table(const Context& context, const Input& table, const FitSettings& settings) {
  ModelSettings model = settings.model;
  // The pairwise search gives each domain global coefficients of its own.
  model.columns.stores_sparsely = !settings.method.is_pairwise;
  model.columns.has_visits = settings.method.mixture.errors == Errors::Unstructured;
  if (settings.bootstrap > 0) model.columns.keeps = io::Keeps::Both;
  if (settings.bootstrap > 0 && has_parts(table))
    throw InvalidArgument(spelt("bootstrap") + " draws a response for each row, and summaries have no rows");
  io::RegressionData data =
      has_parts(table) ? parts_to_fit(context, table, settings) : model.read(context, table);
  auto aliased = io::drop_aliased(context, data);
  Fitted fitted{std::make_shared<diffs::Summaries>(std::move(data.summaries)),
                data.design,
                std::move(aliased),
                data.dropped_rows,
                data.incomplete_columns,
                data.whole_response,
                data.notes};
  fit_into(fitted, context, data.subgroups, settings.method);
  if (settings.bootstrap > 0) add_bootstrap(fitted, context, std::move(data.frame), settings);
  return fitted;
}

Fitted fit_summaries(const Context& context, std::shared_ptr<const diffs::Summaries> summaries,
                     const std::vector<std::string>& subgroups, const MethodSettings& settings) {
  Fitted fitted{std::move(summaries), {"domain", "response", Intercept::None, {}}};
  const diffs::Terms terms = fitted.summaries->terms();
  for (const std::string& term : terms.global) fitted.design.variables.push_back({term, false, {}});
  for (const std::string& term : terms.varying) fitted.design.variables.push_back({term, true, {}});
  fitted.design.aliases = fitted.summaries->aliases(context);
  for (const diffs::Alias& alias : fitted.design.aliases) fitted.aliased.push_back(alias.term);
  if (!fitted.aliased.empty()) {
    auto fewer = std::make_shared<diffs::Summaries>(fitted.summaries->copy());
    fewer->drop(fitted.design.aliases);
    fitted.summaries = std::move(fewer);
  }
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
