#include "learnware/subspace/factorization_problem.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/operations.hpp"

namespace hetra::learnware {
namespace {

using backend::FactorizationProblem;
using backend::SparseRows;
using Entries = std::vector<std::map<Index, double>>;

void append_rows(const Entries& entries, Index first_column, SparseRows& matrix) {
  for (const auto& row : entries) {
    for (const auto& [column, value] : row) {
      matrix.columns.push_back(first_column + column);
      matrix.values.push_back(value);
    }
    matrix.offsets.push_back(std::ssize(matrix.columns));
  }
}

void append_slices(const Spec& spec, std::span<const Index> places, const Component& component,
                   std::span<const double> scale, FactorizationProblem::Component& slices) {
  std::vector<Index> own_column(scale.size());
  for (Index j = 0; j < std::ssize(places); ++j) own_column[places[j]] = j;
  for (Index i = 0; i < spec.points.rows(); ++i) {
    for (const Index column : component.columns) {
      slices.values.push_back(scale[column] > 0 ? spec.points(i, own_column[column]) / scale[column] : 0);
    }
  }
  slices.slices += spec.points.rows();
}

/// Row i averages the slices of slice i's point.
Entries consensus_rows(const std::vector<Index>& point_of) {
  std::map<Index, std::vector<Index>> slices_of_point;
  for (Index slice = 0; slice < std::ssize(point_of); ++slice)
    slices_of_point[point_of[slice]].push_back(slice);
  Entries rows(point_of.size());
  for (std::size_t slice = 0; slice < rows.size(); ++slice) {
    const auto& siblings = slices_of_point[point_of[slice]];
    for (const Index sibling : siblings) rows[slice][sibling] = 1 / static_cast<double>(siblings.size());
  }
  return rows;
}

/// Of the graph that joins two slices if either is among the other's nearest, with weight
/// exp(-squared distance / columns).
Entries laplacian_rows(backend::Backend& backend, MatrixView slices, Index neighbours) {
  const Matrix similarity = kernel_matrix(backend, slices, slices, 1 / static_cast<double>(slices.columns));
  const Index kept = std::min(neighbours, slices.rows - 1);
  Entries rows(slices.rows);
  std::vector<Index> others(slices.rows - 1);
  for (Index i = 0; i < slices.rows; ++i) {
    std::iota(others.begin(), others.begin() + i, 0);
    std::iota(others.begin() + i, others.end(), i + 1);
    std::partial_sort(others.begin(), others.begin() + kept, others.end(), [&](Index a, Index b) {
      return std::pair(-similarity(i, a), a) < std::pair(-similarity(i, b), b);
    });
    for (const Index j : std::span(others).first(kept)) rows[i][j] = rows[j][i] = -similarity(i, j);
  }
  for (Index i = 0; i < slices.rows; ++i) {
    double degree = 0;
    for (const auto& entry : rows[i]) degree -= entry.second;
    rows[i][i] = degree;
  }
  return rows;
}

}  // namespace

FactorizationProblem pose_factorization(const Job& job, std::span<const Learnware> learnwares,
                                        const MarketColumns& market, const SubspaceOptions& options) {
  FactorizationProblem problem{.consensus = {.offsets = {0}},
                               .laplacian = {.offsets = {0}},
                               .rank = options.dimension,
                               .manifold_weight = options.manifold_weight,
                               .consensus_weight = options.consensus_weight,
                               .step_size = options.step_size};
  std::vector<Index> first_point{0};
  for (const Learnware& learnware : learnwares)
    first_point.push_back(first_point.back() + learnware.spec.points.rows());

  std::vector<Index> point_of;
  for (const Component& component : market.components) {
    const Index first_slice = std::ssize(point_of);
    auto& slices = problem.components.emplace_back();
    slices.width = std::ssize(component.columns);
    for (const Index i : component.learnwares) {
      append_slices(learnwares[i].spec, market.places[i], component, market.scale, slices);
      const auto shares = weight_shares(learnwares[i].spec);
      problem.weights.insert(problem.weights.end(), shares.begin(), shares.end());
      for (Index point = first_point[i]; point < first_point[i + 1]; ++point) point_of.push_back(point);
    }
    append_rows(laplacian_rows(job.backend(), slices_of(slices), options.neighbours), first_slice,
                problem.laplacian);
    problem.rank = std::min(problem.rank, slices.slices);
  }
  append_rows(consensus_rows(point_of), 0, problem.consensus);
  return problem;
}

}  // namespace hetra::learnware
