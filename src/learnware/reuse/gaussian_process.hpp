// Gaussian-process regression about a baseline b, with a kernel K from variance_grid.hpp:
//   r = y - b ~ N(0, sigma^2 C),     C = I + K.
// Integrating sigma out leaves the evidence -(n log r'C^-1 r + log |C|) / 2 for n rows.
#pragma once

#include "learnware/reuse/variance_grid.hpp"

namespace hetra::learnware {

ProcessFit fit_gaussian_process(const Job& job, std::span<const KernelPart> parts,
                                std::span<const Baseline> baselines, const Eigen::VectorXd& values,
                                double bonus_for_none);

}  // namespace hetra::learnware
