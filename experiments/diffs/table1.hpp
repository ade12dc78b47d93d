// Table 1 of the DiffS paper, by its authors' protocol.
#pragma once

#include <span>

#include "hetra/diffs.hpp"

namespace hetra::experiments {

/// 2 I / (H + H'), and 1 for two partitions that each have one group.
double normalized_mutual_information(std::span<const Index> first, std::span<const Index> second);

struct Recovery {
  double subgroups = 0;
  double subgroups_deviation = 0;  ///< between replicates
  double nmi = 0;
};

/// Means over replicates with seeds from `options.seed` on. Each fits 70% of the domains with the true
/// variances. The others join the centre nearest their own estimate, and NMI is taken over all.
Recovery measure_recovery(const Context& context, diffs::SimulationOptions options, Index repeats);

}  // namespace hetra::experiments
