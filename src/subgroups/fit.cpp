// A fit from start to end. A direct model's search runs once, on its own sums. Any other's runs on its
// working model, the whole model is fitted to the partition that it finds, and the two alternate. A partition
// without evidence is only suggested, and the fit is then the plain model's.
#include "subgroups/fit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "mixed/inference/fitting.hpp"
#include "subgroups/cross_validation.hpp"
#include "subgroups/mixture/mixture_inference.hpp"
#include "subgroups/mixture/stability.hpp"
#include "subgroups/mixture/subgroup_search.hpp"
#include "subgroups/mixture/valley_test.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// If fewer domains than this are expected to be in the wrong subgroup, or this share of them, the partition
// counts as known.
constexpr double kNegligibleDoubt = 0.1;
constexpr double kNegligibleShare = 1e-4;
// Plain subgroups give over 0.9, and those of real panels that vary continuously 0.7 or less.
constexpr double kStable = 0.8;
// Over one subgroup. That is Kass and Raftery's strong evidence, which only a dozen domains or so can lack.
constexpr double kLeastBicGain = 6;
constexpr Index kOutliersNamed = 5;
// Beside adopted subgroups, the plain model is only for comparison. Its errors then need three digits.
constexpr double kSlackOfComparison = 1e-3;
constexpr int kMostSearches = 3;
constexpr double kSamePartition = 0.98;  // by the adjusted Rand index

/// About the degrees of freedom of a coefficient that only differences between domains determine.
double df_between(const ReducedDomains& domains, Index subgroups) {
  const Dense within = domains.within().topLeftCorner(domains.global(), domains.global());
  const Index between = std::ssize(invert_independent(within, within.diagonal()).dependent);
  return static_cast<double>(std::max<Index>(1, domains.size() - subgroups - between));
}

class Search {
 public:
  Search(Fitting& fitting, Shape shape)
      : fitting_(fitting), job_(fitting.job()), options_(fitting.options()), shape_(shape) {}

  Fit run() {
    if (!fitting_.is_direct()) {
      const ReducedDomains& all = fitting_.domains().all;
      stage_ = estimate_plain(widest_form(options_.covariance, all.size(), all.varying()));
      plain_ = {stage_.labels, stage_.estimates, stage_.maximum,   stage_.estimate,
                nullptr,       stage_.infinite,  stage_.on_factors};
    }
    for (int round = 1; !search_and_fit(round) && round < kMostSearches;) ++round;
    if (shape_ == Shape::Paper) return fitting_.finish(stage_);
    if (!is_adopted()) {
      return fitting_.finish(stage_, [&](Fit& fit) {
        fit.probability.assign(fit.subgroup_of.size(), 1);
        describe({}, fit);
      });
    }
    if (fitting_.is_direct()) {
      // An unstructured covariance of many terms would take longer than the whole search.
      const ReducedDomains& all = fitting_.domains().all;
      const bool is_costly =
          options_.covariance == Covariance::Auto && is_large(Covariance::Unstructured, all.varying());
      plain_ = estimate_plain(is_costly ? Covariance::Diagonal : options_.covariance, kSlackOfComparison);
    }
    const CrossValidation held_out = cross_validate();
    stage_.estimates.probabilities = std::move(found_.membership.probabilities);
    return fitting_.finish(stage_, [&](Fit& fit) { describe(held_out, fit); });
  }

 private:
  [[nodiscard]] const Sampled& searched() const { return of_working_ ? *of_working_ : fitting_.domains(); }
  [[nodiscard]] bool is_laplace() const { return !searched().all.sums().family().has_noise; }

  [[nodiscard]] bool is_adopted() const {
    if (found_.modes.count == 1) return false;
    return shape_ == Shape::Paper || options_.subgroup_count > 0 ||
           (found_.stability >= kStable && found_.p_value <= kSignificantValley &&
            bic_gain() >= kLeastBicGain);
  }

  [[nodiscard]] double bic_gain() const {
    const TriedCount& first = found_.tried.front();
    const TriedCount& chosen = *std::ranges::find(found_.tried, found_.modes.count, &TriedCount::subgroups);
    return first.subgroups == 1 ? first.bic - chosen.bic : HUGE_VAL;
  }

  Stage estimate_plain(Covariance form, double slack = 0) {
    Stage stage = fitting_.estimate(fitting_.domains(), std::vector<Index>(fitting_.domains().all.own_size()),
                                    form, slack);
    fitting_.find_modes(stage);
    return stage;
  }

  /// Returns whether another round would find the same.
  bool search_and_fit(int round) {
    if (!fitting_.is_direct()) {
      of_working_.reset();
      working_ = fitting_.working_model(stage_, WorkingUse::Search);
      of_working_.emplace(job_, DomainSet::all(working_.sums), options_);
    }
    MixtureOptions options = options_;
    // The mixture knows no blocks.
    if (options.covariance == Covariance::Unstructured &&
        !pattern_of(domain_term(searched().all), options.covariance).all())
      options.covariance = Covariance::Diagonal;
    found_ = search_subgroups(job_, searched().sample, searched().all, options, shape_,
                              is_laplace() ? &working_.basis : nullptr);
    outliers_.clear();
    for (Index i = 0; i < searched().all.own_size(); ++i) {
      if (found_.is_outlier[i]) outliers_.push_back(searched().all.set().name(i));
    }
    outliers_ = joined(job_.ranks(), outliers_);
    std::ranges::sort(outliers_);

    if (!is_adopted()) {
      const bool is_known = !fitting_.is_direct() && options_.covariance != Covariance::Auto;
      if (is_known && round == 1) return true;
      stage_ = {};
      stage_ = is_known ? std::move(plain_) : estimate_plain(options_.covariance);
      if (is_known) fitting_.find_modes(stage_);
      return true;
    }
    const bool is_settled = fitting_.is_direct() || agreement() > kSamePartition;
    // Outliers take no part in the estimates.
    std::optional<Sampled> members;
    if (!outliers_.empty()) members.emplace(job_, without_outliers(fitting_.domains()), options_);
    stage_ = {};
    stage_ = fitting_.estimate(members ? *members : fitting_.domains(), found_.membership.labels,
                               options_.covariance);
    if (members && of_working_) members.emplace(job_, without_outliers(*of_working_), options_);
    if (shape_ == Shape::Robust) allow_for_doubt(members ? *members : searched());
    fitting_.find_modes(stage_);
    return is_settled;
  }

  [[nodiscard]] DomainSet without_outliers(const Sampled& domains) const {
    return domains.all.set().where([&](Index i) { return !found_.is_outlier[i]; });
  }

  /// Of the last two partitions.
  [[nodiscard]] double agreement() const {
    Dense counts = Dense::Zero(stage_.estimates.regression.coefficients.rows(), found_.modes.count);
    for (std::size_t i = 0; i < stage_.labels.size(); ++i)
      ++counts(stage_.likelihood->partition().subgroup_of[i], found_.membership.labels[i]);
    job_.ranks().sum(std::span(counts.data(), counts.size()));
    return adjusted_rand_index(counts);
  }

  /// If the members' subgroups are in doubt, the mixture's estimates replace the partition's.
  void allow_for_doubt(const Sampled& members) {
    Estimates& estimates = stage_.estimates;
    const Index count = found_.modes.count;
    const auto size = static_cast<double>(members.all.size());
    std::vector<double> sums(count + 1);  // of the probabilities, and then of the chances of a wrong label
    for (const Index i : members.all.set().chosen) {
      for (Index s = 0; s < count; ++s) sums[s] += found_.membership.probabilities(i, s);
      sums.back() += 1 - found_.membership.probabilities(i, found_.membership.labels[i]);
    }
    job_.ranks().sum(sums);
    for (Index s = 0; s < count; ++s) estimates.shares.push_back(sums[s] / size);
    if (sums.back() < std::max(kNegligibleDoubt, kNegligibleShare * size)) return;

    job_.stage("standard errors");
    VarianceComponents& components = estimates.components;
    const Dense basis = standard_basis(members.all, components.form);
    MixtureEstimates soft =
        is_laplace() ? laplace_mixture(members.all, basis) : gaussian_mixture(members.all);
    if (soft.regression.covariances.empty()) return;
    components.convergence.include(soft.convergence);
    if (!fitting_.has_factors()) {
      estimates.regression = std::move(soft.regression);
    } else {
      add_changes(pooled_estimates(members.all, Partition(members.all, members.all.set().pick(stage_.labels)),
                                   components)
                      .regression,
                  soft.regression);
    }
    if (!options_.variances) {
      const RandomTerm term = domain_term(members.all);
      components.ratio =
          is_laplace()
              ? sandwich(basis, soft.mixture.covariance.cwiseProduct(pattern_of(term, components.form)))
              : soft_ratio(members.sample, members.all, estimates.regression, estimates.shares, components,
                           options_.is_restricted);
      components.notes = {};
      settle_boundary(term, components.form, components.ratio, components.notes);
    }
    estimates.regression.variances = variances_of(components);
  }

  [[nodiscard]] MixtureEstimates gaussian_mixture(const ReducedDomains& members) const {
    std::optional<ReducedDomains> weighed;
    if (found_.noise.degrees_of_freedom > 0) {
      const DomainSet all{&members.sums(), searched().all.set().chosen, found_.weights};
      weighed.emplace(job_, job_.backend(), all.where([&](Index i) { return !found_.is_outlier[i]; }));
    }
    return estimate_mixture(weighed ? *weighed : members,
                            {found_.basis, found_.global, found_.noise.variance, found_.modes},
                            df_between(members, found_.modes.count), nullptr);
  }

  /// With a component for each subgroup, from the partition's estimates.
  [[nodiscard]] MixtureEstimates laplace_mixture(const ReducedDomains& members, const Dense& basis) const {
    const Estimates& estimates = stage_.estimates;
    Mixture start = as_mixture(estimates.regression, estimates.shares, estimates.components, basis);
    start.form = estimates.components.form;
    if (!options_.variances) {
      start.covariance = start.covariance.cwiseProduct(pattern_of(domain_term(members), start.form));
      // A partition understates the effects, and a variance of zero could not grow.
      start.covariance.diagonal().array() +=
          static_cast<double>(members.size()) / static_cast<double>(members.rows()) / 4;
    }
    DomainLikelihood likelihood(working_.basis, members);
    return estimate_mixture(
        members, {basis, global_coefficients(estimates.regression, members.global()), 1, as_subgroups(start)},
        df_between(members, start.size()), &likelihood);
  }

  /// The mixture allowed for doubt about the subgroups, but took all other effects as known. The fit of its
  /// partition did the reverse. So that fit gains what the allowance changed in the working model.
  void add_changes(const Regression& hard, const Regression& soft) {
    Regression& own = stage_.estimates.regression;
    for (Index s = 0; s < own.coefficients.rows(); ++s) {
      const Eigen::VectorXd is_free = (as_dense(own.covariances[s]).diagonal().array() > 0).cast<double>();
      as_dense(own.coefficients).row(s) +=
          (as_vector(soft.coefficients.row(s)) - as_vector(hard.coefficients.row(s))).cwiseProduct(is_free);
      as_dense(own.covariances[s]) +=
          sandwich(is_free.asDiagonal(), as_dense(soft.covariances[s]) - as_dense(hard.covariances[s]));
    }
  }

  CrossValidation cross_validate() {
    job_.stage("held-out rows");
    Estimates& estimates = stage_.estimates;
    const Regression& plain = estimates.plain.emplace(plain_regression());
    const Sums& sums = searched().all.sums();
    CrossValidation found =
        compare_on_held_out_rows(job_, sums, outliers_, estimates.regression, estimates.shares, plain);
    if (found_.stability < kStable) allow_for_plain_model(estimates.regression, plain, sums.global());
    return found;
  }

  /// The effects must take in the scatter of the centres, which has any shape. Past the sample, only the
  /// coefficients are fitted on all domains: better variances would not change a prediction.
  [[nodiscard]] Regression plain_regression() const {
    const auto& [sample, all] = searched();
    const VarianceComponents& reported = plain_.estimates.components;
    if (fitting_.is_direct() && !options_.variances && pattern_of(domain_term(all), reported.form).all())
      return plain_.estimates.regression;
    VarianceComponents components = stage_.estimates.components;
    const Covariance widest = widest_form(Covariance::Auto, sample.size(), sample.varying());
    if (options_.variances) {
      const Dense centres = as_dense(stage_.estimates.regression.coefficients).rightCols(all.varying());
      components.ratio += scatter(centres, as_vector(stage_.estimates.shares)) / components.noise;
    } else if (is_large(widest, all.varying())) {
      components = {found_.plain_ratio, 0, widest};
      components.noise = pool(sample, Partition(sample), components.ratio).noise();
    } else {
      MixedLikelihood likelihood(sample, std::vector<Index>(sample.own_size()), {.keeps_blocks = false});
      components = estimate_components(likelihood, {widest}).components;
    }
    return pooled_estimates(all, Partition(all), components).regression;
  }

  void describe(const CrossValidation& held_out, Fit& fit) {
    const TriedCount& chosen = *std::ranges::find(found_.tried, found_.modes.count, &TriedCount::subgroups);
    const Index components = chosen.components;
    // One normal component is the model that has just been fitted, and whose likelihood needs no working
    // model.
    const bool is_exact = is_laplace() && components == 1 && found_.modes.mixture.tail_df == 0;
    const double shift = is_exact ? fit.log_likelihood - chosen.log_likelihood : 0;
    fit.search = found_.tried;
    for (TriedCount& tried : fit.search) {
      tried.bic -= 2 * shift;
      tried.log_likelihood += shift;
    }
    fit.outliers = in_name_order(outliers_);
    fit.stability = is_adopted() ? found_.stability : 1;
    if (is_adopted()) {
      fit.valley_p_value = found_.p_value;
      fit.plain_effects = fitting_.effects_of(plain_, 0);
      fit.likelihoods.parameters = 0;
    } else if (found_.modes.count > 1) {
      fit.suggested = suggestion();
    } else {
      fit.probabilities = std::move(found_.membership.probabilities);
    }
    fit.tail_df = found_.modes.mixture.tail_df;
    fit.noise_df = found_.noise.degrees_of_freedom;
    fit.held_out = held_out.known;
    fit.held_out_new = held_out.placed;
    note_search(fit, components);
  }

  [[nodiscard]] Suggestion suggestion() const {
    const ReducedDomains& all = fitting_.domains().all;
    const Partition partition(all, found_.membership.labels);
    Suggestion found{.stability = found_.stability, .p_value = found_.p_value};
    std::vector<Index> place(partition.size());
    for (const Index s : subgroups_in_order(job_.ranks(), partition, all.sums().names)) {
      place[s] = std::ssize(found.sizes);
      found.sizes.push_back(partition.sizes[s]);
    }
    for (const Index s : partition.subgroup_of) found.subgroup_of.push_back(place[s]);
    std::vector<std::string> reasons;
    if (found.stability < kStable)
      reasons.push_back(
          fmt::format("two random halves of the domains agree on them at only {:.2f}, where {} is needed",
                      found.stability, kStable));
    if (found.p_value > kSignificantValley)
      reasons.push_back(fmt::format(
          "evenly spread domains leave as deep a valley by chance (p = {:.2g}, where {} is needed)",
          found.p_value, kSignificantValley));
    if (bic_gain() < kLeastBicGain)
      reasons.push_back(fmt::format("their BIC is only {:.1f} below that of one subgroup, where {} is needed",
                                    bic_gain(), kLeastBicGain));
    found.reason = fmt::to_string(fmt::join(reasons, ", and "));
    return found;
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

  Fitting& fitting_;
  Job& job_;
  const MixtureOptions& options_;
  Shape shape_;
  Stage stage_, plain_;
  WorkingModel working_;
  std::optional<Sampled> of_working_;
  FoundSubgroups found_;
  std::vector<std::string> outliers_;  ///< of all ranks, sorted
};

Fit fit_labels(Fitting& fitting, std::span<const Index> labels) {
  Stage stage = fitting.estimate(fitting.domains(), labels, fitting.options().covariance);
  fitting.find_modes(stage);
  return fitting.finish(stage);
}

Fit search_or_pool(const Context& context, const Summaries& summaries, const MixtureOptions& options,
                   Shape shape) {
  const std::vector<Index> together(summaries.domains());
  return together_with_fallback(context, [&] {
    Fitting fitting(context, summaries, options, together, Covariance::ScaledIsotropic);
    if (options.max_subgroups > 1 && summaries.structure().has_effects) return Search(fitting, shape).run();
    Fit fit = fit_labels(fitting, together);
    fit.probability.assign(together.size(), 1);
    fit.stability = 1;
    return fit;
  });
}

}  // namespace

Fit fit_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options) {
  return search_or_pool(context, summaries, options, Shape::Robust);
}

Fit fit_paper_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options) {
  return search_or_pool(context, summaries, options, Shape::Paper);
}

Fit fit_given_partition(const Context& context, const Summaries& summaries, const MixtureOptions& options,
                        std::span<const Index> labels) {
  require(summaries.structure().has_effects, "a model without random effects has no subgroups");
  return together_with_fallback(context, [&] {
    Fitting fitting(context, summaries, options, labels, Covariance::Isotropic);
    return fit_labels(fitting, labels);
  });
}

}  // namespace hetra::diffs
