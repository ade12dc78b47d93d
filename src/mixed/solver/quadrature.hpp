// Adaptive quadrature in place of the Laplace approximation; shared/quadrature_tasks.hpp has the equations.
#pragma once

#include "mixed/crossproducts/resident_rows.hpp"

namespace hetra::diffs {

/// More nodes count only if they gain this much of the deviance. No sum of the estimates moves by more
/// standard errors than the root of the gain.
constexpr double kLeastGainOfNodes = 0.01;

/// The numbers of nodes for each of q effects, to be tried in turn. `nodes` is `MixtureOptions::quadrature`.
std::vector<Index> quadrature_ladder(Index nodes, Index random_terms, Index q);

/// As `backend::Nodes` has it.
Dense node_grid(Index nodes, Index q);

/// The rows have one random term, are expanded at its `modes`, and must outlive it. All calls are collective.
class Quadrature {
 public:
  /// As `backend::AverageNodes` and `backend::CompleteNodes` give them, the last summed over all levels.
  struct Averages {
    Buffer<double> scores, nuisance, effects, covariances;
    Dense information;
  };

  /// With so many nodes for each effect.
  Quadrature(const ResidentRows& rows, Index nodes);

  /// Without log|H| and the rows' constants.
  double deviance(const double* modes);
  /// After that.
  [[nodiscard]] Averages averages(const double* modes) const;

 private:
  [[nodiscard]] backend::Nodes view(const double* modes) const;

  const ResidentRows& rows_;
  Buffer<double> nodes_, shares_;
};

}  // namespace hetra::diffs
