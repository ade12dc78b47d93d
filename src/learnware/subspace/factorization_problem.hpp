// From a market's specifications to the factorization that a back end solves.
#pragma once

#include "core/job.hpp"
#include "learnware/subspace/components.hpp"

namespace hetra::learnware {

/// The scaled slices of every point, their weights, and the two graphs that tie them together.
backend::FactorizationProblem pose_factorization(const Job& job, std::span<const Learnware> learnwares,
                                                 const MarketColumns& market, const SubspaceOptions& options);

inline MatrixView slices_of(const backend::FactorizationProblem::Component& component) {
  return MatrixView::row_major(component.values.data(), component.slices, component.width);
}

/// That problem's `consensus`. Row i averages the slices of slice i's point, by their components' weights.
backend::SparseRows consensus_matrix(std::span<const Learnware> learnwares, const MarketColumns& market,
                                     std::span<const double> component_weights);

}  // namespace hetra::learnware
