#include "mixed/solver/quadrature.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"
#include "hetra/spelling.hpp"
#include "numerics/gauss_hermite.hpp"

namespace hetra::diffs {

std::vector<Index> quadrature_ladder(Index nodes, Index random_terms, Index q) {
  // By the number of effects. Fewer than four nodes miss the skewness, as the Laplace approximation does.
  static const std::array<std::vector<Index>, backend::kMostIntegratedEffects> ladders{
      {{5, 11, 21, 41, 81}, {4, 7, 11, 17, 25}, {4, 6, 9, 13}}};
  constexpr double kMostPoints = 10'000;
  const bool is_possible = random_terms == 1 && q <= backend::kMostIntegratedEffects;
  if (nodes == 1 || (nodes == 0 && !is_possible)) return {};
  require(
      nodes == 0 || (is_possible && std::pow(nodes, q) <= kMostPoints),
      fmt::format("{} needs one grouping factor with at most {} effects, and at most {} nodes for them all",
                  spelt("quadrature", std::to_string(nodes)), backend::kMostIntegratedEffects, kMostPoints));
  return nodes > 0 ? std::vector{nodes} : ladders.at(q - 1);
}

Dense node_grid(Index nodes, Index q) {
  const Dense rule = gauss_hermite(nodes);
  Dense grid = Dense::Zero(std::lround(std::pow(nodes, q)), q + 1);
  for (Index k = 0; k < grid.rows(); ++k) {
    for (Index r = 0, rest = k; r < q; ++r, rest /= nodes) {
      grid(k, r) = rule(rest % nodes, 0);
      grid(k, q) += std::log(rule(rest % nodes, 1)) + grid(k, r) * grid(k, r) / 2;
    }
  }
  return grid;
}

Quadrature::Quadrature(const ResidentRows& rows, Index nodes) : rows_(rows) {
  const Dense grid = node_grid(nodes, rows.design().effects());
  const Index levels = rows.design().levels();
  rows.job().require_memory(
      size_product(levels, grid.rows(), sizeof(double)),
      fmt::format("quadrature with {} nodes for each of {} domains", grid.rows(), levels));
  nodes_ = {rows.backend(), std::span<const double>(grid.data(), grid.size())};
  shares_ = {rows.backend(), levels * grid.rows()};
}

backend::Nodes Quadrature::view(const double* modes) const {
  const backend::Rows<const double> nodes = nodes_.rows(rows_.design().effects() + 1);
  return {rows_.view(),
          rows_.outcomes(),
          rows_.expansions(),
          modes,
          rows_.inverses(),
          nodes,
          {shares_.data(), rows_.design().levels(), nodes.count}};
}

double Quadrature::deviance(const double* modes) {
  backend::Backend& backend = rows_.backend();
  const backend::Nodes grid = view(modes);
  const Buffer<double> deviances(backend, grid.shares.count);
  run(backend, backend::EvaluateNodes{grid}, grid.shares.count, grid.shares.width);
  run(backend, backend::WeighNodes{grid, deviances.data()}, grid.shares.count);
  double sum = column_sums(backend, deviances.rows(1))[0];
  rows_.job().ranks().sum(std::span(&sum, 1));
  return sum;
}

Quadrature::Averages Quadrature::averages(const double* modes) const {
  rows_.job().pulse();
  backend::Backend& backend = rows_.backend();
  const Index count = rows_.design().size();
  const Index levels = rows_.design().levels();
  const Index q = rows_.design().effects();
  Averages found{{backend, count},
                 {backend, rows_.nuisance().size() > 0 ? 2 * count : 0},
                 {backend, levels * q},
                 {backend, levels * q * q}};
  const Buffer<double> moments(backend, count * q);
  const Buffer<double> information(backend, levels * q * q);
  const backend::NodeAverages averages{view(modes), found.scores.data(), moments.data(),
                                       found.nuisance.data()};
  run(backend, backend::AverageNodes{averages}, count);
  run(backend,
      backend::CompleteNodes{averages, found.effects.data(), found.covariances.data(), information.data()},
      levels);
  found.information = column_sums(backend, information.rows(q * q)).reshaped<Eigen::RowMajor>(q, q);
  rows_.job().ranks().sum(std::span(found.information.data(), q * q));
  return found;
}

}  // namespace hetra::diffs
