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

/// Whether each gap is a whole number of steps, as nearly as months are.
bool is_evenly_spaced(const ReducedDomains& domains, double step) {
  const GroupedRows rows = in_time_order(domains.sums());
  const auto& times = domains.sums().kept.times;
  const auto is_uneven = [&](Index one, Index next) {
    const double steps = (times[next] - times[one]) / step;
    return std::abs(steps - std::max(1.0, std::round(steps))) > 0.11;
  };
  const auto has_uneven = [&](Index domain) {
    return std::ranges::adjacent_find(rows[domain], is_uneven) != rows[domain].end();
  };
  return domains.ranks().total(std::ranges::count_if(domains.set().chosen, has_uneven)) == 0;
}

}  // namespace

std::optional<RepeatedTime> Summaries::repeated_time() const {
  return sums().kept.times.empty() ? std::nullopt : first_repeat(sums(), in_time_order(sums()));
}

double typical_gap(const ReducedDomains& sample, Errors errors) {
  const GroupedRows rows = in_time_order(sample.sums());
  if (const auto repeat = first_repeat(sample.sums(), rows))
    throw DataError(fmt::format("domain '{}' has two rows at the time {}", repeat->domain, repeat->time));
  std::vector<double> medians;
  for (const Index domain : sample.set().chosen) {
    auto gaps = picked(sample.sums().kept.times, rows[domain]);
    std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
    if (gaps.size() > 1) medians.push_back(median({gaps.begin() + 1, gaps.end()}));
  }
  medians = joined(sample.ranks(), medians);
  if (medians.empty() && errors == Errors::Ar1)
    throw DataError("too few domains have two rows for their serial correlation to be estimated");
  return medians.empty() ? 0 : median(std::move(medians));
}

Estimate estimate_serial(const std::function<Estimate(const Estimand&)>& estimate, Estimand estimand,
                         Errors errors, const ReducedDomains& domains) {
  constexpr double kNoGain = 1e-6;
  Estimate serial = estimate(estimand);
  Estimand without = estimand;
  without.form = serial.components.form;
  const double gap = std::exchange(without.typical_gap, 0);
  Estimate independent = estimate(without);
  if (independent.deviance - serial.deviance <= kNoGain && is_evenly_spaced(domains, gap)) {
    estimand.correlation.step = gap;
    serial = estimate(estimand);
  }
  if (independent.deviance - serial.deviance <= (errors == Errors::Auto ? std::log(domains.rows()) : kNoGain))
    return independent;
  if (estimand.correlation.step == 0 &&
      std::log(serial.components.correlation.time / gap) > kLongestTime - 0.01) {
    serial.components.notes.add(
        NoteKind::Boundary,
        "boundary fit: the autocorrelation is at its upper limit. The noise is a random walk, so its "
        "variance and that of the domains' levels cannot be told apart");
  }
  return serial;
}

}  // namespace hetra::diffs
