#include "learnware/mixture/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/operations.hpp"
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

/// Each of the user's points ranks the members twice: by the log ratio, which favours many shared columns,
/// and by that for each dimension, which favours few. Ranks are admitted in turn, and the first always.
std::vector<Index> best_members(const Job& job, const CommonMetric& metric, const Spec& need, Index size) {
  const PointMixture user = metric.transform(need);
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

  std::vector<std::vector<Index>> rankings;
  for (const bool for_each_dimension : {false, true}) {
    for (Index u = 0; u < ratios.rows(); ++u) {
      const auto key = [&](Index l) {
        return std::pair(-ratios(u, l) / (for_each_dimension ? dimensions[l] : 1), l);
      };
      auto& ranking = rankings.emplace_back(size);
      std::partial_sort_copy(members.begin(), members.end(), ranking.begin(), ranking.end(),
                             [&](Index a, Index b) { return key(a) < key(b); });
    }
  }
  std::set<Index> chosen;
  for (Index rank = 0; rank < size; ++rank) {
    for (const auto& ranking : rankings) {
      if (rank == 0 || std::ssize(chosen) < size) chosen.insert(ranking[rank]);
    }
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace

std::vector<Index> shortlist(const Job& job, std::span<const Learnware> learnwares, const Spec& need,
                             Index size) {
  std::vector<Index> chosen(learnwares.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  const auto specs = specs_of(learnwares, chosen);
  ColumnAlignment alignment(specs, need.columns, need.categories, ColumnAlignment::Extent::User);
  std::erase_if(chosen, [&](Index l) { return alignment.members[l].shared == 0; });
  // A bundle's donors were shortlisted once already.
  if (std::count_if(chosen.begin(), chosen.end(), [&](Index l) { return !learnwares[l].donor; }) > size)
    chosen = best_members(job, CommonMetric(specs, std::move(alignment)), need, size);
  std::stable_sort(chosen.begin(), chosen.end(),
                   [&](Index a, Index b) { return specs[a]->weights < specs[b]->weights; });
  return chosen;
}

}  // namespace hetra::learnware
