#include <fmt/core.h>

#include <algorithm>
#include <boost/math/distributions/chi_squared.hpp>
#include <cstring>
#include <numeric>

#include "core/checks.hpp"
#include "core/staging.hpp"
#include "diffs/domain_gls.hpp"
#include "diffs/merging.hpp"
#include "diffs/pooling.hpp"
#include "shared/pairs.hpp"

namespace hetra::diffs {
namespace {

/// Domains by name, with runs of digits as numbers. Ties in the merging follow this order, so that the
/// order of the rows cannot change the subgroups.
std::vector<Index> order_by_name(const std::vector<std::string>& names) {
  std::vector<Index> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return strverscmp(names[a].c_str(), names[b].c_str()) < 0; });
  return order;
}

std::vector<double> pair_distances(backend::Backend& backend, const DomainEstimates& estimates, Index varying,
                                   const std::vector<Index>& order) {
  std::vector<double> distances(backend::pair_count(std::ssize(order)));
  if (distances.empty()) return distances;
  Matrix coefficients(0, varying);
  Matrix covariances(0, varying * varying);
  for (const Index domain : order) {
    coefficients.append_row(estimates.coefficients.row(domain).last(varying));
    covariances.append_row(estimates.covariances.row(domain));
  }
  const Output<> out(backend, distances);
  backend.pair_distances(Input<>(backend, coefficients).rows(), Input<>(backend, covariances).data(),
                         out.data());
  out.fetch();
  return distances;
}

double chi_square_upper_quantile(Index freedom, double probability) {
  return quantile(complement(boost::math::chi_squared(static_cast<double>(freedom)), probability));
}

/// The chance that one pair from the same subgroup is told apart.
double pair_significance(const PairwiseOptions& options, Index pairs) {
  if (options.correction == Correction::None) return options.significance.value_or(0.001);
  return options.significance.value_or(0.05) / static_cast<double>(std::max<Index>(pairs, 1));
}

void require_room_for_pairs(const Summaries& summaries) {
  require_rows(summaries);
  require_memory(
      size_product(backend::pair_count(summaries.domains()), sizeof(double)),
      fmt::format("comparing all pairs of {} domains, unlike the mixture method,", summaries.domains()));
}

}  // namespace

void PairwiseOptions::validate() const {
  require(!significance || (*significance > 0 && *significance < 1),
          "the significance must lie strictly between 0 and 1");
}

Fit fit_pairwise(const Context& context, const Summaries& summaries, const Variances& variances,
                 const PairwiseOptions& options) {
  const Index domains = summaries.domains();
  const Index q = std::ssize(summaries.terms().varying);
  const Index pairs = backend::pair_count(domains);
  options.validate();
  variances.validate(q);
  require_room_for_pairs(summaries);
  Job job(context, size_product(pairs, q + 3, q + 3, q + 3) / 6);

  job.stage("domain GLS");
  DomainEstimates estimates = domain_gls(job.backend(), summaries, variances);
  require_full_rank(summaries, estimates);
  if (!options.standardize) {
    const Matrix half = Variances::isotropic(1, 0.5, q).effect_covariance;
    for (Index i = 0; i < domains; ++i) std::copy_n(half.data(), q * q, estimates.covariances.row(i).begin());
  }

  job.stage("pair distances");
  const auto order = order_by_name(summaries.names());
  auto distances = pair_distances(job.backend(), estimates, q, order);

  job.stage("merging");
  // Within a subgroup the squared standardized difference is chi-square with q degrees of freedom.
  const double significance = pair_significance(options, pairs);
  const auto groups =
      merge_linked_domains(job, std::move(distances), domains, chi_square_upper_quantile(q, significance));
  std::vector<Index> labels(domains);
  for (Index i = 0; i < domains; ++i) labels[order[i]] = groups[i];

  job.stage("pooling");
  const ReducedDomains reduced(job.backend(), summaries);
  Fit fit = pooled_fit(summaries, reduced, Partition(reduced, labels), given_components(variances));
  fit.variances = variances;
  // One pair that is told apart by chance is enough to split its subgroup.
  if (const double by_chance = significance * static_cast<double>(pairs); by_chance > 5) {
    fit.notes.push_back(fmt::format(
        "among {} domains up to {:.0f} pairs are told apart by chance, so true subgroups are likely "
        "to be split; use the Bonferroni correction or the mixture method",
        domains, by_chance));
  }
  fit.report = job.finish();
  return fit;
}

Fit fit_pairwise(const Context& context, const Summaries& summaries, const MixtureOptions& estimation,
                 const PairwiseOptions& options) {
  if (estimation.variances) return fit_pairwise(context, summaries, *estimation.variances, options);
  options.validate();
  require_room_for_pairs(summaries);
  const Fit mixture = fit_mixture(context, summaries, estimation);
  Fit fit = fit_pairwise(context, summaries, mixture.variances, options);
  fit.covariance = mixture.covariance;
  fit.notes.push_back(
      fmt::format("the variances are those of a mixture fit with {} subgroups", mixture.subgroups.size()));
  fit.report.stages.insert(fit.report.stages.begin(), mixture.report.stages.begin(),
                           mixture.report.stages.end() - 1);
  return fit;
}

}  // namespace hetra::diffs
