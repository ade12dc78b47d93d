// What a market can tell about its columns from the specifications alone.
#pragma once

#include <span>
#include <vector>

#include "hetra/subspace.hpp"
#include "learnware/learnwares.hpp"

namespace hetra::learnware {

struct Component {
  std::vector<Index> columns;     ///< among the market's
  std::vector<Index> learnwares;  ///< those that take them
};

struct MarketColumns {
  std::vector<std::string> names;  ///< sorted, so that no table's column order matters
  std::vector<double> scale;
  std::vector<Component> components;
  std::vector<std::vector<Index>> places;  ///< for each learnware, where its columns are among `names`
};

MarketColumns find_components(std::span<const Learnware> learnwares, Scaling scaling);

/// For each component, from weights under the names of columns.
std::vector<double> given_weights(const MarketColumns& market,
                                  const std::map<std::string, double>& by_column);

/// See `SubspaceOptions::weight_penalty`. None is quite zero, so that every point keeps a consensus.
std::vector<double> learnt_weights(std::span<const double> losses, double penalty);

}  // namespace hetra::learnware
