#include "subgroups/mixture/subgroup_search.hpp"

#include <algorithm>
#include <memory>

#include "hetra/spelling.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "mixed/solver/variance_components.hpp"
#include "subgroups/mixture/mixture_inference.hpp"
#include "subgroups/mixture/outliers.hpp"
#include "subgroups/mixture/stability.hpp"
#include "subgroups/mixture/valley_test.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// Of the search with the fit of beta and the noise, and of beta with the domains' noise. They end sooner once
// nothing is gained.
constexpr int kAlternations = 3;
constexpr Index kMostDomainsForAllCounts = 50'000;

Convergence convergence_of(const Mixture& mixture) {
  if (mixture.has_converged) return {true, "EM's likelihood settled"};
  return {false, "EM stopped at its limit, so the subgroups may not be the most likely; raise " +
                     spelt("max-rounds")};
}

/// The global coefficients and the noise, which a mixture takes as known.
struct FixedParts {
  Eigen::VectorXd global;
  Noise noise;
};

/// The mixture's likelihood on some domains, for such fixed parts.
struct SearchState {
  FixedParts fixed;
  WeighedDomains domains;
  MixtureLikelihood likelihood;

  SearchState(const ReducedDomains& plain, const Dense& basis, FixedParts parts)
      : fixed(std::move(parts)),
        domains(plain, fixed.global, fixed.noise),
        likelihood(domains.reduced(), basis, fixed.global, fixed.noise.variance, domains.constants()) {}
};

/// Carries mixtures from one state to another. They change their unit of noise, and the centres make up for
/// the change in beta, so that the result does not depend on where the global terms have their origins.
class Move {
 public:
  Move(const FixedParts& from, const SearchState& to, const Dense& basis, const Dense& covariance)
      : ratio_(from.noise.variance / to.fixed.noise.variance) {
    const ReducedDomains& domains = to.domains.reduced();
    const Index p = domains.global();
    const Index q = domains.varying();
    const Dense gram = domains.weighted(sandwich(basis, covariance), Partition(domains)).grams[0];
    const Dense own = sandwich(basis.transpose(), gram.block(p, p, q, q));
    const Dense lost =
        product(basis.transpose(), product(gram.block(p, 0, q, p), from.global - to.fixed.global));
    shift_ = product(pseudo_inverse(own), lost).transpose() / std::sqrt(to.fixed.noise.variance);
  }

  Mixture operator()(Mixture mixture) const {
    mixture.centres = (std::sqrt(ratio_) * mixture.centres).rowwise() + shift_.row(0);
    mixture.covariance *= ratio_;
    return mixture;
  }

 private:
  double ratio_;
  Dense shift_;
};

class SubgroupSearch {
 public:
  SubgroupSearch(Job& job, const ReducedDomains& sample, const MixtureOptions& options, Shape shape)
      : job_(job),
        sample_(sample),
        options_(options),
        shape_(shape),
        basis_(standard_basis(sample, options.variances ? Covariance::Auto : options.covariance)) {}

  /// Without subgroups the effects absorb the centres' spread, so beta and the noise come out right at once,
  /// unless a column that is constant within domains goes with the subgroups. For that case the two
  /// alternate.
  void search_sample() {
    on_sample_ = std::make_unique<SearchState>(sample_, basis_, without_subgroups());
    MixtureSearch first(on_sample_->likelihood, options_, shape_);
    mixture_ = with_wanted_count(first, first.search(start(options_.covariance)));
    tried_ = first.tried();
    for (int round = 1; round < kAlternations && mixture_.size() > 1; ++round) {
      auto next = std::make_unique<SearchState>(sample_, basis_, with_subgroups(*on_sample_));
      MixtureSearch searcher(next->likelihood, options_, shape_);
      const Mixture found =
          resume(searcher, Move(on_sample_->fixed, *next, basis_, mixture_.covariance)(mixture_));
      if (found.bic > mixture_.bic - 1) break;
      mixture_ = found;
      take_tried(searcher);
      on_sample_ = std::move(next);
    }
  }

  /// Subgroups that are too rare for the sample can still be born here. The covariance is held meanwhile,
  /// which saves a factorisation for each domain in every round.
  void extend_to(const ReducedDomains& all) {
    on_all_ = std::make_unique<SearchState>(all, basis_, on_sample_->fixed);
    // The sample may lack a rare level of a category, and then knows nothing of its coefficient.
    FixedParts fixed = with_subgroups(*on_all_);
    on_all_.reset();
    on_all_ = std::make_unique<SearchState>(all, basis_, std::move(fixed));
    MixtureSearch searcher(on_all_->likelihood, options_, shape_);
    const Move moved(on_sample_->fixed, *on_all_, basis_, mixture_.covariance);
    // Each covariance costs a long pass. The search below tries the neighbouring counts in any case.
    const bool weighs_all = all.size() <= kMostDomainsForAllCounts;
    for (const auto& [count, mixture] : std::exchange(tried_, {})) {
      if (count != mixture_.size() && (weighs_all || count == 1)) searcher.weigh(moved(mixture));
    }
    mixture_ = searcher.converge(moved(mixture_));
    if (options_.subgroup_count == 0) {
      searcher.hold_covariance(true);
      const Mixture found = searcher.improve(mixture_, 1);
      searcher.hold_covariance(false);
      mixture_ = found.size() == mixture_.size() ? found : searcher.converge(found);
      if (searcher.best().size() != mixture_.size()) mixture_ = searcher.converge_best();
    }
    take_tried(searcher);
  }

  /// Refits the chosen mixture, and then those with fewer or more components for as long as BIC falls. Heavy
  /// tails have no Laplace likelihood here, so a mixture with those is only tested against a single
  /// component.
  void judge_by(const DomainLikelihood::Basis& laplace, const ReducedDomains& all) {
    if (!on_all_) on_all_ = std::make_unique<SearchState>(all, basis_, on_sample_->fixed);
    const bool has_choice = options_.subgroup_count == 0;
    const auto rival = tried_.upper_bound(1);
    if (mixture_.size() == 1 && (!has_choice || mixture_.tail_df > 0 || rival == tried_.end())) return;
    const auto proposed = std::exchange(tried_, {});
    const bool has_tails = mixture_.tail_df > 0;
    const Index chosen = mixture_.size();
    DomainLikelihood likelihood(laplace, all);
    const auto wins = [&](Mixture start) {
      const double penalty = start.bic + 2 * start.log_likelihood;
      const double nu = std::exchange(start.tail_df, 0);
      if (nu > 0) start.covariance *= nu / (nu - 2);
      auto found = estimate_mixture(all, {basis_, on_all_->fixed.global, 1, as_subgroups(start)}, 1,
                                    &likelihood, tried_.empty() ? -HUGE_VAL : (penalty - mixture_.bic) / 2);
      found.mixture.bic = penalty - 2 * found.mixture.log_likelihood;
      const bool is_best = tried_.empty() || found.mixture.bic < mixture_.bic;
      tried_[start.size()] = found.mixture;
      if (!is_best) return false;
      mixture_ = found.mixture;
      laplace_probabilities_ = std::move(found.probabilities);
      return true;
    };
    wins(mixture_);
    for (const Index step : {-1, 1}) {
      if (!has_choice || has_tails || mixture_.size() != chosen) break;
      for (Index count = chosen + step; proposed.contains(count) && wins(proposed.at(count));) count += step;
    }
    if (has_choice && !tried_.contains(1) && proposed.contains(1)) wins(proposed.at(1));
    if (!std::isfinite(mixture_.bic))
      throw DataError("the subgroups' likelihood cannot be evaluated; use " + spelt("max-subgroups", "1"));
  }

  FoundSubgroups finish(const ReducedDomains& all) {
    if (!on_all_) on_all_ = std::make_unique<SearchState>(all, basis_, on_sample_->fixed);
    job_.stopped(convergence_of(mixture_));
    const bool chooses_count = options_.subgroup_count == 0 && shape_ == Shape::Robust;
    MixtureLikelihood& likelihood = on_all_->likelihood;
    FoundSubgroups found{.basis = basis_,
                         .global = on_all_->fixed.global,
                         .noise = on_all_->fixed.noise,
                         .plain_ratio = plain_ratio_,
                         .modes = chooses_count ? join_modes(likelihood, mixture_) : as_subgroups(mixture_),
                         .weights = on_all_->domains.reduced().set().weights};
    found.membership = place_domains(likelihood, found.modes, laplace_probabilities_);
    found.is_outlier.resize(all.own_size());
    if (shape_ == Shape::Paper) return found;
    found.is_outlier =
        find_outliers(all, found.membership.distances, on_all_->domains.residuals(), found.noise);
    // The halves have the strays too, and must have room for them.
    const MergedModes with_strays = found.modes;
    if (chooses_count) {
      dissolve_strays(found);
    } else {
      fill_empty_subgroups(found);
    }
    if (found.modes.count > 1) {
      job_.stage("stability");
      MixtureLikelihood on_sample = likelihood.on(on_sample_->domains.reduced());
      found.p_value = valley_p_value(on_sample, found.modes);
      found.stability = stability(on_sample_->likelihood, options_, start(mixture_.form), with_strays,
                                  chooses_count && found.p_value <= kSignificantValley);
    }
    found.tried = tried_counts(found.modes.count);
    return found;
  }

 private:
  [[nodiscard]] Mixture start(Covariance form) const {
    Mixture single = single_component(options_.variances ? Covariance::Given : form, sample_.varying());
    if (options_.variances)
      single.covariance = in_basis(basis_, given_components(sample_, *options_.variances).ratio);
    return single;
  }

  [[nodiscard]] FixedParts pooled_parts(const ReducedDomains& domains, const Partition& partition,
                                        const Dense& ratio) const {
    const Pooled pooled = pool(domains, partition, ratio);
    return {pooled.subgroups[0].coefficients.head(domains.global()),
            {options_.variances ? options_.variances->noise : pooled.noise()}};
  }

  /// One mistyped value can spoil beta, and through it all domains' residuals. So beta and the domains' noise
  /// are fitted in turn.
  [[nodiscard]] FixedParts without_subgroups() {
    const Partition together(sample_);
    if (options_.variances)
      return pooled_parts(sample_, together, given_components(sample_, *options_.variances).ratio);
    plain_ratio_ = rough_ratio(sample_);
    FixedParts fixed = pooled_parts(sample_, together, plain_ratio_);
    const bool may_differ = shape_ == Shape::Robust && sample_.sums().family().has_noise;
    for (int round = 0; round < kAlternations && may_differ; ++round) {
      const auto noise = unequal_noise(job_.ranks(), Residuals(sample_, fixed.global));
      if (!noise) break;
      const double before = std::exchange(fixed.noise, *noise).variance;
      if (round > 0 && noise->variance > 0.99 * before) break;
      const WeighedDomains weighed(sample_, fixed.global, fixed.noise);
      fixed.global = pooled_parts(weighed.reduced(), together, rough_ratio(weighed.reduced())).global;
    }
    return fixed;
  }

  /// For the partition that the mixture gives on this state.
  [[nodiscard]] FixedParts with_subgroups(SearchState& state) const {
    const ReducedDomains& domains = state.domains.reduced();
    const Partition partition(domains, state.likelihood.assign(mixture_, mixture_.covariance).labels);
    // The covariance of t effects is larger than their scale matrix.
    const double nu = mixture_.tail_df;
    FixedParts fixed = pooled_parts(domains, partition,
                                    (nu > 0 ? nu / (nu - 2) : 1) * sandwich(basis_, mixture_.covariance));
    if (state.fixed.noise.degrees_of_freedom > 0 || nu > 0) fixed.noise = state.fixed.noise;
    return fixed;
  }

  [[nodiscard]] Mixture with_wanted_count(MixtureSearch& searcher, Mixture best) const {
    return options_.subgroup_count > 0 ? searcher.with_count(std::move(best), options_.subgroup_count) : best;
  }

  [[nodiscard]] Mixture resume(MixtureSearch& searcher, Mixture mixture) const {
    if (options_.subgroup_count > 0) return searcher.converge(std::move(mixture));
    searcher.improve(std::move(mixture), 1);
    return searcher.converge_best();
  }

  void take_tried(const MixtureSearch& searcher) {
    for (const auto& [count, mixture] : searcher.tried()) keep_if_best(tried_, mixture);
  }

  [[nodiscard]] std::vector<TriedCount> tried_counts(Index subgroups) const {
    std::map<Index, TriedCount> counts;
    for (const auto& [count, mixture] : tried_) {
      if (count != mixture_.size()) counts[count] = {count, count, mixture.bic, mixture.log_likelihood};
    }
    counts[subgroups] = {subgroups, mixture_.size(), mixture_.bic, mixture_.log_likelihood};
    std::vector<TriedCount> list;
    list.reserve(counts.size());
    for (const auto& [count, tried] : counts) list.push_back(tried);
    return list;
  }

  static std::vector<Index> labels_without_outliers(const FoundSubgroups& found) {
    auto labels = found.membership.labels;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (found.is_outlier[i]) labels[i] = -1;
    }
    return labels;
  }

  /// For some of the chosen mixture's components.
  [[nodiscard]] Matrix laplace_probabilities_of(const Mixture& fewer) const {
    Matrix kept(laplace_probabilities_.rows(), fewer.size());
    for (Index s = 0; s < fewer.size() && kept.rows() > 0; ++s) {
      Index own = 0;
      (mixture_.centres.rowwise() - fewer.centres.row(s)).rowwise().squaredNorm().minCoeff(&own);
      as_dense(kept).col(s) = as_dense(laplace_probabilities_).col(own);
    }
    for (Index i = 0; i < kept.rows(); ++i) as_dense(kept).row(i) /= as_dense(kept).row(i).sum();
    return kept;
  }

  void dissolve_strays(FoundSubgroups& found) const {
    const Index before = found.modes.count;
    const auto is_kept = remove_strays(job_.ranks(), found.modes, labels_without_outliers(found));
    for (std::size_t i = 0; i < found.is_outlier.size(); ++i) {
      if (!is_kept[found.membership.labels[i]]) found.is_outlier[i] = true;
    }
    if (found.modes.count == before) return;
    found.membership =
        place_domains(on_all_->likelihood, found.modes, laplace_probabilities_of(found.modes.mixture));
  }

  /// A subgroup that was asked for may be the most probable of no domain. It takes the one that suits it
  /// best.
  void fill_empty_subgroups(FoundSubgroups& found) const {
    Communicator& ranks = job_.ranks();
    Membership& membership = found.membership;
    for (Index s = 0; s < found.modes.count; ++s) {
      const auto sizes = count_labels(ranks, labels_without_outliers(found), found.modes.count);
      if (sizes[s] > 0) continue;
      Index best = -1;
      double highest = -1;
      for (Index i = 0; i < std::ssize(membership.labels); ++i) {
        const bool can_move = found.is_outlier[i] || sizes[membership.labels[i]] > 1;
        if (can_move && membership.probabilities(i, s) > highest)
          highest = membership.probabilities(best = i, s);
      }
      const auto offers = all_values(ranks, highest);
      if (best < 0 || std::ranges::max_element(offers) - offers.begin() != ranks.rank()) continue;
      membership.labels[best] = s;
      found.is_outlier[best] = false;
    }
  }

  Job& job_;
  const ReducedDomains& sample_;
  const MixtureOptions& options_;
  Shape shape_;
  Dense basis_, plain_ratio_;
  std::unique_ptr<SearchState> on_sample_, on_all_;
  Mixture mixture_;
  std::map<Index, Mixture> tried_;
  Matrix laplace_probabilities_;  ///< of its components; empty without a Laplace likelihood
};

}  // namespace

FoundSubgroups search_subgroups(Job& job, const ReducedDomains& sample, const ReducedDomains& all,
                                const MixtureOptions& options, Shape shape,
                                const DomainLikelihood::Basis* laplace) {
  job.stage("search");
  SubgroupSearch search(job, sample, options, shape);
  search.search_sample();
  if (sample.size() < all.size()) {
    job.stage("all domains");
    search.extend_to(all);
  }
  if (laplace != nullptr) search.judge_by(*laplace, all);
  return search.finish(all);
}

}  // namespace hetra::diffs
