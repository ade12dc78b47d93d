// The fits that estimate variances: the mixture search, and a given partition.
#include "subgroups/fit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "hetra/spelling.hpp"
#include "mixed/inference/diagnostics.hpp"
#include "mixed/inference/fit_result.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "mixed/prediction/forecast_test.hpp"
#include "mixed/solver/reml.hpp"
#include "mixed/solver/serial_correlation.hpp"
#include "subgroups/cross_validation.hpp"
#include "subgroups/mixture/mixture_inference.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// If fewer domains than this are expected to be in the wrong subgroup, or this share of them, the partition
// counts as known.
constexpr double kNegligibleDoubt = 0.1;
constexpr double kNegligibleShare = 1e-4;
// Plain subgroups give over 0.9, and those of real panels that vary continuously 0.7 or less.
constexpr double kStable = 0.8;
constexpr Index kOutliersNamed = 5;

/// A fit makes some thousands of passes over a sample, which stay on the host. Over all domains it makes
/// about 200, and most of those only weigh the mixture's components, which is a small part of a whole pass.
Work fitting_work(const Sums& sums) {
  const Index domains = sums.size() < kLeastDomainsForGpu ? 0 : sums.size();
  return {WorkKind::DomainTasks, size_product(domains, 50, pass_operations(sums.global(), sums.varying())),
          size_product(domains, sums.grams.columns(), 3 * sizeof(double)), 200};
}

/// Domains, and a sample of them on which everything that needs many passes is done first.
struct Sampled {
  ReducedDomains sample, all;

  Sampled(const Job& job, const DomainSet& set, const MixtureOptions& options)
      : sample(job, set.sample(job.ranks(), options.sample, options.seed)), all(job, job.backend(), set) {}
};

class Fitting {
 public:
  /// The serial correlation is that of the model with these labels.
  Fitting(const Context& context, const Sums& sums, const MixtureOptions& options,
          std::span<const Index> labels, Covariance isotropic)
      : options_(options),
        isotropic_(isotropic),
        job_(Job::collective(context, fitting_work(sums))),
        given_(sums),
        serial_(serial_correlation(sums, labels)),
        sums_(serial_.time > 0 ? serial_.sums : sums),
        domains_(job_, DomainSet::all(sums_), options) {}

  /// The linear mixed model of a partition.
  Fit with_labels(std::span<const Index> labels) {
    const Estimates estimates = pooled(domains_, labels);
    return finish(make_fit(domains_.all, Partition(domains_.all, labels), estimates), estimates);
  }

  Fit with_paper_mixture() {
    return with_labels(
        search_subgroups(job_, domains_.sample, domains_.all, options_, Shape::Paper).membership.labels);
  }

  Search with_search(const TrueMixture* truth = nullptr) {
    FoundSubgroups found =
        search_subgroups(job_, domains_.sample, domains_.all, options_, Shape::Robust, truth);
    const auto outliers = outlier_names(found);
    const auto& labels = found.membership.labels;
    Regression of_partition;
    Estimates estimates = found.grouping.count == 1
                              ? pooled(domains_, labels)
                              : subgroup_estimates(found, !outliers.empty(), truth, of_partition);
    CrossValidation test;
    if (found.grouping.count > 1) {
      job_.stage("held-out rows");
      const Regression& plain = estimates.plain.emplace(plain_regression(estimates));
      test = compare_on_held_out_rows(job_, sums_, outliers, estimates.regression, estimates.shares, plain);
      if (found.stability < kStable) allow_for_plain_model(estimates.regression, plain, sums_.global());
    }
    estimates.probabilities = std::move(found.membership.probabilities);
    Fit fit = make_fit(domains_.all, Partition(domains_.all, labels), estimates);
    fit.log_likelihood = found.log_likelihood;
    fit.bic = found.bic;
    fit.parameters = found.parameters;
    fit.search = found.tried;
    fit.outliers = in_name_order(outliers);
    fit.stability = found.stability;
    fit.tail_freedom = found.grouping.mixture.tail_freedom;
    fit.noise_freedom = found.noise.freedom;
    fit.held_out = test.known;
    fit.held_out_new = test.placed;
    const Index components =
        std::ranges::find(found.tried, found.grouping.count, &TriedCount::subgroups)->components;
    note_search(fit, components);
    fit = finish(std::move(fit), estimates);
    return {std::move(fit),   components,           labels,
            found.is_outlier, std::move(estimates), std::move(of_partition)};
  }

 private:
  SerialCorrelation serial_correlation(const Sums& sums, std::span<const Index> labels) {
    const bool has_times = job_.ranks().total(std::ssize(sums.series)) > 0;
    require(has_times || options_.errors != Errors::Ar1, "autoregressive errors need the rows' times");
    if (!has_times || options_.errors == Errors::Independent) return {};
    job_.stage("serial correlation");
    return estimate_serial_correlation(job_, sums, options_, labels, isotropic_);
  }

  /// Sorted.
  [[nodiscard]] std::vector<std::string> outlier_names(const FoundSubgroups& found) const {
    std::vector<std::string> names;
    for (Index i = 0; i < sums_.size(); ++i) {
      if (found.is_outlier[i]) names.push_back(sums_.names[i]);
    }
    names = joined(job_.ranks(), names);
    std::ranges::sort(names);
    return names;
  }

  Estimates pooled(const Sampled& domains, std::span<const Index> labels) {
    job_.stage("REML");
    const Partition partition(domains.all, domains.all.set().pick(labels));
    const VarianceComponents components = options_.variances
                                              ? given_components(domains.all, *options_.variances)
                                              : reml_components(domains, partition, labels);
    job_.stopped(components.convergence);
    job_.stage("pooling");
    return pooled_estimates(domains.all, partition, components);
  }

  [[nodiscard]] VarianceComponents reml_components(const Sampled& domains, const Partition& partition,
                                                   std::span<const Index> labels) const {
    const auto& [sample, all] = domains;
    const bool is_whole = sample.size() == all.size();
    // With many small subgroups, a sample would hold too few domains that share one.
    const bool starts_on_sample = is_whole || 2 * partition.size() < sample.size();
    VarianceComponents components =
        starts_on_sample ? estimate_components(job_, sample, Partition(sample, sample.set().pick(labels)),
                                               options_.covariance, isotropic_)
                         : estimate_components(job_, all, partition, options_.covariance, isotropic_);
    if (starts_on_sample && !is_whole) components = refine_components(job_, all, partition, components);
    settle_boundary(all, components);
    if (all.within().isZero(0)) {
      components.notes.add(
          NoteKind::Unidentified,
          "each domain's own varying terms fit it exactly, so the noise is hard to tell from the effects");
    }
    return components;
  }

  /// Outliers take no part. If the other domains' subgroups are in doubt, the mixture's estimates replace the
  /// partition's.
  Estimates subgroup_estimates(const FoundSubgroups& found, bool has_outliers, const TrueMixture* truth,
                               Regression& of_partition) {
    const auto is_member = [&](Index i) { return !found.is_outlier[i]; };
    std::optional<Sampled> without_outliers;
    const Sampled& members =
        has_outliers ? without_outliers.emplace(job_, domains_.all.set().where(is_member), options_)
                     : domains_;
    Estimates estimates = pooled(members, found.membership.labels);
    of_partition = estimates.regression;

    const Index count = found.grouping.count;
    const auto size = static_cast<double>(members.all.size());
    std::vector<double> sums(count + 1);  // of the probabilities, and then of the chances of a wrong label
    for (const Index i : members.all.set().chosen) {
      for (Index s = 0; s < count; ++s) sums[s] += found.membership.probabilities(i, s);
      sums.back() += 1 - found.membership.probabilities(i, found.membership.labels[i]);
    }
    job_.ranks().sum(sums);
    for (Index s = 0; s < count; ++s) estimates.shares.push_back(sums[s] / size);
    if (sums.back() < std::max(kNegligibleDoubt, kNegligibleShare * size)) return estimates;

    job_.stage("standard errors");
    if (truth != nullptr) return with_true_mixture(std::move(estimates), *truth, members.all, found);
    std::optional<ReducedDomains> weighed;
    if (found.noise.freedom > 0)
      weighed.emplace(job_, job_.backend(),
                      DomainSet{&sums_, domains_.all.set().chosen, found.weights}.where(is_member));
    MixtureEstimates soft =
        estimate_mixture(weighed ? *weighed : members.all, found, freedom_between(members.all, count));
    job_.stopped(soft.convergence);
    VarianceComponents& components = estimates.components;
    if (!options_.variances) {
      components.ratio =
          soft_ratio(members.sample, members.all, soft.regression, estimates.shares, components);
      components.notes = {};
      settle_boundary(members.all, components);
    }
    estimates.regression = std::move(soft.regression);
    estimates.regression.variances = variances_of(components);
    return estimates;
  }

  /// With a component for each subgroup, from the partition's estimates.
  Estimates with_true_mixture(Estimates estimates, const TrueMixture& truth, const ReducedDomains& domains,
                              const FoundSubgroups& found) {
    VarianceComponents& components = estimates.components;
    const Dense basis = standard_basis(domains, components.form);
    Mixture start = as_mixture(estimates.regression, estimates.shares, components, basis);
    start.form = components.form;
    // A partition understates the effects, and a variance of zero could not grow.
    start.covariance.diagonal().array() +=
        static_cast<double>(domains.size()) / static_cast<double>(domains.rows()) / 4;
    const auto soft = truth.fit(global_coefficients(estimates.regression, domains.global()), start, basis,
                                found.is_outlier);
    if (!std::isfinite(soft.mixture.log_likelihood)) return estimates;
    if (!soft.mixture.has_converged)
      job_.stopped({false, "Newton's method on the mixture stopped at its limit"});
    estimates.regression = soft.regression;
    components.ratio = as_dense(soft.regression.variances.effect_covariance);
    return estimates;
  }

  /// The effects must take in the scatter of the centres, which has any shape. Past the sample, only the
  /// coefficients are fitted on all domains: better variances would not change a prediction.
  [[nodiscard]] Regression plain_regression(const Estimates& with_subgroups) const {
    const auto& [sample, all] = domains_;
    VarianceComponents components = with_subgroups.components;
    const Covariance widest = widest_form(Covariance::Auto, sample.size(), sample.varying());
    if (options_.variances) {
      const Dense centres = as_dense(with_subgroups.regression.coefficients).rightCols(all.varying());
      components.ratio += scatter(centres, as_vector(with_subgroups.shares)) / components.noise;
    } else if (is_large(widest, all.varying())) {
      components = {rough_ratio(job_, sample, Partition(sample)), 0, widest};
      components.noise = pool(sample, Partition(sample), components.ratio).best_noise();
    } else {
      components = estimate_components(job_, sample, Partition(sample), widest, isotropic_);
    }
    return pooled_estimates(all, Partition(all), components).regression;
  }

  void note_search(Fit& fit, Index components) const {
    const Index count = std::ssize(fit.subgroups);
    if (options_.subgroup_count == 0 && components == options_.max_subgroups) {
      fit.notes.add(NoteKind::SubgroupLimit,
                    fmt::format("the search stopped at its limit of {} subgroups", options_.max_subgroups));
    }
    if (count < options_.subgroup_count) {
      fit.notes.add(NoteKind::FewerSubgroups,
                    fmt::format("the data fill only {} of the {} subgroups that were asked for", count,
                                options_.subgroup_count));
    }
    if (const Index outliers = std::ssize(fit.outliers); outliers > 0) {
      fit.notes.add(
          NoteKind::Outliers,
          fmt::format(
              "{} far from every subgroup, or far noisier than the others: {}{}",
              outliers == 1 ? "1 domain is an outlier," : fmt::format("{} domains are outliers,", outliers),
              fmt::join(std::span(fit.outliers).first(std::min(outliers, kOutliersNamed)), ", "),
              outliers > kOutliersNamed ? ", ..." : ""));
    }
    if (const double stability = fit.stability.value_or(1); stability < kStable) {
      fit.notes.add(
          NoteKind::Unstable,
          fmt::format("the subgroups are not stable: two random halves of the domains agree on them at only "
                      "{:.2f}, where 1 "
                      "is full agreement and 0 is chance. Do not report them as distinct kinds of domain",
                      stability));
    }
  }

  Fit finish(Fit fit, const Estimates& estimates) {
    if (options_.variances) fit.variances = *options_.variances;
    fit.correlation_time = serial_.time;
    if (serial_.time > 0) {
      if (fit.search.empty()) {
        fit.bic += std::log(domains_.all.rows());
        ++fit.parameters;
      }
      fit.forecast_widening =
          forecast_widening(job_.ranks(), {&given_, domains_.sample.set().chosen, {}}, fit);
    }
    for (const Note& note : serial_.notes) fit.notes.add(note.kind, note.text);
    note_varying_globals(domains_.sample, global_coefficients(estimates.regression, sums_.global()),
                         fit.notes);
    fit.report = job_.finish();
    if (const auto note = note_on(fit.report.convergence)) fit.notes.add(note->kind, note->text);
    return fit;
  }

  const MixtureOptions& options_;
  Covariance isotropic_;
  Job job_;
  const Sums& given_;
  SerialCorrelation serial_;
  const Sums& sums_;  ///< the given ones, or those of the decorrelated rows
  Sampled domains_;
};

/// Runs `fit` on a Fitting for these labels.
template <class Method>
Fit run_fitting(const Context& context, const Summaries& summaries, const MixtureOptions& options,
                std::span<const Index> labels, Covariance isotropic, const Method& method) {
  return together_with_fallback(context, [&] {
    options.validate();
    if (options.variances) options.variances->validate(std::ssize(summaries.terms().varying));
    const Index domains = count_domains(context.ranks(), summaries);
    require_agreement(context.ranks(), "options", options.covariance, options.max_subgroups,
                      options.max_rounds, options.sample, options.seed,
                      options.variances ? options.variances->noise : 0, options.subgroup_count,
                      options.errors);
    require(std::ssize(labels) == summaries.domains(), "each domain needs one label");
    require_enough_domains(domains, options);
    Fitting fitting(context, summaries.sums(), options, labels, isotropic);
    return method(fitting);
  });
}

}  // namespace

void MixtureOptions::validate() const {
  require(covariance != Covariance::Given || variances, "a given covariance needs the variances");
  require(max_subgroups >= 1 && max_subgroups <= 1000, "the most subgroups must be between 1 and 1000");
  require(subgroup_count >= 0 && subgroup_count <= max_subgroups,
          fmt::format("{} must be between 1 and {}, which is {}", spelt("subgroup-count"),
                      spelt("max-subgroups"), max_subgroups));
  require(max_rounds >= 1, "EM needs at least one round");
  require(sample >= 2, "the sample needs at least 2 domains");
}

Fit fit_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options) {
  const std::vector<Index> together(summaries.domains());
  return run_fitting(context, summaries, options, together, Covariance::ScaledIsotropic,
                     [&](Fitting& fitting) {
                       if (options.max_subgroups > 1) return fitting.with_search().fit;
                       Fit fit = fitting.with_labels(together);
                       fit.probability.assign(together.size(), 1);
                       fit.stability = 1;
                       return fit;
                     });
}

Search search_sums(const Context& context, const Sums& sums, const MixtureOptions& options,
                   const TrueMixture* truth) {
  return Fitting(context, sums, options, std::vector<Index>(sums.size()), Covariance::ScaledIsotropic)
      .with_search(truth);
}

void require_enough_domains(Index domains, const MixtureOptions& options) {
  if (options.subgroup_count <= std::max<Index>(1, domains / 2)) return;
  throw DataError(fmt::format("{} domains are too few for {} subgroups, which need at least two each",
                              domains, options.subgroup_count));
}

Fit fit_paper_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options) {
  const std::vector<Index> together(summaries.domains());
  return run_fitting(
      context, summaries, options, together, Covariance::ScaledIsotropic, [&](Fitting& fitting) {
        return options.max_subgroups > 1 ? fitting.with_paper_mixture() : fitting.with_labels(together);
      });
}

Fit fit_given_partition(const Context& context, const Summaries& summaries, const MixtureOptions& options,
                        std::span<const Index> labels) {
  return run_fitting(context, summaries, options, labels, Covariance::Isotropic,
                     [&](Fitting& fitting) { return fitting.with_labels(labels); });
}

Fit fit_partition(const Context& context, const Summaries& summaries, const Variances& variances,
                  std::span<const Index> labels) {
  return fit_given_partition(context, summaries, {.variances = variances}, labels);
}

Fit fit_partition(const Context& context, const Summaries& summaries, Covariance covariance,
                  std::span<const Index> labels) {
  return fit_given_partition(context, summaries, {.covariance = covariance}, labels);
}

}  // namespace hetra::diffs
