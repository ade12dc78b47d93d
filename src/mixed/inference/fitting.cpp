#include "mixed/inference/fitting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "hetra/spelling.hpp"
#include "mixed/crossproducts/aliasing.hpp"
#include "mixed/inference/diagnostics.hpp"
#include "mixed/inference/factor_effects.hpp"
#include "mixed/inference/family_checks.hpp"
#include "mixed/inference/nuisance_estimates.hpp"
#include "mixed/inference/overdispersion.hpp"
#include "mixed/inference/uncertainty.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/prediction/forecast_test.hpp"
#include "mixed/solver/probe_count.hpp"
#include "mixed/solver/serial_correlation.hpp"

namespace hetra::diffs {
namespace {

void require_variation(Communicator& ranks, const Sums& sums) {
  for (const Factor& factor : sums.kept.factors) {
    if (factor.is_random() && factor.levels.names.size() < 2)
      throw DataError(fmt::format("the grouping factor '{}' has one level, and a variance needs two",
                                  factor.levels.name));
  }
  require_interior(ranks, last_column(sums.kept.rows), sums.structure);
  require(!sums.family().is_ordinal ||
              (sums.intercept >= 0 && !sums.structure.zero_mean.contains(kInterceptName)),
          "an ordinal model needs an intercept, for which its thresholds stand");
}

void require_pairs_of_visits(Communicator& ranks, const Sums& sums) {
  const auto& visits = sums.structure.visits;
  const Index count = std::ssize(visits);
  if (count == 0) return;
  Dense has = Dense::Zero(sums.size(), count);
  for (Index i = 0; i < sums.kept.rows.rows(); ++i) {
    const auto visit = static_cast<Index>(sums.kept.times[i]);
    if (++has(sums.kept.domains.of_row[i], visit) > 1)
      throw DataError(fmt::format(
          "domain '{}' has two rows at the visit '{:.60}'; average such rows, or give a finer time",
          sums.names[sums.kept.domains.of_row[i]], visits[visit]));
  }
  Dense pairs = product(has.transpose(), has);
  ranks.sum(std::span(pairs.data(), pairs.size()));
  Index one = 0;
  Index other = 0;
  // A line fits any two points, and the likelihood then has no bound.
  if (pairs.minCoeff(&one, &other) < 3)
    throw DataError(
        fmt::format("{} domains have both the visits '{:.60}' and '{:.60}', and their covariance needs at "
                    "least 3; leave out a rare visit, or use {}",
                    pairs(one, other), visits[one], visits[other], spelt("errors", "ar1")));
}

}  // namespace

Regression regression_of(const MixedDesign& design, const Estimate& estimate) {
  Regression regression{
      variances_of(estimate.components), Matrix(design.subgroups, design.sums->terms.size()), {}};
  for (Index s = 0; s < design.subgroups; ++s) {
    const auto places = design.places_of(s);
    as_dense(regression.coefficients).row(s) = estimate.coefficients(places);
    regression.covariances.push_back(to_matrix(estimate.covariance(places, places)));
  }
  return regression;
}

// From sums, a fit makes about 200 passes over all domains, and most of those only weigh the mixture's
// components, which is a small part of a whole pass. From rows it makes about a hundred passes, and inverts
// the crossed effects' matrix about twenty times.
Work fitting_work(const Sums& sums, const Plan& plan) {
  if (plan.is_direct() && !plan.is_serial()) {
    const Index domains = sums.size() < kLeastDomainsForGpu ? 0 : sums.size();
    return {WorkKind::DomainTasks, size_product(domains, 50, pass_operations(sums.global(), sums.varying())),
            size_product(domains, sums.grams.columns(), 3 * sizeof(double)), 200};
  }
  std::vector<Index> effects{sums.size() * sums.varying(), 0};
  for (const Factor& factor : sums.kept.factors)
    effects.push_back(std::ssize(factor.levels.names) * factor.width());
  std::ranges::sort(effects, std::greater());
  // The Krylov solver's work is among the rows'.
  constexpr Index kMostInverted = 3000;
  const Index crossed = effects[1] > kMostInverted ? 0 : effects[1];
  const double on_rows = size_product(sums.kept.rows.rows(), 100, kRowOperations + sums.gram_size());
  const double on_crossed = size_product(10, crossed, crossed, crossed);
  // A matrix product is about ten times as fast for each operation.
  const bool is_crossed = on_crossed > 10 * on_rows;
  return {is_crossed ? WorkKind::Grams : WorkKind::RowTasks,
          is_crossed ? on_crossed + 10 * on_rows : on_rows + on_crossed / 10,
          size_product(sums.kept.rows.rows(), sums.width() + 4, sizeof(double)), 500};
}

void MixtureOptions::validate() const {
  require(covariance != Covariance::Given || variances, "a given covariance needs the variances");
  require(max_subgroups >= 1 && max_subgroups <= 1000, "the most subgroups must be between 1 and 1000");
  require(subgroup_count >= 0 && subgroup_count <= max_subgroups,
          fmt::format("{} must be between 1 and {}, which is {}", spelt("subgroup-count"),
                      spelt("max-subgroups"), max_subgroups));
  require(max_rounds >= 1, "EM needs at least one round");
  require(sample >= 2, "the sample needs at least 2 domains");
}

Plan plan_of(Communicator& ranks, const Summaries& summaries, const MixtureOptions& options) {
  const Sums& sums = summaries.sums();
  options.validate();
  if (options.variances) options.variances->validate(sums.varying());
  const Index domains = count_domains(ranks, summaries);
  require_agreement(ranks, "options", options.covariance, options.max_subgroups, options.max_rounds,
                    options.sample, options.seed, options.variances ? options.variances->noise : 0,
                    options.subgroup_count, options.errors, options.is_restricted, options.is_compared,
                    options.quadrature, options.solver);
  Plan plan = sums.structure.plan(ranks.total(std::ssize(sums.kept.times)) > 0, !sums.kept.factors.empty());
  require(options.errors != Errors::Unstructured || !sums.structure.visits.empty(),
          "an unstructured covariance of the noise needs the rows' visits");
  if (sums.structure.visits.empty()) plan.errors = options.errors;
  plan.nodes = options.quadrature;
  require(options.subgroup_count <= 1 || plan.has_effects, "a model without random effects has no subgroups");
  if (options.variances) plan.noise_variance = options.variances->noise;
  plan.validate();
  if (options.subgroup_count > std::max<Index>(1, domains / 2))
    throw DataError(fmt::format("{} domains are too few for {} subgroups, which need at least two each",
                                domains, options.subgroup_count));
  require_variation(ranks, sums);
  ranks.together([&] { require_pairs_of_visits(ranks, sums); });
  return plan;
}

Fitting::Fitting(const Context& context, const Summaries& summaries, const MixtureOptions& options,
                 std::span<const Index> labels, Covariance isotropic)
    : options_(options),
      plan_(plan_of(context.ranks(), summaries, options)),
      isotropic_(isotropic),
      further_form_(further_form(options.covariance)),
      job_(Job::collective(context, fitting_work(summaries.sums(), plan_))),
      given_(summaries.sums()) {
  require(std::ssize(labels) == summaries.domains(), "each domain needs one label");
  if (options_.covariance == Covariance::Auto && !options.variances)
    options_.covariance = given_.structure.covariance;
  options_.is_restricted = options.is_restricted && given_.family().has_noise;
  domains_ = std::make_unique<Sampled>(job_, DomainSet::all(given_), options_);
  if (!plan_.is_serial()) return;
  job_.stage("serial correlation");
  if (!options.variances) require_noise(domains_->all, Partition(domains_->all, labels));
  estimate_correlation(labels);
  if (!correlation_ || !is_direct()) return;
  MixedLikelihood likelihood(domains_->all, labels, likelihood_options());
  likelihood.rows().whiten(correlation_);
  whitened_ = std::make_shared<Sums>(
      working_sums(likelihood, 1, options.max_subgroups > 1 ? WorkingUse::Search : WorkingUse::Results));
  domains_ = std::make_unique<Sampled>(job_, DomainSet::all(*whitened_), options_);
}

void Fitting::estimate_correlation(std::span<const Index> labels) {
  Estimand wanted = estimand(options_.covariance);
  wanted.typical_gap = typical_gap(domains_->sample, options_.errors);
  if (wanted.typical_gap == 0) return;
  LikelihoodOptions serial = likelihood_options();
  serial.is_serial = true;
  MixedLikelihood likelihood(domains_->all, labels, serial);
  const auto estimate = [&](const Estimand& asked) {
    return estimate_components(likelihood, domains_->sample, labels, asked);
  };
  const auto found = estimate_serial(estimate, wanted, options_.errors, domains_->all).components;
  correlation_ = found.correlation;
  std::ranges::copy_if(found.notes, std::back_inserter(on_correlation_),
                       [](const Note& note) { return note.kind == NoteKind::Boundary; });
}

Estimand Fitting::estimand(Covariance form) const {
  Estimand wanted{form, isotropic_, further_form_, std::nullopt, correlation_};
  if (!options_.variances && plan_.has_effects) return wanted;
  wanted.form = Covariance::Given;
  wanted.ratio = options_.variances ? given_components(domains_->all, *options_.variances).ratio
                                    : Dense::Zero(given_.varying(), given_.varying());
  return wanted;
}

LikelihoodOptions Fitting::likelihood_options() const {
  return {.criterion = {options_.is_restricted, plan_.noise_variance},
          .is_serial = correlation_.time > 0,
          .solver = options_.solver,
          .seed = options_.seed};
}

Index Fitting::further_parameters() const {
  auto count = nuisance_parameters_ + static_cast<Index>(correlation_.time > 0);
  for (const Factor& factor : given_.kept.factors) {
    if (factor.is_random())
      count += parameter_count({.blocks = factor.blocks, .gram = Dense(factor.width(), factor.width())},
                               further_form_);
  }
  return count;
}

void Fitting::settle_boundaries(Stage& stage, const ReducedDomains& members) const {
  VarianceComponents& components = stage.estimate.components;
  const auto& terms = stage.likelihood->terms();
  for (std::size_t t = options_.variances || !plan_.has_effects ? 1 : 0; t < terms.size(); ++t) {
    Notes& notes = t > 0 ? stage.on_factors : components.notes;
    settle_boundary(terms[t], t > 0 ? further_form_ : components.form,
                    t > 0 ? components.further[t - 1] : components.ratio, notes);
    if (!given_.family().has_noise || (t > 0 ? terms[t].levels < terms[t].rows : !members.within().isZero(0)))
      continue;
    notes.add(
        NoteKind::Unidentified,
        t > 0 ? fmt::format("each level of '{}' has one row, so its effects cannot be told from the noise",
                            terms[t].factor)
              : "each domain's own varying terms fit it exactly, so the noise is hard to tell from the "
                "effects");
  }
}

Stage Fitting::estimate(const Sampled& members, std::span<const Index> labels, Covariance form,
                        double slack) {
  const ReducedDomains& all = members.all;
  Stage stage{{labels.begin(), labels.end()}};
  stage.likelihood = std::make_unique<MixedLikelihood>(all, all.set().pick(labels), likelihood_options());
  MixedLikelihood& likelihood = *stage.likelihood;
  Uncertainty uncertainty;
  if (options_.variances && is_direct()) {
    stage.estimate.components = given_components(all, *options_.variances);
  } else {
    job_.stage(options_.is_restricted ? "REML" : "likelihood");
    if (!options_.variances) require_noise(all, likelihood.partition());
    Estimand wanted = estimand(form);
    wanted.slack = slack;
    stage.estimate = estimate_components(likelihood, members.sample, labels, wanted);
    stage.estimate = integrate(likelihood, wanted, std::move(stage.estimate), options_.quadrature);
    stage.estimate = with_enough_probes(likelihood, wanted, std::move(stage.estimate));
    if (options_.is_restricted && likelihood.krylov() == nullptr)
      stage.maximum = maximum_likelihood(all, labels, stage.estimate, form);
    uncertainty = measure_uncertainty(likelihood, wanted, stage.estimate);
    likelihood.use_nodes(1);
    settle_boundaries(stage, all);
    nuisance_parameters_ = likelihood.nuisance_space().basis.cols();
  }
  job_.stage("pooling");
  if (is_direct()) {
    stage.estimates =
        pooled_estimates(all, likelihood.partition(), stage.estimate.components, options_.is_restricted);
    stage.likelihood.reset();
    for (std::size_t s = uncertainty.covariances.size(); s < stage.estimates.regression.covariances.size();
         ++s) {
      uncertainty.covariances.emplace_back(as_dense(stage.estimates.regression.covariances[s]));
      uncertainty.slopes.emplace_back();
    }
  } else {
    Nuisance nuisance = nuisance_of(likelihood, stage.estimate.components, uncertainty.nuisance_errors);
    stage.estimates = {regression_of(likelihood.rows().design(), stage.estimate), stage.estimate.components,
                       -stage.estimate.deviance / 2, likelihood.pooled().coefficients};
    stage.estimates.nuisance = std::move(nuisance);
    stage.infinite = likelihood.infinite();
  }
  stage.estimates.uncertainty = std::move(uncertainty);
  return stage;
}

double Fitting::maximum_likelihood(const ReducedDomains& domains, std::span<const Index> labels,
                                   const Estimate& restricted, Covariance form) const {
  // It adds about a fifth to the time.
  const double most_operations = options_.is_compared ? 3e9 : 3e7;
  if (correlation_ || fitting_work(given_, plan_).operations > most_operations ||
      domains.size() > options_.sample)
    return NAN;
  MixedLikelihood likelihood(domains, domains.set().pick(labels),
                             {.criterion = {false, plan_.noise_variance}, .solver = options_.solver});
  Estimand wanted = estimand(form);
  wanted.form = restricted.components.form;
  if (domains.size() == likelihood.partition().size()) wanted.ratio = restricted.components.ratio;
  Optimiser optimiser(likelihood, wanted);
  return -optimiser.solve(optimiser.standardised(restricted.components), 0).deviance / 2;
}

const Dense& Fitting::design() {
  if (design_.size() > 0) return design_;
  Dense total = domains_->all.total();
  if (whitened_) {
    total = DomainSet::all(given_).own_total();
    job_.ranks().sum(std::span(total.data(), total.size()));
  }
  return design_ = design_gram(job_.ranks(), given_, total);
}

FixedEffects Fitting::effects_of(const Stage& stage, Index subgroup) {
  return fixed_effects(given_, stage.estimates, subgroup, design());
}

void Fitting::describe_design(Fit& fit) {
  const Dense& gram = design();
  const Index joint = std::ssize(fit.subgroups[0].effects.terms);
  fit.design_gram = to_matrix(gram.topLeftCorner(joint, joint));
  const Index y = gram.rows() - 1;
  fit.likelihoods.rows = domains_->all.rows();
  fit.likelihoods.response_squares = gram(y, y);
  if (const auto& [ones, origin] = given_.centring; !origin.empty())
    fit.likelihoods.response_squares +=
        origin.back() * (2 * gram(ones, y) + origin.back() * gram(ones, ones));
  if (y == given_.terms.size()) return;

  std::vector<std::string> names;
  std::vector<Index> free;
  std::vector<Index> held;
  const auto add = [&](const std::string& name, const Coefficient& coefficient) {
    if (!given_.structure.zero_mean.contains(name))
      (std::isnan(coefficient.std_error) && std::ssize(names) != given_.intercept ? held : free)
          .push_back(std::ssize(names));
    names.push_back(name);
  };
  for (Index k = 0; k < given_.terms.size(); ++k)
    add(given_.terms.name(k), k < given_.global() ? fit.global[k] : Coefficient());
  for (const LevelEffects& factor : fit.factors) {
    for (std::size_t k = 0; k < factor.coefficients.size(); ++k)
      add(factor.levels[k], factor.coefficients[k]);
  }
  fit.aliases = aliases_in(gram, domains_->all.rows(), names, given_.centring, free, held);
}

void Fitting::find_modes(Stage& stage) {
  if (is_direct()) return;
  if (!stage.likelihood || stage.likelihood->terms()[0].levels < domains_->all.size()) {
    stage.likelihood.reset();
    stage.likelihood = std::make_unique<MixedLikelihood>(domains_->all, stage.labels, likelihood_options());
  }
  MixedLikelihood& likelihood = *stage.likelihood;
  if (Krylov* krylov = likelihood.krylov()) krylov->use(stage.estimate.probes);
  Parameters at = parameters_of(likelihood, stage.estimates.regression, stage.estimate.coefficients);
  at.correlation = correlation_;
  at.nuisance = stage.estimate.components.nuisance;
  for (const Dense& ratio : stage.estimates.components.further)
    at.factors.push_back(factor_of(likelihood.terms()[at.factors.size()], ratio));
  if (!std::isfinite(likelihood.deviance(at)))
    throw DataError("the effects have no mode at the estimates: a term or an offset is too large");
  measure_overdispersion(likelihood, stage.estimate, stage.estimates);
  add_excesses(likelihood, stage.estimate, stage.estimates.uncertainty);
  if (plan_.has_factors) add_factor_effects(likelihood, stage.estimate, stage.estimates);
}

WorkingModel Fitting::working_model(Stage& stage, WorkingUse use) {
  const Regression& regression = stage.estimates.regression;
  const bool has_noise = given_.family().has_noise;
  const double deviance = stage.likelihood->unrestricted_deviance(regression.variances.noise);
  WorkingModel working{{}, {.sums = &given_, .nuisance = stage.estimate.components.nuisance}};
  Index hidden = further_parameters();
  std::optional<MixedLikelihood> alone;
  if (plan_.has_factors) {
    for (const LevelEffects& factor : stage.estimates.factors)
      hidden += factor.is_random() ? 0 : std::ssize(factor.levels);
    working.basis.known = known_parts(stage.estimates.factors, given_.kept);
    LikelihoodOptions options = likelihood_options();
    options.known = &working.basis.known;
    options.nuisance = working.basis.nuisance;
    alone.emplace(job_, domains_->all.set(), stage.labels, options);
    if (has_noise) alone->rows().whiten(correlation_);
    if (!has_noise) working.basis.deviance = deviance - alone->deviance(parameters_of(*alone, regression));
  }
  working.sums = working_sums(alone ? *alone : *stage.likelihood, hidden, use);
  if (use == WorkingUse::Search) set_deviance(job_, working.sums, stage.labels, regression, deviance);
  return working;
}

Fit Fitting::finish(Stage& stage, const std::function<void(Fit&)>& amend) {
  Estimates& estimates = stage.estimates;
  job_.stopped(estimates.components.convergence);
  if (!stage.infinite.empty()) job_.stopped({false, "some estimates are infinite"});
  const auto working =
      is_direct() ? whitened_ : std::make_shared<Sums>(working_model(stage, WorkingUse::Results).sums);
  std::optional<ReducedDomains> of_working;
  const ReducedDomains& domains = is_direct() ? domains_->all : of_working.emplace(job_, *working);
  // The plain model must go with the last effects of the other factors.
  if (estimates.plain && !is_direct())
    estimates.plain =
        pooled_estimates(domains, Partition(domains), components_of(estimates.plain->variances)).regression;

  std::vector<FixedEffects> effects(estimates.regression.covariances.size());
  for (Index s = 0; s < std::ssize(effects); ++s) effects[s] = effects_of(stage, s);
  Fit fit = make_fit(domains, Partition(domains, stage.labels), estimates, std::move(effects));
  fit.working = working;
  fit.notes.add(stage.on_factors);
  fit.is_restricted = options_.is_restricted;
  fit.log_likelihood = estimates.log_likelihood;
  fit.solver = stage.estimate.probes.blocks.empty() ? Solver::Cholesky : Solver::Krylov;
  fit.log_likelihood_error = stage.estimate.deviance_error / 2;
  fit.reml_log_likelihood = fit.is_restricted ? fit.log_likelihood : NAN;
  fit.parameters = estimates.coefficients + further_parameters();
  if (!options_.variances)
    fit.parameters +=
        parameter_count(domain_term(domains), fit.covariance) + static_cast<Index>(given_.family().has_noise);
  fit.bic = static_cast<double>(fit.parameters) * std::log(domains.rows()) - 2 * fit.log_likelihood;
  if (options_.variances) fit.variances = *options_.variances;
  fit.likelihoods = {fit.is_restricted ? stage.maximum : fit.log_likelihood, fit.parameters};
  fit.likelihoods.error = fit.log_likelihood_error;
  fit.likelihoods.nodes = stage.estimate.nodes;
  fit.likelihoods.finer = -stage.estimate.finer_deviance / 2;
  describe_design(fit);
  if (!options_.variances && std::ssize(fit.subgroups) == domains.size() &&
      estimates.uncertainty.variance_errors.size() > 1)
    estimates.uncertainty.variance_errors[1].setConstant(HUGE_VAL);
  list_variances(given_, estimates.uncertainty, fit);
  // They would take the correlation as known, on which the variances depend strongly.
  for (VarianceParameter& each : fit.variance_parameters) {
    if (correlation_) each.lower = each.upper = NAN;
  }
  if (!given_.family().has_noise)
    check_family(*stage.likelihood, domains_->all, options_.quadrature, stage.infinite, fit);
  if (amend) amend(fit);
  move_intercept_to_thresholds(given_, fit);

  fit.correlation = correlation_;
  if (given_.family().has_noise && (plan_.has_effects || correlation_))
    fit.forecasts = test_forecasts(job_.ranks(), {&given_, domains_->sample.set().chosen, {}}, fit);
  fit.notes.add(on_correlation_);
  // Its test rests on normal noise, and for counts only explains what a search finds.
  if (plan_.has_effects && (given_.family().has_noise || !fit.search.empty())) {
    note_varying_globals(ReducedDomains(job_, DomainSet{&domains.sums(), domains_->sample.set().chosen, {}}),
                         global_coefficients(estimates.regression, given_.global()), fit.notes);
  }
  fit.report = job_.finish();
  if (const auto note = note_on(fit.report.convergence)) fit.notes.push_back(*note);
  return fit;
}

}  // namespace hetra::diffs
