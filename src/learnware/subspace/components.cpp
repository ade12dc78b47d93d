#include "learnware/subspace/components.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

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

std::vector<double> given_weights(const MarketColumns& market,
                                  const std::map<std::string, double>& by_column) {
  std::vector<double> weights(market.components.size());
  for (const auto& [name, weight] : by_column) {
    const Index column = match_columns({&name, 1}, market.names)[0];
    if (column < 0) throw DataError("no learnware has the column '" + name + "', which is given a weight");
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const auto& columns = market.components[k].columns;
      if (!std::binary_search(columns.begin(), columns.end(), column)) continue;
      if (weights[k] > 0 && weights[k] != weight)
        throw DataError("the component of '" + name + "' is given two weights");
      weights[k] = weight;
    }
  }
  std::replace(weights.begin(), weights.end(), 0.0, 1.0);
  return weights;
}

// The weights are max(0, level - loss / (2 penalty * mean loss)), at the level that gives them mean one.
std::vector<double> learnt_weights(std::span<const double> losses, double penalty) {
  const auto count = static_cast<double>(losses.size());
  const double unit = 2 * penalty * std::accumulate(losses.begin(), losses.end(), 0.0) / count;
  std::vector<double> weights(losses.size(), 1);
  if (!std::isnormal(unit)) return weights;
  std::vector<double> rising(losses.begin(), losses.end());
  std::sort(rising.begin(), rising.end());
  double level = HUGE_VAL;
  double sum = count;
  for (std::size_t k = 0; k < rising.size(); ++k) {
    sum += rising[k] / unit;
    level = std::min(level, sum / static_cast<double>(k + 1));
  }
  for (std::size_t k = 0; k < weights.size(); ++k) weights[k] = std::max(level - losses[k] / unit, 1e-6);
  return weights;
}

}  // namespace hetra::learnware
