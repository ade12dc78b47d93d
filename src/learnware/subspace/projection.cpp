#include "learnware/subspace/projection.hpp"

#include <algorithm>
#include <map>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {
namespace {

/// The matrix that takes rows with these columns, in their own units, to coordinates (Eq. 5 and 6).
Matrix projection_map(const Subspace& subspace, std::span<const std::string> columns) {
  struct Held {
    std::vector<Index> in_table, in_market;
    double available = 0;
  };
  std::map<Index, Held> components;
  const auto places = match_columns(columns, subspace.columns);
  for (Index j = 0; j < std::ssize(places); ++j) {
    if (places[j] < 0 || subspace.scale[places[j]] == 0) continue;
    Held& held = components[subspace.component_of[places[j]]];
    held.in_table.push_back(j);
    held.in_market.push_back(places[j]);
  }
  for (std::size_t column = 0; column < subspace.columns.size(); ++column) {
    const auto held = components.find(subspace.component_of[column]);
    if (held != components.end() && subspace.scale[column] > 0) ++held->second.available;
  }

  Matrix map(std::ssize(columns), subspace.basis.columns());
  double total_share = 0;
  for (const auto& [component, held] : components) {
    Dense basis(held.in_market.size(), map.columns());
    for (Index j = 0; j < basis.rows(); ++j) basis.row(j) = as_dense(subspace.basis).row(held.in_market[j]);
    const Dense inverse = basis * pseudo_inverse(basis.transpose() * basis);
    const double weight = subspace.component_weights.empty() ? 1 : subspace.component_weights[component];
    const double share = weight * static_cast<double>(basis.rows()) / held.available;
    for (Index j = 0; j < basis.rows(); ++j) {
      as_dense(map).row(held.in_table[j]) = share / subspace.scale[held.in_market[j]] * inverse.row(j);
    }
    total_share += share;
  }
  if (total_share > 0) as_dense(map) /= total_share;
  return map;
}

Work mapping_work(MatrixView rows, Index outputs) {
  return {WorkKind::Maps, size_product(rows.rows, rows.columns, outputs),
          size_product(rows.rows, rows.columns + outputs, sizeof(double))};
}

}  // namespace

void require_valid(const Subspace& subspace) {
  const std::size_t columns = subspace.columns.size();
  require(subspace.component_of.size() == columns && subspace.scale.size() == columns &&
              subspace.basis.rows() == std::ssize(subspace.columns) && subspace.basis.columns() > 0,
          "a subspace needs a component, a scale and a row of the basis for each column");
  const auto& weights = subspace.component_weights;
  for (const Index k : subspace.component_of)
    require(weights.empty() || (k >= 0 && k < std::ssize(weights) && is_positive(weights[k])),
            "a subspace needs a positive weight for each component");
}

bool can_project(const Subspace& subspace, std::span<const std::string> columns) {
  const auto places = match_columns(columns, subspace.columns);
  return std::any_of(places.begin(), places.end(),
                     [&](Index place) { return place >= 0 && subspace.scale[place] > 0; });
}

Matrix project(backend::Backend& backend, const Subspace& subspace, TableView table) {
  return apply_map(backend, table.values, projection_map(subspace, table.columns));
}

Matrix reconstruct(backend::Backend& backend, const Subspace& subspace, MatrixView coordinates,
                   std::span<const std::string> columns) {
  const auto places = match_columns(columns, subspace.columns);
  Matrix map(subspace.basis.columns(), std::ssize(columns));
  for (Index j = 0; j < map.columns(); ++j) {
    if (places[j] < 0) throw DataError("no learnware has a column '" + columns[j] + "'");
    for (Index k = 0; k < map.rows(); ++k)
      map(k, j) = subspace.scale[places[j]] * subspace.basis(places[j], k);
  }
  return apply_map(backend, coordinates, map);
}

Matrix project(const Context& context, const Subspace& subspace, TableView table) {
  require_valid(subspace);
  hetra::require_valid(table);
  if (!can_project(subspace, table.columns)) throw DataError("the table has none of the market's columns");
  const Work work = mapping_work(table.values, subspace.basis.columns());
  return with_fallback(context, [&] { return project(Job(context, work).backend(), subspace, table); });
}

Matrix reconstruct(const Context& context, const Subspace& subspace, MatrixView coordinates,
                   std::span<const std::string> columns) {
  require_valid(subspace);
  require(coordinates.columns == subspace.basis.columns(),
          "coordinates need a column for each dimension of the subspace");
  require_finite(coordinates, "the coordinates");
  const Work work = mapping_work(coordinates, std::ssize(columns));
  return with_fallback(
      context, [&] { return reconstruct(Job(context, work).backend(), subspace, coordinates, columns); });
}

}  // namespace hetra::learnware
