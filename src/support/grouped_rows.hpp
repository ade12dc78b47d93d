#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::diffs {

/// The values of these rows. Without any values, there are none.
template <class T>
std::vector<T> picked(const std::vector<T>& values, std::span<const Index> rows) {
  std::vector<T> chosen(values.empty() ? 0 : rows.size());
  for (std::size_t k = 0; k < chosen.size(); ++k) chosen[k] = values[rows[k]];
  return chosen;
}

/// Group g has the rows order[starts[g]] to order[starts[g + 1] - 1].
struct GroupedRows {
  std::vector<Index> order, starts;

  /// By a counting sort, and then by any times. Rows of the group -1 are left out.
  GroupedRows(std::span<const Index> group_of, Index groups, std::span<const double> times = {})
      : starts(groups + 1) {
    for (const Index group : group_of) starts[group + 1] += group >= 0 ? 1 : 0;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    order.resize(starts.back());
    auto next = starts;
    for (Index row = 0; row < std::ssize(group_of); ++row) {
      if (group_of[row] >= 0) order[next[group_of[row]]++] = row;
    }
    for (Index group = 0; group < groups && !times.empty(); ++group)
      std::sort(order.begin() + starts[group], order.begin() + starts[group + 1],
                [&](Index a, Index b) { return times[a] < times[b]; });
  }

  [[nodiscard]] std::span<const Index> operator[](Index group) const {
    return std::span(order).subspan(starts[group], starts[group + 1] - starts[group]);
  }
};

}  // namespace hetra::diffs
