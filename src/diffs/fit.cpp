// The fits that estimate variances: the mixture search, and a given partition.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "diffs/covariance_forms.hpp"
#include "diffs/mixture_search.hpp"
#include "diffs/reml.hpp"
#include "hetra/spelling.hpp"
#include "support/hash.hpp"
#include "support/packet.hpp"
#include "support/random.hpp"

namespace hetra::diffs {
namespace {

// Of the search with the fit of beta and the noise. They end sooner once the partition stays.
constexpr int kAlternations = 3;

/// A fit makes some thousands of passes over a sample, which stay on the host. Over all domains it makes
/// about 160, and most of those only weigh the mixture's components, which is a small part of a whole pass.
Work fitting_work(const Summaries& summaries) {
  const Index domains = summaries.domains() < kLeastDomainsForGpu ? 0 : summaries.domains();
  const Terms& terms = summaries.terms();
  return {WorkKind::DomainTasks,
          size_product(domains, 40, pass_operations(std::ssize(terms.global), std::ssize(terms.varying))),
          size_product(domains, summaries.grams().columns(), sizeof(double)), 160};
}

/// This rank's part of up to `count` domains, chosen and ordered by a hash of their names, so that neither
/// the rows' order nor the ranks matter.
std::vector<Index> sample_domains(Communicator& ranks, const Summaries& summaries, Index count,
                                  std::uint64_t seed) {
  const std::uint64_t multiplier = random_stream(seed, 0)() | 1;
  std::vector<std::pair<std::uint64_t, Index>> keyed(summaries.domains());
  for (Index i = 0; i < summaries.domains(); ++i)
    keyed[i] = {stable_hash(summaries.names()[i]) * multiplier, i};
  std::vector<std::uint64_t> keys(std::min(count, summaries.domains()));
  std::partial_sort(keyed.begin(), keyed.begin() + std::ssize(keys), keyed.end());
  for (std::size_t k = 0; k < keys.size(); ++k) keys[k] = keyed[k].first;
  auto all = joined(ranks, keys);
  const auto last = all.begin() + std::min(count, std::ssize(all)) - 1;
  std::nth_element(all.begin(), last, all.end());
  std::vector<Index> chosen;
  for (std::size_t k = 0; k < keys.size() && keys[k] <= *last; ++k) chosen.push_back(keyed[k].second);
  return chosen;
}

Convergence convergence_of(const Mixture& mixture) {
  if (mixture.has_converged) return {true, "EM's likelihood settled"};
  return {false, "EM stopped at its limit, so the subgroups may not be the most likely; raise " +
                     spelt("max-rounds")};
}

/// A mixture with the global coefficients and the noise variance that it was fitted for.
struct SearchState {
  Eigen::VectorXd global;
  double noise = 0;
  Mixture mixture;
};

/// All domains, and a sample of them on which everything that needs many passes is done first.
class Fitting {
 public:
  Fitting(const Context& context, const Summaries& summaries, const MixtureOptions& options)
      : summaries_(summaries),
        options_(options),
        job_(Job::collective(context, fitting_work(summaries))),
        chosen_(sample_domains(job_.ranks(), summaries, options.sample, options.seed)),
        sample_(job_, summaries, chosen_),
        all_(job_, summaries),
        basis_(standard_basis(sample_, options.variances ? Covariance::Auto : options.covariance)) {}

  Assignment search() {
    job_.stage("search");
    SearchState state = search_sample();
    if (sample_.size() < all_.size()) {
      job_.stage("all domains");
      extend_to_all(state);
    }
    job_.stopped(convergence_of(state.mixture));
    return assign(all_, state);
  }

  Fit finish(std::span<const Index> labels, Covariance isotropic) {
    job_.stage("REML");
    const Partition partition(all_, labels);
    const Components components =
        options_.variances ? given_components(*options_.variances) : final_components(partition, isotropic);
    job_.stage("pooling");
    Fit fit = pooled_fit(summaries_, all_, partition, components);
    if (options_.variances) fit.variances = *options_.variances;
    job_.stopped(components.convergence);
    fit.report = job_.finish();
    if (const auto note = note_on(fit.report.convergence)) fit.notes.add(note->kind, note->text);
    return fit;
  }

 private:
  [[nodiscard]] Assignment assign(const ReducedDomains& domains, const SearchState& state) const {
    return MixtureLikelihood(domains, basis_, state.global, state.noise)
        .assign(state.mixture, state.mixture.covariance);
  }

  /// Fits beta and the noise for a partition, and keeps the mixture where it is in the data's units.
  void update_fixed_parts(const ReducedDomains& domains, const Partition& partition, const Dense& ratio,
                          SearchState& state) const {
    const Pooled pooled = pool(domains, partition, ratio);
    const double noise = options_.variances ? options_.variances->noise : pooled.best_noise();
    state.mixture.centres *= std::sqrt(state.noise / noise);
    state.mixture.covariance *= state.noise / noise;
    state.global = pooled.subgroups[0].coefficients.head(domains.global());
    state.noise = noise;
  }

  [[nodiscard]] Dense first_ratio(const Partition& one_subgroup) const {
    return options_.variances ? given_components(*options_.variances).ratio
                              : rough_ratio(job_, sample_, one_subgroup);
  }

  Mixture first_search(MixtureSearch& searcher) const {
    if (options_.variances) {
      const Dense known = in_basis(basis_, given_components(*options_.variances).ratio);
      return searcher.improve(single_component(Covariance::Given, known), 3);
    }
    return searcher.search(options_.covariance, sample_.varying());
  }

  /// Without subgroups the effects absorb the centres' spread, so beta and the noise come out right at once,
  /// unless a column that is constant within domains goes with the subgroups. For that case the two
  /// alternate.
  [[nodiscard]] SearchState search_sample() const {
    std::vector<Index> labels(sample_.own_size());
    SearchState state;
    for (int round = 0; round < kAlternations; ++round) {
      const Partition partition(sample_, labels);
      update_fixed_parts(sample_, partition,
                         round == 0 ? first_ratio(partition) : sandwich(basis_, state.mixture.covariance),
                         state);
      MixtureLikelihood likelihood(sample_, basis_, state.global, state.noise);
      MixtureSearch searcher(job_, likelihood, options_);
      state.mixture = round == 0 ? first_search(searcher) : searcher.improve(state.mixture, 1);
      auto found = likelihood.assign(state.mixture, state.mixture.covariance).labels;
      const bool has_changed = Partition(sample_, found).subgroup_of != partition.subgroup_of;
      if (job_.ranks().total(static_cast<Index>(has_changed)) == 0) break;
      labels = std::move(found);
    }
    return state;
  }

  /// Subgroups that are too rare for the sample can still be born here. The covariance is held meanwhile,
  /// which saves a factorisation for each domain in every round.
  void extend_to_all(SearchState& state) const {
    update_fixed_parts(all_, Partition(all_, assign(all_, state).labels),
                       sandwich(basis_, state.mixture.covariance), state);
    MixtureLikelihood likelihood(all_, basis_, state.global, state.noise);
    MixtureSearch searcher(job_, likelihood, options_);
    Mixture held = searcher.converge(state.mixture);
    held.form = Covariance::Given;
    held = searcher.improve(held, 1);
    const bool has_changed = held.size() != state.mixture.size();
    held.form = state.mixture.form;
    state.mixture = has_changed ? searcher.converge(held) : held;
  }

  [[nodiscard]] Components final_components(const Partition& partition, Covariance isotropic) const {
    std::vector<Index> labels(chosen_.size());
    std::transform(chosen_.begin(), chosen_.end(), labels.begin(),
                   [&](Index i) { return partition.subgroup_of[i]; });
    const bool is_whole = sample_.size() == all_.size();
    // With many small subgroups, a sample would hold too few domains that share one.
    const bool starts_on_sample = is_whole || 2 * partition.size() < sample_.size();
    Components components =
        starts_on_sample
            ? estimate_components(job_, sample_, Partition(sample_, labels), options_.covariance, isotropic)
            : estimate_components(job_, all_, partition, options_.covariance, isotropic);
    if (starts_on_sample && !is_whole) components = refine_components(job_, all_, partition, components);
    settle_boundary(all_, summaries_.terms(), components);
    if (all_.within().isZero(0)) {
      components.notes.add(
          NoteKind::Unidentified,
          "each domain's own varying terms fit it exactly, so the noise is hard to tell from the effects");
    }
    return components;
  }

  const Summaries& summaries_;
  const MixtureOptions& options_;
  Job job_;
  std::vector<Index> chosen_;
  ReducedDomains sample_, all_;
  Dense basis_;
};

void require_fittable(Communicator& ranks, const Summaries& summaries, const MixtureOptions& options) {
  options.validate();
  if (options.variances) options.variances->validate(std::ssize(summaries.terms().varying));
  count_domains(ranks, summaries);
  require_agreement(ranks, "options", options.covariance, options.max_subgroups, options.max_rounds,
                    options.sample, options.seed, options.variances ? options.variances->noise : 0);
}

Fit fit_labels(const Context& context, const Summaries& summaries, const MixtureOptions& options,
               std::span<const Index> labels) {
  return together_with_fallback(context, [&] {
    require_fittable(context.ranks(), summaries, options);
    require(std::ssize(labels) == summaries.domains(), "each domain needs one label");
    return Fitting(context, summaries, options).finish(labels, Covariance::Isotropic);
  });
}

}  // namespace

void MixtureOptions::validate() const {
  require(covariance != Covariance::Given || variances, "a given covariance needs the variances");
  require(max_subgroups >= 1 && max_subgroups <= 1000, "the most subgroups must be between 1 and 1000");
  require(max_rounds >= 1, "EM needs at least one round");
  require(sample >= 2, "the sample needs at least 2 domains");
}

Fit fit_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options) {
  return together_with_fallback(context, [&] {
    require_fittable(context.ranks(), summaries, options);
    Fitting fitting(context, summaries, options);
    Assignment assignment{std::vector<Index>(summaries.domains()),
                          std::vector<double>(summaries.domains(), 1)};
    if (options.max_subgroups > 1) assignment = fitting.search();
    Fit fit = fitting.finish(assignment.labels, Covariance::ScaledIsotropic);
    fit.probability = std::move(assignment.probability);
    if (options.max_subgroups > 1 && std::ssize(fit.subgroups) == options.max_subgroups) {
      fit.notes.add(NoteKind::SubgroupLimit,
                    fmt::format("the search stopped at its limit of {} subgroups", options.max_subgroups));
    }
    return fit;
  });
}

Fit fit_partition(const Context& context, const Summaries& summaries, const Variances& variances,
                  std::span<const Index> labels) {
  return fit_labels(context, summaries, {.variances = variances}, labels);
}

Fit fit_partition(const Context& context, const Summaries& summaries, Covariance covariance,
                  std::span<const Index> labels) {
  return fit_labels(context, summaries, {.covariance = covariance}, labels);
}

}  // namespace hetra::diffs
