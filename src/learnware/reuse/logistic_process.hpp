// Gaussian-process classification about a baseline b, with a kernel K from variance_grid.hpp. Each class's
// score is its baseline plus a process of its own, and a row's probabilities are the softmax of its scores.
// So a label moves the log odds, and one rare event is as little of a surprise as its probability says.
#pragma once

#include "learnware/reuse/variance_grid.hpp"

namespace hetra::learnware {

/// `labels` are places among the baselines' columns, of which there are at least two.
ProcessFit fit_logistic_process(const Job& job, std::span<const KernelPart> parts,
                                std::span<const Baseline> baselines, std::span<const Index> labels,
                                double bonus_for_none);

}  // namespace hetra::learnware
