#include "mixed/crossproducts/sparsity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <cmath>
#include <limits>
#include <numeric>

#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

void require_small_block(Index size, std::string_view what) {
  if (size <= kMostCoupledEffects) return;
  throw DataError(
      fmt::format("there are {} {}, and a fit takes at most {}; join rare levels, or leave a term out", size,
                  what, kMostCoupledEffects));
}

/// The random terms' levels, one term after another, by component.
GroupedRows components_of(Communicator& ranks, std::span<const SparseTerm> terms,
                          std::span<const Index> starts) {
  Index nodes = 0;
  for (const SparseTerm& term : terms) nodes += term.is_random ? term.levels : 0;
  boost::disjoint_sets_with_storage<> sets(nodes);
  for (std::size_t level = 0; level + 1 < starts.size() && nodes > 0; ++level) {
    const Index anchor = terms[0].level_of[starts[level]];
    Index first = 0;
    for (const SparseTerm& term : terms) {
      for (Index row = starts[level]; term.is_random && row < starts[level + 1]; ++row)
        sets.union_set(anchor, first + term.level_of[row]);
      first += term.levels;
    }
  }
  std::vector<Index> roots(nodes);
  for (Index node = 0; node < nodes; ++node) roots[node] = sets.find_set(node);
  for (const auto& theirs : all_values(ranks, roots)) {
    for (Index node = 0; node < nodes; ++node) sets.union_set(node, theirs[node]);
  }
  // Each goes by its first node, on which all ranks agree.
  std::vector<Index> number_of(nodes, -1);
  Index count = 0;
  for (Index node = 0; node < nodes; ++node) {
    Index& number = number_of[sets.find_set(node)];
    roots[node] = number = number < 0 ? count++ : number;
  }
  return {roots, count};
}

void number_unknowns(const GroupedRows& components, std::span<SparseTerm> terms, Sparsity& sparsity) {
  for (SparseTerm& term : terms) term.places.resize(term.levels);
  for (Index c = 0; c + 1 < std::ssize(components.starts); ++c) {
    const Index first = sparsity.random;
    for (Index level : components[c]) {
      auto term = terms.begin();
      for (; level >= term->levels; ++term) level -= term->levels;
      term->places[level] = std::exchange(sparsity.random, sparsity.random + term->width);
    }
    const Index size = sparsity.bounds.emplace_back(sparsity.random) - first;
    require_small_block(size, "crossed effects besides those of the factor that is eliminated first");
    sparsity.component_of.resize(sparsity.random, static_cast<Place>(c));
    for (Index k = 0; k < size; ++k, sparsity.cells += size)
      sparsity.row_starts.push_back(sparsity.cells - first);
  }
  for (SparseTerm& term : terms) {
    for (Index level = 0; !term.is_random && level < term.levels; ++level, sparsity.fixed += term.width)
      term.places[level] = sparsity.random + sparsity.fixed;
  }
  require_small_block(sparsity.fixed, "coefficients");
}

/// For each unknown, the places in the list that hold it.
Sparsity::Lists transposed(std::span<const Place> unknowns, Index count) {
  Sparsity::Lists lists{std::vector<Index>(count + 1)};
  for (const Place unknown : unknowns) lists.starts[unknown + 1] += unknown >= 0 ? 1 : 0;
  std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
  lists.items.resize(lists.starts.back());
  auto next = lists.starts;
  for (Place at = 0; at < std::ssize(unknowns); ++at) {
    if (unknowns[at] >= 0) lists.items[next[unknowns[at]]++] = at;
  }
  return lists;
}

/// Each entry's unknown, or -1.
std::vector<Place> unknowns_of(std::span<SparseTerm> terms, std::span<const Index> starts, Index entries,
                               bool is_serial) {
  if (starts.back() * entries > std::numeric_limits<Place>::max())
    throw DataError("the rows meet over two billion effects of further factors; spread them over more ranks");
  std::vector<Place> unknowns(starts.back() * entries, -1);
  Index first = 0;
  for (SparseTerm& term : terms) {
    const auto level_of = std::move(term.level_of);
    for (Index row = 0; row < starts.back(); ++row) {
      for (Index k = 0; k < term.width && level_of[row] >= 0; ++k)
        unknowns[row * entries + first + k] = static_cast<Place>(term.places[level_of[row]] + k);
    }
    first += term.width;
  }
  for (std::size_t level = 0; is_serial && level + 1 < starts.size(); ++level) {
    for (Index row = starts[level] + 1; row < starts[level + 1]; ++row)
      std::copy_n(unknowns.begin() + (row - 1) * entries, first, unknowns.begin() + row * entries + first);
  }
  return unknowns;
}

}  // namespace

Index typical_length(std::span<const Index> starts) {
  double squares = 0;
  for (std::size_t k = 1; k < starts.size(); ++k) squares += std::pow(starts[k] - starts[k - 1], 2);
  return starts.back() > 0 ? static_cast<Index>(squares / static_cast<double>(starts.back())) : 0;
}

Sparsity::Sparsity(Communicator& ranks, std::span<SparseTerm> terms, std::span<const Index> starts,
                   bool is_serial) {
  number_unknowns(components_of(ranks, terms, starts), terms, *this);
  for (const SparseTerm& term : terms) entries += term.width * (is_serial ? 2 : 1);
  coupling_of = unknowns_of(terms, starts, entries, is_serial);
  entries_of = transposed(coupling_of, random + fixed);
  std::vector<Place> latest(random + fixed, -1);  // each unknown's last coupling
  for (Place level = 0; level + 1 < std::ssize(starts); ++level) {
    const auto own = std::span(coupling_of)
                         .subspan(starts[level] * entries, (starts[level + 1] - starts[level]) * entries);
    const auto first = static_cast<Place>(couplings.items.size());
    for (const Place unknown : own) {
      if (unknown >= 0 && std::exchange(latest[unknown], first) < first) couplings.items.push_back(unknown);
    }
    std::sort(couplings.items.begin() + first, couplings.items.end());
    for (Place k = first; k < std::ssize(couplings.items); ++k) latest[couplings.items[k]] = k;
    for (Place& entry : own) entry = entry < 0 ? entry : latest[entry];
    couplings.starts.push_back(std::ssize(couplings.items));
    level_of_coupling.resize(couplings.items.size(), level);
  }
  couplings_of = transposed(couplings.items, random + fixed);
  entries_of_coupling = transposed(coupling_of, std::ssize(couplings.items));
}

}  // namespace hetra::diffs
