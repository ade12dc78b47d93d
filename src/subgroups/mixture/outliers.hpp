#pragma once

#include "subgroups/mixture/domain_noise.hpp"

namespace hetra::diffs {

/// Collective. For each of all own domains, whether it is too far from its subgroup for normal effects, or
/// far noisier than the others. `distances` are squared, and standardised.
std::vector<bool> find_outliers(const ReducedDomains& domains, std::span<const double> distances,
                                const Residuals& residuals, const Noise& noise);

}  // namespace hetra::diffs
