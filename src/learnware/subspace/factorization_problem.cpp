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

/// Of the graph that joins two slices if either is among the other's nearest, with weight
/// exp(-squared distance / columns).
Entries laplacian_rows(const Job& job, MatrixView slices, Index neighbours) {
  const Index kept = std::min(neighbours, slices.rows - 1);
  const Index most = std::min<Index>(job.rows_at_once(slices.rows * static_cast<Index>(sizeof(double))), 768);
  Entries rows(slices.rows);
  std::vector<Index> others(slices.rows - 1);
  Matrix part;
  for (Index i = 0; i < slices.rows; ++i) {
    if (i % most == 0) {
      job.progress(i, slices.rows);
      part = kernel_matrix(job.backend(), slices.slice(i, std::min(most, slices.rows - i)), slices,
                           1 / static_cast<double>(slices.columns));
    }
    const auto similarity = part.row(i % most);
    std::iota(others.begin(), others.begin() + i, 0);
    std::iota(others.begin() + i, others.end(), i + 1);
    std::partial_sort(others.begin(), others.begin() + kept, others.end(), [&](Index a, Index b) {
      return std::pair(-similarity[a], a) < std::pair(-similarity[b], b);
    });
    for (const Index j : std::span(others).first(kept)) rows[i][j] = rows[j][i] = -similarity[j];
  }
  for (Index i = 0; i < slices.rows; ++i) {
    double degree = 0;
    for (const auto& entry : rows[i]) degree -= entry.second;
    rows[i][i] = degree;
  }
  return rows;
}

}  // namespace

SparseRows consensus_matrix(std::span<const Learnware> learnwares, const MarketColumns& market,
                            std::span<const double> component_weights) {
  // For each learnware, the first slice and the weight of each of its components.
  std::vector<std::map<Index, double>> parts(learnwares.size());
  std::vector<double> totals(learnwares.size());
  Index slices = 0;
  for (std::size_t k = 0; k < market.components.size(); ++k) {
    for (const Index l : market.components[k].learnwares) {
      parts[l][slices] = component_weights[k];
      totals[l] += component_weights[k];
      slices += learnwares[l].spec.points.rows();
    }
  }
  Entries rows;
  for (const Component& component : market.components) {
    for (const Index l : component.learnwares) {
      for (Index point = 0; point < learnwares[l].spec.points.rows(); ++point) {
        auto& row = rows.emplace_back();
        for (const auto& [first, weight] : parts[l]) row[first + point] = weight / totals[l];
      }
    }
  }
  SparseRows matrix{.offsets = {0}};
  append_rows(rows, 0, matrix);
  return matrix;
}

FactorizationProblem pose_factorization(const Job& job, std::span<const Learnware> learnwares,
                                        const MarketColumns& market, const SubspaceOptions& options) {
  FactorizationProblem problem{.laplacian = {.offsets = {0}},
                               .rank = options.dimension,
                               .manifold_weight = options.manifold_weight,
                               .consensus_weight = options.consensus_weight,
                               .step_size = options.step_size};
  for (const Component& component : market.components) {
    const Index first_slice = std::ssize(problem.weights);
    auto& slices = problem.components.emplace_back();
    slices.width = std::ssize(component.columns);
    for (const Index i : component.learnwares) {
      append_slices(learnwares[i].spec, market.places[i], component, market.scale, slices);
      const auto shares = weight_shares(learnwares[i].spec);
      problem.weights.insert(problem.weights.end(), shares.begin(), shares.end());
    }
    append_rows(laplacian_rows(job, slices_of(slices), options.neighbours), first_slice, problem.laplacian);
    problem.rank = std::min(problem.rank, slices.slices);
  }

  return problem;
}

}  // namespace hetra::learnware
