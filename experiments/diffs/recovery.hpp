// How well a fit recovers a simulation's subgroups.
#pragma once

#include <span>
#include <vector>

#include "hetra/diffs.hpp"

namespace hetra::experiments {

/// Of domains [begin, end), named by their numbers.
diffs::Summaries summarise(const Context& context, const diffs::Simulation& simulation, Index begin,
                           Index end);

/// 2 I / (H + H'), and 1 for two partitions that each have one group.
double normalized_mutual_information(std::span<const Index> first, std::span<const Index> second);

/// The share of domains in the wrong subgroup, when found and true subgroups are paired one to one, largest
/// overlap first. That can only overstate the error of the best pairing.
double misassigned(std::span<const Index> found, std::span<const Index> truth);

/// Each domain's most probable subgroup under the true parameters: no method does better on average.
std::vector<Index> oracle_labels(const diffs::Summaries& summaries, const diffs::Simulation& truth);

}  // namespace hetra::experiments
