// The matcher of Tan, Tan, Jiang and Zhou (IJCAI 2023), which finds coordinates that all columns share:
//   subspace = learn_subspace(learnwares);  found = search(learnwares, subspace, the user's spec);
//   reuse(learnwares, subspace, found, the user's table)
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/reuse.hpp"

namespace hetra::learnware {

struct HETRA_API SubspaceOptions {
  /// Lowered to the number of points that the smallest component has.
  Index dimension = 10;
  Index sweeps = 500;
  /// Lowered if the objective diverges.
  double step_size = 0.01;
  /// The paper's gamma: how strongly a point's coordinates must agree across components.
  double consensus_weight = 1;
  /// The paper's alpha and p: how strongly neighbours stay neighbours, and how many each point has.
  double manifold_weight = 1e-5;
  Index neighbours = 5;
  /// Auto divides each column by the largest magnitude that the specifications suggest for it.
  Scaling scaling = Scaling::Auto;
  std::uint64_t seed = 0;
  /// The paper's Appendix C: the weights of components' losses, each under the name of any of its columns.
  /// The rest have 1. A point's consensus and a row's coordinates are means by these weights.
  std::map<std::string, double> component_weights;
  /// If it is given, the weights c are learnt instead. They have mean one, and minimise
  /// sum c_k loss_k + penalty * mean loss * |c|^2, so a large penalty keeps them equal.
  std::optional<double> weight_penalty;

  void validate() const;
};

/// Coordinates that all of a market's columns share.
struct Subspace {
  std::vector<std::string> columns;  ///< sorted
  /// For each column. Columns that exactly the same learnwares take form a component.
  std::vector<Index> component_of;
  std::vector<double> scale;  ///< for each column; 0 if it is zero in every specification
  Matrix basis;               ///< a column's value is its scale times its row of this times the coordinates
  double first_objective = 0;
  double last_objective = 0;
  double step_size = 0;  ///< the one that was used
  Report report;
  std::vector<double> component_weights;  ///< for each component; if empty, all are 1
};

/// The paper's Algorithm 3, from the specifications alone. Memory is quadratic in a component's points.
HETRA_API Subspace learn_subspace(const Context& context, std::span<const Learnware> learnwares,
                                  const SubspaceOptions& options = {});

/// Each row's coordinates: the mean over components of its least-squares ones. A component counts by the
/// share of its columns that the table has. Unknown columns are ignored, and none known is a DataError.
HETRA_API Matrix project(const Context& context, const Subspace& subspace, TableView table);

/// The values that coordinates stand for in the given columns, in those columns' own units.
HETRA_API Matrix reconstruct(const Context& context, const Subspace& subspace, MatrixView coordinates,
                             std::span<const std::string> columns);

/// The mixture of learnwares whose embedding in the subspace is nearest to the user's. Whether that is a
/// match is the default matcher's verdict: the subspace places any table somewhere.
HETRA_API Recommendation search(const Context& context, std::span<const Learnware> learnwares,
                                const Subspace& subspace, const Spec& user_spec,
                                const SearchOptions& options = {});

/// An SVM in the subspace routes each row, and the inputs that it lacks are rebuilt from its coordinates.
/// Without labelled rows, Auto is Route.
HETRA_API Reuse reuse(const Context& context, std::span<const Learnware> learnwares, const Subspace& subspace,
                      const Recommendation& recommendation, TableView table,
                      const ReuseOptions& options = {});

HETRA_API Reuse predict(const Context& context, std::span<const Learnware> learnwares,
                        const Subspace& subspace, const Recommendation& recommendation,
                        const Predictor& predictor, TableView table, const PredictOptions& options = {});

}  // namespace hetra::learnware
