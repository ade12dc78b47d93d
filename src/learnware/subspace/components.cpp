#include "learnware/subspace/components.hpp"

#include <algorithm>
#include <map>

namespace hetra::learnware {
namespace {

void collect_names(std::span<const Learnware> learnwares, MarketColumns& market) {
  std::vector<std::string> seen;
  for (const Learnware& learnware : learnwares) {
    auto& places = market.places.emplace_back(match_columns(learnware.spec.columns, seen));
    for (std::size_t j = 0; j < places.size(); ++j) {
      if (places[j] >= 0) continue;
      places[j] = std::ssize(seen);
      seen.push_back(learnware.spec.columns[j]);
    }
  }
  market.names = seen;
  std::sort(market.names.begin(), market.names.end());
  const auto sorted_place = match_columns(seen, market.names);
  for (auto& places : market.places) {
    for (Index& place : places) place = sorted_place[place];
  }
}

/// The paper divides each column by its largest magnitude, which a market never sees. The points are means,
/// so they understate it for a column that is rarely far from zero; three deviations make up for that.
double likely_magnitude(const Spec& spec, Index column) {
  double largest = 3 * spec.deviation[column];
  for (Index i = 0; i < spec.points.rows(); ++i)
    largest = std::max(largest, std::abs(spec.points(i, column)));
  return largest;
}

}  // namespace

MarketColumns find_components(std::span<const Learnware> learnwares, Scaling scaling) {
  MarketColumns market;
  collect_names(learnwares, market);
  market.scale.assign(market.names.size(), scaling == Scaling::Auto ? 0 : 1);
  std::vector<std::vector<Index>> takers(market.names.size());
  for (Index i = 0; i < std::ssize(learnwares); ++i) {
    for (Index j = 0; j < std::ssize(market.places[i]); ++j) {
      const Index column = market.places[i][j];
      takers[column].push_back(i);
      if (scaling == Scaling::Auto)
        market.scale[column] = std::max(market.scale[column], likely_magnitude(learnwares[i].spec, j));
    }
  }
  std::map<std::vector<Index>, std::vector<Index>> columns_by_takers;
  for (Index column = 0; column < std::ssize(takers); ++column)
    columns_by_takers[takers[column]].push_back(column);
  for (const auto& [owners, columns] : columns_by_takers) market.components.push_back({columns, owners});
  return market;
}

}  // namespace hetra::learnware
