#include "mixed/solver/serial_correlation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

GroupedRows in_time_order(const Sums& sums) {
  return {sums.kept.domains.of_row, sums.size(), sums.kept.times};
}

std::optional<RepeatedTime> first_repeat(const Sums& sums, const GroupedRows& rows) {
  for (Index domain = 0; domain < sums.size() && !sums.kept.times.empty(); ++domain) {
    const auto repeat =
        std::ranges::adjacent_find(rows[domain], {}, [&](Index i) { return sums.kept.times[i]; });
    if (repeat != rows[domain].end()) return RepeatedTime{sums.names[domain], sums.kept.times[*repeat]};
  }
  return std::nullopt;
}

/// About the median time from one row of a domain to its next; 0 if no domain has two.
double typical_gap(const ReducedDomains& domains, const GroupedRows& rows) {
  std::vector<double> medians;
  for (const Index domain : domains.set().chosen) {
    auto gaps = picked(domains.sums().kept.times, rows[domain]);
    std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
    if (gaps.size() > 1) medians.push_back(median({gaps.begin() + 1, gaps.end()}));
  }
  medians = joined(domains.ranks(), medians);
  return medians.empty() ? 0 : median(std::move(medians));
}

}  // namespace

std::optional<RepeatedTime> Summaries::repeated_time() const {
  return sums().kept.times.empty() ? std::nullopt : first_repeat(sums(), in_time_order(sums()));
}

double estimate_correlation_time(const Sampled& domains, std::span<const Index> labels,
                                 const Criterion& criterion, Estimand estimand, Errors errors, Notes& notes) {
  const GroupedRows rows = in_time_order(domains.all.sums());
  if (const auto repeat = first_repeat(domains.all.sums(), rows))
    throw DataError(fmt::format("domain '{}' has two rows at the time {}", repeat->domain, repeat->time));
  const double gap = estimand.typical_gap = typical_gap(domains.sample, rows);
  if (gap == 0 && errors == Errors::Ar1)
    throw DataError("too few domains have two rows for their serial correlation to be estimated");
  if (gap == 0) return 0;

  MixedLikelihood likelihood(domains.all, labels, {criterion, true});
  const Estimate best = estimate_components(likelihood, domains.sample, labels, estimand);
  estimand.form = best.components.form;
  estimand.typical_gap = 0;
  const double gain =
      estimate_components(likelihood, domains.sample, labels, estimand).deviance - best.deviance;
  if (gain <= (errors == Errors::Auto ? std::log(domains.all.rows()) : 1e-6)) return 0;
  const double time = best.components.correlation_time;
  if (std::log(time / gap) > kLongestTime - 0.01) {
    notes.add(NoteKind::Boundary,
              "boundary fit: the autocorrelation is at its upper limit. The noise is a random walk, so its "
              "variance and that of the domains' levels cannot be told apart");
  }
  return time;
}

}  // namespace hetra::diffs
