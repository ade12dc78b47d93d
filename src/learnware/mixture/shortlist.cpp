#include "learnware/mixture/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/operations.hpp"
#include "hetra/threads.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "learnware/mixture/metric.hpp"

namespace hetra::learnware {
namespace {

// The points of one call stay in the CPU's cache.
constexpr Index kBatchValues = Index{1} << 18;

/// Of each of the user's points under these members, which all share the same columns, against the
/// market as a whole. The ratio lets members with different columns be compared.
void write_log_ratios(const Job& job, const CommonMetric& metric, const PointMixture& user,
                      std::span<const Index> members, Matrix& ratios) {
  const auto columns = metric.alignment.members[members[0]].shared_columns();
  const Matrix points = select_columns(user.points, columns);
  std::vector<double> minus_log_background(points.rows());
  for (Index u = 0; u < points.rows(); ++u) {
    for (Index k = 0; k < points.columns(); ++k)
      minus_log_background[u] += metric.minus_log_background(points(u, k), columns[k]);
  }
  while (!members.empty()) {
    job.pulse();
    PointSets batch;
    Index count = 0;
    for (; count < std::ssize(members) && batch.points.rows() * points.columns() < kBatchValues; ++count) {
      const PointMixture& mixture = metric.mixtures[members[count]];
      std::vector<double> log_shares = mixture.shares;
      for (double& share : log_shares) share = std::log(share);
      batch.append(mixture.points, log_shares);
    }
    const Matrix densities = mixture_densities(job.backend(), points, batch);
    for (Index u = 0; u < points.rows(); ++u) {
      for (Index l = 0; l < count; ++l) ratios(u, members[l]) = densities(u, l) + minus_log_background[u];
    }
    members = members.subspan(count);
  }
}

std::vector<Index> best_members(const Job& job, const CommonMetric& metric, const Spec& user_spec,
                                Index size) {
  const PointMixture user = metric.transform(user_spec);
  std::vector<Index> members;
  std::vector<double> dimensions;
  std::map<std::vector<Index>, std::vector<Index>> by_columns;
  for (Index l = 0; l < std::ssize(metric.mixtures); ++l) {
    dimensions.push_back(metric.shared_weight(l));
    if (dimensions[l] == 0) continue;
    members.push_back(l);
    by_columns[metric.alignment.members[l].known].push_back(l);
  }
  if (std::ssize(members) <= size) return members;
  Matrix ratios(user.points.rows(), std::ssize(dimensions));
  for (const auto& [columns, alike] : by_columns) write_log_ratios(job, metric, user, alike, ratios);

  return best_ranked(ratios.rows(), dimensions, size, 1,
                     [&](Index u, std::span<double> row) { std::ranges::copy(ratios.row(u), row.begin()); });
}

}  // namespace

std::vector<Index> best_ranked(Index points, std::span<const double> dimensions, Index size, int threads,
                               const std::function<void(Index, std::span<double>)>& write_ratios) {
  std::vector<Index> members;
  for (Index l = 0; l < std::ssize(dimensions); ++l) {
    if (dimensions[l] > 0) members.push_back(l);
  }
  if (std::ssize(members) <= size) return members;
  // With the same columns in all, the second ranking is the first.
  const bool are_alike =
      std::ranges::all_of(members, [&](Index l) { return dimensions[l] == dimensions[members[0]]; });
  std::vector<std::vector<std::pair<double, Index>>> rankings((are_alike ? 1 : 2) * points);
  parallel_for(threads, std::ssize(rankings), [&](Index k) {
    std::vector<double> ratios(dimensions.size());
    write_ratios(k % points, ratios);
    auto& keys = rankings[k];
    double worst = HUGE_VAL;  // of the best `size` so far
    for (const Index l : members) {
      const double key = k < points ? -ratios[l] : -ratios[l] / dimensions[l];
      if (key > worst) continue;
      keys.emplace_back(key, l);
      if (std::ssize(keys) < 2 * size) continue;
      std::ranges::nth_element(keys, keys.begin() + size - 1);
      keys.resize(size);
      worst = keys.back().first;
    }
    std::ranges::sort(keys);
  });
  std::set<Index> chosen;
  for (Index rank = 0; rank < size; ++rank) {
    for (const auto& ranking : rankings) {
      if (rank == 0 || std::ssize(chosen) < size) chosen.insert(ranking[rank].second);
    }
  }
  return {chosen.begin(), chosen.end()};
}

std::vector<Index> shortlist(const Job& job, std::span<const Learnware> learnwares,
                             std::span<const Index> candidates, const Spec& user_spec, Index size) {
  std::vector<Index> chosen(candidates.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  const auto specs = specs_of(learnwares, candidates);
  ColumnAlignment alignment(specs, user_spec.columns, user_spec.categories, ColumnAlignment::Extent::User);
  std::erase_if(chosen, [&](Index l) { return alignment.members[l].shared == 0; });
  // A bundle's donors were shortlisted once already.
  if (std::count_if(chosen.begin(), chosen.end(), [&](Index l) { return !learnwares[candidates[l]].donor; }) >
      size)
    chosen = best_members(job, CommonMetric(specs, std::move(alignment)), user_spec, size);
  std::stable_sort(chosen.begin(), chosen.end(),
                   [&](Index a, Index b) { return specs[a]->weights < specs[b]->weights; });
  for (Index& place : chosen) place = candidates[place];
  return chosen;
}

}  // namespace hetra::learnware
