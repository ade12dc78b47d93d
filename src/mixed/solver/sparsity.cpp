#include "mixed/solver/sparsity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <numeric>

namespace hetra::diffs {
namespace {

void require_small_block(Index size, std::string_view what) {
  if (size <= kMostCoupledEffects) return;
  throw DataError(
      fmt::format("there are {} {}, and a fit takes at most {}; join rare levels, or leave a term out", size,
                  what, kMostCoupledEffects));
}

void number_random_effects(const MixedDesign& design, Sparsity& sparsity) {
  std::vector<std::pair<Index, Index>> nodes;  // a term and a level
  std::vector<Index> first_nodes;
  sparsity.places.resize(design.random.size());
  for (Index t = 0; t < std::ssize(design.random); ++t) {
    first_nodes.push_back(std::ssize(nodes));
    if (t == design.leading) continue;
    sparsity.places[t].resize(design.random[t].levels);
    sparsity.random_entries += design.random[t].columns.width;
    for (Index level = 0; level < design.random[t].levels; ++level) nodes.emplace_back(t, level);
  }
  if (nodes.empty()) return;
  boost::disjoint_sets_with_storage<> joined(nodes.size());
  for (Index level = 0; level < design.lead().levels; ++level) {
    Index last = -1;
    for (Index row = design.starts[level]; row < design.starts[level + 1]; ++row) {
      for (Index t = 0; t < std::ssize(design.random); ++t) {
        if (t == design.leading) continue;
        const Index node = first_nodes[t] + design.random[t].level_of[row];
        if (last >= 0) joined.union_set(last, node);
        last = node;
      }
    }
  }
  std::vector<std::pair<Index, Index>> order(nodes.size());  // a component and a node
  for (Index node = 0; node < std::ssize(nodes); ++node) order[node] = {joined.find_set(node), node};
  std::ranges::sort(order);
  for (std::size_t k = 0; k < order.size(); ++k) {
    const auto [term, level] = nodes[order[k].second];
    sparsity.places[term][level] = sparsity.random;
    sparsity.random += design.random[term].columns.width;
    if (k + 1 == order.size() || order[k + 1].first != order[k].first)
      sparsity.components.push_back(sparsity.random);
  }
}

void lay_out_cells(const MixedDesign& design, Sparsity& sparsity) {
  for (std::size_t c = 0; c + 1 < sparsity.components.size(); ++c) {
    const Index first = sparsity.components[c];
    const Index size = sparsity.components[c + 1] - first;
    require_small_block(size, "crossed effects besides those of the factor that has the most");
    for (Index k = 0; k < size; ++k, sparsity.cells += size)
      sparsity.row_starts.push_back(sparsity.cells - first);
  }
  require_small_block(design.fixed, "coefficients");
  for (Index k = 0; k < design.fixed; ++k, sparsity.cells += sparsity.random + design.fixed)
    sparsity.row_starts.push_back(sparsity.cells);
}

/// Appends the row's unknowns, with -1 for an entry that it lacks.
void list_unknowns(const MixedDesign& design, const Sparsity& sparsity, Index row, std::vector<Index>& list) {
  for (Index t = 0; t < std::ssize(design.random); ++t) {
    for (Index k = 0; t != design.leading && k < design.random[t].columns.width; ++k)
      list.push_back(sparsity.places[t][design.random[t].level_of[row]] + k);
  }
  for (const SparseBlock& block : design.blocks) {
    for (Index k = 0; k < block.columns.width; ++k)
      list.push_back(block.first[row] < 0 ? -1 : sparsity.random + block.first[row] + k);
  }
}

}  // namespace

Sparsity::Sparsity(const MixedDesign& design) {
  number_random_effects(design, *this);
  lay_out_cells(design, *this);
  entries = random_entries;
  for (const SparseBlock& block : design.blocks) entries += block.columns.width;
  slots.reserve(design.size() * entries);
  std::vector<Index> touched;
  std::vector<Index> distinct;
  for (Index level = 0; level < design.lead().levels; ++level) {
    touched.clear();
    for (Index row = design.starts[level]; entries > 0 && row < design.starts[level + 1]; ++row)
      list_unknowns(design, *this, row, touched);
    distinct = touched;
    std::erase(distinct, -1);
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    const auto slot_of = [&](Index unknown) {
      return std::ranges::lower_bound(distinct, unknown) - distinct.begin();
    };
    for (const Index unknown : touched)
      slots.push_back(static_cast<std::int32_t>(unknown < 0 ? -1 : slot_of(unknown)));
    random_counts.push_back(slot_of(random));
    unknowns.insert(unknowns.end(), distinct.begin(), distinct.end());
    level_starts.push_back(std::ssize(unknowns));
  }
}

}  // namespace hetra::diffs
