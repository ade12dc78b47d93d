// A fit of rows from start to end. To find subgroups, the search runs on the working model, the whole model
// is fitted to the partition that it finds, and the two alternate.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/working_model.hpp"
#include "mixed/inference/findings.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "mixed/solver/dense_blocks.hpp"
#include "mixed/solver/reml.hpp"
#include "subgroups/fit.hpp"
#include "subgroups/mixture/laplace_mixture.hpp"
#include "subgroups/mixture/stability.hpp"

namespace hetra::diffs {
namespace {

constexpr int kMostSearches = 3;
constexpr double kSamePartition = 0.98;  // by the adjusted Rand index

/// A fit makes about a hundred reweightings, and each brings four numbers for a row back from a GPU.
Work reweighting_work(const Observations& observations) {
  const double rows = size_product(observations.rows.rows(), 100);
  return {WorkKind::Grams, rows * size_product(observations.rows.columns(), observations.rows.columns()),
          rows * 4 * sizeof(double), 500};
}

/// The model of one partition.
struct Problem {
  MixedDesign design;
  MixedLikelihood likelihood;

  Problem(const Job& job, MixedDesign own, const std::vector<bool>& zero_mean, bool is_restricted)
      : design(std::move(own)),
        likelihood(job, design, design.subgroups == 1 ? zero_mean : std::vector<bool>(), is_restricted) {}
};

/// A partition with its estimates.
struct Stage {
  std::vector<Index> labels;
  std::unique_ptr<Problem> problem;  ///< of all domains, at the estimate's modes
  MixedEstimate estimate;
  Estimates estimates;
  Index parameters = 0;
};

std::vector<Index> from_zero(std::span<const Index> labels) {
  std::vector<Index> distinct(labels.begin(), labels.end());
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  std::vector<Index> places;
  for (const Index label : labels)
    places.push_back(std::ranges::lower_bound(distinct, label) - distinct.begin());
  return places;
}

double agreement(std::span<const Index> one, std::span<const Index> other) {
  Dense counts = Dense::Zero(std::ranges::max(one) + 1, std::ranges::max(other) + 1);
  for (std::size_t i = 0; i < one.size(); ++i) ++counts(one[i], other[i]);
  return adjusted_rand_index(counts);
}

Regression regression_of(const MixedDesign& design, const MixedEstimate& estimate,
                         const VarianceComponents& components) {
  Regression regression{variances_of(components), Matrix(design.subgroups, design.p + design.q), {}};
  for (Index s = 0; s < design.subgroups; ++s) {
    const auto places = design.places_of(s);
    as_dense(regression.coefficients).row(s) = estimate.point.effects.fixed(places);
    regression.covariances.push_back(to_matrix(estimate.covariance(places, places)));
  }
  return regression;
}

/// The search allowed for doubt about the subgroups, but took all other effects as known. The fit of its
/// partition did the reverse. So the fit gains what that allowance changed.
void allow_for_doubt(const Search& search, const MixedDesign& design, Stage& stage) {
  const Regression& soft = search.estimates.regression;
  Regression& own = stage.estimates.regression;
  const bool has_doubt = soft.coefficients != search.of_partition.coefficients;
  // Without other effects there is nothing to add to the search's estimates.
  const Regression hard =
      has_doubt && design.random.size() == 1 && design.sparse_at.empty() ? own : search.of_partition;
  for (Index s = 0; s < design.subgroups; ++s) {
    const Eigen::VectorXd is_free = (as_dense(own.covariances[s]).diagonal().array() > 0).cast<double>();
    as_dense(own.coefficients).row(s) +=
        (as_vector(soft.coefficients.row(s)) - as_vector(hard.coefficients.row(s))).cwiseProduct(is_free);
    as_dense(own.covariances[s]) +=
        sandwich(is_free.asDiagonal(), as_dense(soft.covariances[s]) - as_dense(hard.covariances[s]));
    stage.estimate.point.effects.fixed(design.places_of(s)) = as_vector(own.coefficients.row(s));
  }
  stage.estimates.shares = search.estimates.shares;
  stage.estimates.probabilities = search.estimates.probabilities;
  if (!has_doubt) return;
  stage.estimates.components.ratio = as_dense(soft.variances.effect_covariance) / stage.estimate.noise;
}

void take_search(const Search& search, double constant, Index other_parameters, Fit& fit) {
  const Fit& found = search.fit;
  const double shift = static_cast<double>(other_parameters) * std::log(search.labels.size()) - 2 * constant;
  fit.log_likelihood = found.log_likelihood + constant;
  fit.parameters = found.parameters + other_parameters;
  fit.bic = found.bic + shift;
  fit.search = found.search;
  for (TriedCount& tried : fit.search) tried.bic += shift;
  fit.outliers = found.outliers;
  fit.stability = found.stability;
  fit.tail_freedom = found.tail_freedom;
  fit.noise_freedom = found.noise_freedom;
  fit.held_out = found.held_out;
  fit.held_out_new = found.held_out_new;
  using enum NoteKind;
  for (const auto& [kind, text] : found.notes) {
    if (kind == SubgroupLimit || kind == FewerSubgroups || kind == Outliers || kind == Unstable ||
        kind == VaryingGlobal)
      fit.notes.add(kind, text);
  }
}

class RowFitting {
 public:
  RowFitting(const Context& context, const Observations& observations, const RowOptions& options)
      : context_(context),
        observations_(observations),
        options_(options),
        job_(context, reweighting_work(observations)),
        together_(observations.domains.names.size()),
        blocks_(options.blocks),
        frame_{.terms = observations.terms, .names = observations.domains.names} {
    blocks_.resize(observations.terms.varying.size());
    for (const std::string& term : observations.terms.varying)
      zero_mean_.push_back(std::ranges::count(options.zero_mean, term) > 0);
    choose_centring();
  }

  RowFit with_labels(std::span<const Index> labels) {
    Stage stage = fitted(from_zero(labels), options_.mixture.covariance, Covariance::Isotropic);
    return finish(stage, [](Fit& /*fit*/) {});
  }

  RowFit without_search() {
    Stage stage = fitted(together_, options_.mixture.covariance, Covariance::ScaledIsotropic);
    return finish(stage, [&](Fit& fit) {
      fit.probability.assign(together_.size(), 1);
      fit.stability = 1;
    });
  }

  RowFit with_search() {
    Stage stage =
        fitted(together_, widest_form(options_.mixture.covariance, frame_.size(), frame_.varying()));
    // A Gaussian model of the domains alone is its own working model.
    const bool is_linear =
        options_.family == Family::Gaussian && observations_.factors.empty() && observations_.sparse.empty();
    for (int round = 1;; ++round) {
      const auto [search, constant] = searched(stage);
      const bool is_plain = search.fit.subgroups.size() == 1;
      const bool is_last = is_plain || is_linear || round == kMostSearches ||
                           agreement(stage.labels, search.labels) > kSamePartition;
      const Covariance form = has_blocks() ? options_.mixture.covariance : search.fit.covariance;
      if (!is_plain || round > 1 || form != stage.estimates.components.form) {
        stage.problem.reset();
        stage = fitted(search.labels, form, form, is_plain ? nullptr : &search);
      }
      if (!is_last) continue;
      job_.stopped(search.fit.report.convergence);
      stage.estimates.probabilities = search.estimates.probabilities;
      stage.estimates.plain = search.estimates.plain;
      // One normal component is the model that has just been fitted.
      const bool is_exact =
          options_.family != Family::Gaussian && search.components == 1 && search.fit.tail_freedom == 0;
      const double shift = is_exact ? -stage.estimate.deviance / 2 - search.fit.log_likelihood : constant;
      return finish(stage,
                    [&, &search = search](Fit& fit) { take_search(search, shift, other_parameters(), fit); });
    }
  }

 private:
  /// A varying intercept whose mean is zero could not take in the shift.
  void choose_centring() {
    Origins origins;
    origins.observe(job_.host(), MatrixView(observations_.rows));
    Centring& centring = frame_.centring = origins.centring(frame_.global());
    if (centring.intercept >= frame_.global() && zero_mean_[centring.intercept - frame_.global()])
      centring = {};
    if (!centring.origin.empty() && options_.family != Family::Gaussian) centring.origin.back() = 0;
  }

  [[nodiscard]] bool has_blocks() const {
    return std::ranges::count(blocks_, blocks_[0]) < std::ssize(blocks_);
  }

  /// Those that the working model lacks.
  [[nodiscard]] Index other_parameters() const {
    Index count = std::ssize(observations_.factors);
    for (const SparseTerms& sparse : observations_.sparse) count += std::ssize(sparse.terms.names);
    return count;
  }

  [[nodiscard]] std::unique_ptr<Problem> problem_of(std::span<const Index> labels) const {
    return std::make_unique<Problem>(job_,
                                     MixedDesign(observations_, options_.family, frame_.centring, labels),
                                     zero_mean_, options_.is_restricted);
  }

  /// The working model before any estimate, which gives the columns' scales.
  const ReducedDomains& first_domains(const Problem& problem, std::span<const Index> labels) {
    if (first_domains_) return *first_domains_;
    const Point zero{{Dense::Zero(frame_.varying(), frame_.varying())}, Effects::zero(problem.design)};
    first_sums_ =
        working_sums(job_, frame_, problem.likelihood, rows_by_domain(problem.likelihood, zero, labels));
    first_domains_ = std::make_unique<ReducedDomains>(job_, first_sums_);
    require_noise(*first_domains_);
    if (problem.likelihood.is_gaussian() && problem.design.size() <= problem.likelihood.coefficients())
      throw DataError("there are no more rows than coefficients, so the variances cannot be estimated");
    return *first_domains_;
  }

  /// Auto compares `isotropic`, Diagonal and Unstructured by BIC, as `estimate_components` does.
  void estimate(Problem& problem, Covariance form, Covariance isotropic, Stage& stage) {
    const ReducedDomains& domains = first_domains(problem, stage.labels);
    const Index spare = frame_.size() - problem.design.subgroups;
    std::vector<Covariance> forms{form == Covariance::Auto ? isotropic : form};
    if (form == Covariance::Auto && frame_.varying() > 1) forms.push_back(Covariance::Diagonal);
    if (form == Covariance::Auto && frame_.varying() > 1 && spare > frame_.varying())
      forms.push_back(Covariance::Unstructured);
    VarianceComponents& components = stage.estimates.components;
    double least = HUGE_VAL;
    for (const Covariance candidate : forms) {
      CovarianceShape shape{candidate, blocks_,
                            standard_basis(domains, has_blocks() ? Covariance::Diagonal : candidate)};
      if (spare == 0) shape.basis.setZero();
      MixedEstimate found = estimate_mixed(job_, problem.likelihood, shape);
      const double bic = found.deviance + static_cast<double>(shape.parameters()) * std::log(frame_.size());
      if (bic >= least) continue;
      least = bic;
      components = {sandwich(found.point.factors[0], Dense::Identity(frame_.varying(), frame_.varying())),
                    found.noise, candidate};
      stage.estimate = std::move(found);
      stage.parameters = shape.parameters();
    }
    if (spare == 0) {
      components.notes.add(NoteKind::Unidentified,
                           "no subgroup has two domains, so the effects' variance cannot be estimated");
    }
    stage.estimates.coefficients = problem.likelihood.coefficients();
    stage.parameters += stage.estimates.coefficients + std::ssize(observations_.factors) +
                        static_cast<Index>(problem.likelihood.is_gaussian());
  }

  /// A search's outliers take no part in the estimates.
  Stage fitted(std::vector<Index> labels, Covariance form, Covariance isotropic = Covariance::ScaledIsotropic,
               const Search* search = nullptr) {
    job_.stage("likelihood");
    Stage stage{std::move(labels)};
    auto members = stage.labels;
    for (std::size_t i = 0; search != nullptr && i < members.size(); ++i) {
      if (search->is_outlier[i]) members[i] = -1;
    }
    stage.problem = problem_of(members);
    estimate(*stage.problem, form, isotropic, stage);
    VarianceComponents& components = stage.estimates.components;
    stage.estimates.regression = regression_of(stage.problem->design, stage.estimate, components);
    if (search != nullptr) allow_for_doubt(*search, stage.problem->design, stage);
    Point& point = stage.estimate.point;
    settle_boundary(*first_domains_, components);
    settle_factors(observations_, stage.problem->likelihood, point.factors, components.notes);
    stage.estimates.regression.variances = variances_of(components);

    if (members != stage.labels) {
      stage.problem.reset();
      stage.problem = problem_of(stage.labels);
    }
    // The root is taken in the standard basis, where no column's units can hide a variance.
    const Dense basis = standard_basis(*first_domains_, Covariance::Unstructured);
    point.factors[0] = product(basis, matrix_power(in_basis(basis, components.ratio), 0.5));
    for (Dense& spherical : point.effects.spherical) spherical.setZero();
    if (!std::isfinite(stage.problem->likelihood.find_modes(point, Unknowns::Random, true)))
      throw DataError("the effects have no mode at the estimates: a term or an offset is too large");
    return stage;
  }

  /// With what the model's log-likelihood has beyond the working model's, at the stage's estimates.
  std::pair<Search, double> searched(Stage& stage) {
    job_.stage("search");
    MixedLikelihood& likelihood = stage.problem->likelihood;
    const auto slopes = likelihood.is_gaussian() ? std::vector<double>(likelihood.design().size())
                                                 : likelihood.weight_slopes().first;
    DomainRows rows = rows_by_domain(likelihood, stage.estimate.point, stage.labels);
    const Sums sums = working_sums(job_, frame_, likelihood, rows, slopes);
    const double working =
        working_deviance(ReducedDomains(job_, sums), stage.labels, stage.estimates.regression);
    MixtureOptions options = options_.mixture;
    if (has_blocks()) options.covariance = Covariance::Diagonal;
    std::optional<LaplaceMixture> truth;
    if (!likelihood.is_gaussian()) {
      truth.emplace(job_, context_.threads(), likelihood.design(), std::move(rows))
          .set_scale(stage.labels, stage.estimates.regression, stage.estimate.point.factors[0], -working / 2);
    }
    return {search_sums(context_, sums, options, truth ? &*truth : nullptr),
            (working - likelihood.deviance(stage.estimate.noise)) / 2};
  }

  /// Without the notes on terms that the model itself holds at zero, or that no subgroup can estimate.
  [[nodiscard]] Notes without_held(const Fit& fit) const {
    Notes kept;
    for (const auto& [kind, text] : fit.notes) {
      const auto is_named = [&text = text](const std::string& term) {
        return text.starts_with("'" + term + "' ");
      };
      const bool is_expected =
          std::ranges::any_of(frame_.terms.global, is_named) ||
          (fit.subgroups.size() == 1 && std::ranges::any_of(options_.zero_mean, is_named));
      if (kind != NoteKind::HeldTerm || !is_expected) kept.add(kind, text);
    }
    return kept;
  }

  template <class Amend>
  RowFit finish(Stage& stage, const Amend& amend) {
    job_.stage("pooling");
    job_.stopped(stage.estimate.convergence);
    if (!stage.estimate.infinite.empty()) job_.stopped({false, "some estimates are infinite"});
    Sums sums = working_sums(job_, frame_, stage.problem->likelihood,
                             rows_by_domain(stage.problem->likelihood, stage.estimate.point, stage.labels));
    const ReducedDomains domains(job_, sums);
    // The plain model must go with the last effects of the other factors.
    if (auto& plain = stage.estimates.plain)
      plain = pooled_estimates(domains, Partition(domains), components_of(plain->variances)).regression;
    Fit fit = make_fit(domains, Partition(domains, stage.labels), stage.estimates);
    fit.notes = without_held(fit);
    fit.family = options_.family;
    fit.is_restricted = options_.is_restricted && options_.family == Family::Gaussian;
    fit.log_likelihood = -stage.estimate.deviance / 2;
    fit.reml_log_likelihood = fit.is_restricted ? fit.log_likelihood : NAN;
    fit.parameters = stage.parameters;
    fit.bic = stage.estimate.deviance + static_cast<double>(fit.parameters) * std::log(domains.rows());
    add_findings(job_, {observations_, stage.problem->likelihood, stage.estimate}, fit);
    amend(fit);
    fit.report = job_.finish();
    if (const auto note = note_on(fit.report.convergence)) fit.notes.add(note->kind, note->text);
    return {Summaries(std::move(sums)), std::move(fit)};
  }

  const Context& context_;
  const Observations& observations_;
  const RowOptions& options_;
  Job job_;
  std::vector<Index> together_, blocks_;
  std::vector<bool> zero_mean_;
  Sums frame_;  ///< the terms, the domains' names and the centring
  Sums first_sums_;
  std::unique_ptr<ReducedDomains> first_domains_;
};

void require_fit(const Context& context, const Observations& observations, const RowOptions& options) {
  options.mixture.validate();
  require(context.ranks().size() == 1, "a fit of rows runs on one rank");
  require(!options.mixture.variances && options.mixture.errors != Errors::Ar1,
          "a fit of rows takes neither given variances nor serial correlation");
  // Summaries know the limits on terms.
  std::ignore = Summaries(observations.terms);
  observations.validate(options.family);
  require(options.blocks.empty() || options.blocks.size() == observations.terms.varying.size(),
          "each varying term needs a block");
  require_enough_domains(std::ssize(observations.domains.names), options.mixture);
  for (const Levels& factor : observations.factors) {
    if (factor.names.size() < 2)
      throw DataError(
          fmt::format("the grouping factor '{}' has one level, and a variance needs two", factor.name));
  }
  const auto response = as_dense(observations.rows).rightCols(1).array();
  if (options.family != Family::Gaussian &&
      ((response == 0).all() || (options.family == Family::Binomial && (response == 1).all())))
    throw DataError("the response is constant, so there is nothing to fit");
}

}  // namespace

RowFit fit_rows(const Context& context, const Observations& observations, const RowOptions& options,
                std::span<const Index> labels) {
  require_fit(context, observations, options);
  require(labels.empty() || labels.size() == observations.domains.names.size(),
          "each domain needs one label");
  return with_fallback(context, [&] {
    RowFitting fitting(context, observations, options);
    if (!labels.empty()) return fitting.with_labels(labels);
    return options.mixture.max_subgroups > 1 ? fitting.with_search() : fitting.without_search();
  });
}

}  // namespace hetra::diffs
