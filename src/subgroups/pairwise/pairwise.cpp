#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/staging.hpp"
#include "mixed/inference/fitting.hpp"
#include "numerics/distributions.hpp"
#include "shared/pairs.hpp"
#include "subgroups/fit.hpp"
#include "subgroups/pairwise/agglomeration.hpp"
#include "subgroups/pairwise/domain_gls.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// Their distances take 10 GB of the host's memory.
constexpr Index kMostDomains = 50'000;
// 256 MiB: enough to fill any GPU, and to make a band's start negligible.
constexpr Index kPairsInBand = Index{1} << 25;

/// Domains by name, with runs of digits as numbers. Ties in the merging follow this order, so that the
/// order of the rows cannot change the subgroups.
std::vector<Index> order_by_name(const std::vector<std::string>& names) {
  std::vector<Index> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return strverscmp(names[a].c_str(), names[b].c_str()) < 0; });
  return order;
}

/// What the pairs are compared by, for all ranks' domains in the order of the ranks.
struct Compared {
  std::vector<std::string> names;
  std::vector<double> coefficients, covariances;
  Index first_own = 0;
};

Compared all_estimates(Communicator& ranks, const Sums& sums, const DomainEstimates& estimates,
                       bool standardize) {
  const Index q = sums.varying();
  const Matrix half = Variances::isotropic(1, 0.5, q).effect_covariance;
  Compared own;
  for (Index i = 0; i < sums.size(); ++i) {
    std::ranges::copy(estimates.coefficients.row(i).last(q), std::back_inserter(own.coefficients));
    std::copy_n(standardize ? estimates.covariances.row(i).data() : half.data(), q * q,
                std::back_inserter(own.covariances));
  }
  const auto counts = all_values(ranks, sums.size());
  return {joined(ranks, sums.names), joined(ranks, own.coefficients), joined(ranks, own.covariances),
          std::accumulate(counts.begin(), counts.begin() + ranks.rank(), Index{0})};
}

/// In bands of whole rows of the triangle, so that a GPU holds one band at a time.
std::vector<double> pair_distances(const Job& job, const Compared& compared, Index q,
                                   std::span<const Index> order) {
  const Index domains = std::ssize(order);
  std::vector<double> distances(backend::pair_count(domains));
  if (distances.empty()) return distances;
  backend::Backend& backend = job.backend();
  const Input<> estimates(backend, MatrixView::row_major(compared.coefficients.data(), domains, q), order);
  const Input<> covariances(backend, MatrixView::row_major(compared.covariances.data(), domains, q * q),
                            order);
  const Index most =
      backend.on_host() ? kPairsInBand : std::min(kPairsInBand, job.rows_at_once(sizeof(double)));
  for (Index first = 0; first < domains - 1;) {
    const Index start = backend::pair_index(first, first + 1, domains);
    job.progress(start, std::ssize(distances));
    const Index rest = domains - first;
    const Index leading = std::clamp<Index>(most / rest, 1, rest - 1);
    const Output<> out(backend,
                       std::span(distances).subspan(start, backend::leading_pair_count(leading, rest)));
    backend.pair_distances({estimates.rows()[first], rest, q}, covariances.rows()[first], leading,
                           out.data());
    out.fetch();
    first += leading;
  }
  return distances;
}

std::vector<Index> link_domains(Job& job, const Compared& compared, Index q, double threshold) {
  const auto order = order_by_name(compared.names);
  const Index domains = std::ssize(order);
  job.stage("pair distances");
  auto distances = pair_distances(job, compared, q, order);
  job.stage("merging");
  const auto groups = merge_linked_domains(job, std::move(distances), domains, threshold);
  std::vector<Index> labels(domains);
  for (Index i = 0; i < domains; ++i) labels[order[i]] = groups[i];
  return labels;
}

/// The chance that one pair from the same subgroup is told apart.
double pair_significance(const PairwiseOptions& options, Index pairs) {
  if (options.correction == Correction::None) return options.significance.value_or(0.001);
  return options.significance.value_or(0.05) / static_cast<double>(std::max<Index>(pairs, 1));
}

Index count_comparable(const Context& context, const Summaries& summaries) {
  const Index domains = count_domains(context.ranks(), summaries);
  if (domains > kMostDomains) {
    throw DataError(
        fmt::format("the pairwise method takes at most {} domains, and there are {}; use the mixture method",
                    kMostDomains, domains));
  }
  Job(context, {})
      .require_memory(size_product(backend::pair_count(domains), sizeof(double)),
                      fmt::format("comparing all pairs of {} domains, unlike the mixture method,", domains));
  return domains;
}

struct Linked {
  std::vector<Index> labels;  ///< of this rank's domains
  Notes notes;
  Report report;
};

Linked compare_domains(const Context& context, const Sums& sums, Index domains, const Variances& variances,
                       const PairwiseOptions& options) {
  const Index q = sums.varying();
  const Index pairs = backend::pair_count(domains);
  Job job = Job::collective(context, {WorkKind::Pairs, size_product(pairs, solve_operations(q)),
                                      size_product(pairs, sizeof(double))});
  Communicator& ranks = job.ranks();

  job.stage("domain GLS");
  const DomainEstimates estimates = domain_gls(job, sums, variances);
  require_full_rank(sums, estimates);
  const Compared compared = all_estimates(ranks, sums, estimates, options.standardize);

  // Within a subgroup the squared standardized difference is chi-square with q degrees of freedom.
  const double significance = pair_significance(options, pairs);
  std::vector<Index> labels;
  if (ranks.rank() == 0)
    labels = link_domains(job, compared, q, chi_square_upper_quantile(static_cast<double>(q), significance));
  labels = from_first_rank(ranks, labels);
  Linked linked{{labels.begin() + compared.first_own, labels.begin() + compared.first_own + sums.size()},
                {},
                job.finish()};
  // One pair that is told apart by chance is enough to split its subgroup.
  if (const double by_chance = significance * static_cast<double>(pairs); by_chance > 5) {
    linked.notes.add(
        NoteKind::MultipleComparisons,
        fmt::format(
            "among {} domains up to {:.0f} pairs are told apart by chance, so true subgroups are likely "
            "to be split; use the Bonferroni correction or the mixture method",
            domains, by_chance));
  }
  return linked;
}

/// Puts an earlier step's stages first.
void follow(const Report& earlier, Report& report) {
  report.stages.insert(report.stages.begin(), earlier.stages.begin(), earlier.stages.end());
  report.convergence.include(earlier.convergence);
}

}  // namespace

void PairwiseOptions::validate() const {
  require(!significance || (*significance > 0 && *significance < 1),
          "the significance must lie strictly between 0 and 1");
}

Fit fit_pairwise(const Context& context, const Summaries& summaries, const Variances& variances,
                 const PairwiseOptions& options) {
  return fit_pairwise(context, summaries, MixtureOptions{.variances = variances}, options);
}

Fit fit_pairwise(const Context& context, const Summaries& summaries, const MixtureOptions& estimation,
                 const PairwiseOptions& options) {
  require(estimation.subgroup_count == 0, "the pairwise search finds its own number of subgroups");
  require(summaries.structure().has_effects, "a model without random effects has no subgroups");
  const auto [domains, plan] = context.ranks().together([&] {
    options.validate();
    const Plan found = plan_of(context.ranks(), summaries, estimation);
    return std::pair(count_comparable(context, summaries), found);
  });
  // A mixture gives the variances, and the working model if the domains' own sums do not suffice.
  MixtureOptions given = estimation;
  Fit mixture;
  if (!given.variances || plan.keeps_rows()) mixture = fit_paper_mixture(context, summaries, estimation);
  given.variances = given.variances.value_or(mixture.variances);
  const Linked linked = together_with_fallback(context, [&, domains = domains] {
    return compare_domains(context, mixture.working ? *mixture.working : summaries.sums(), domains,
                           *given.variances, options);
  });
  Fit fit = fit_given_partition(context, summaries, given, linked.labels);
  std::erase_if(fit.notes, [](const Note& note) { return note.kind == NoteKind::VaryingGlobal; });
  fit.notes.add(linked.notes);
  if (!estimation.variances) fit.variance_parameters = mixture.variance_parameters;
  Report report = linked.report;
  report.stages.push_back(fit.report.stages.back());
  report.convergence = fit.report.convergence;
  follow(mixture.report, report);
  fit.report = std::move(report);
  if (estimation.variances) return fit;
  fit.covariance = mixture.covariance;
  // Its notes on the variances still hold; those on its own subgroups' terms do not.
  for (const Note& note : mixture.notes) {
    if (note.kind != NoteKind::HeldTerm && std::ranges::count(fit.notes, note.text, &Note::text) == 0)
      fit.notes.push_back(note);
  }
  fit.notes.add(
      NoteKind::BorrowedVariances,
      fmt::format("the variances are those of a mixture fit with {} subgroups", mixture.subgroups.size()));
  return fit;
}

}  // namespace hetra::diffs
