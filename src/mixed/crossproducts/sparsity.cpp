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

void require_small_block(Index size, std::string_view what, std::string_view remedy) {
  if (size <= kMostCoupledEffects) return;
  throw DataError(
      fmt::format("there are {} {} takes at most {}; {}", size, what, kMostCoupledEffects, remedy));
}

/// Which term has this node, and as which of its levels.
template <class Term>
std::pair<Term&, Index> level_at(std::span<Term> terms, Index node) {
  auto term = terms.begin();
  for (; node >= term->levels; ++term) node -= term->levels;
  return {*term, node};
}

/// Whether inverting the components takes under about a quarter of a second, or no longer than the Krylov
/// solver's passes over so many entries would.
bool are_quickly_inverted(const GroupedRows& components, std::span<const SparseTerm> terms, Index entries) {
  constexpr double kQuick = 1e10;
  constexpr double kOperationsOfEntry = 3000;
  double operations = 0;
  for (Index c = 0; c + 1 < std::ssize(components.starts); ++c) {
    Index order = 0;
    for (const Index node : components[c]) order += level_at(terms, node).first.width;
    if (order > kMostCoupledEffects) return false;
    operations += std::pow(order, 3);
  }
  return operations <= std::max(kQuick, kOperationsOfEntry * static_cast<double>(entries));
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
    for (const Index node : components[c]) {
      const auto [term, level] = level_at(terms, node);
      term.places[level] = std::exchange(sparsity.random, sparsity.random + term.width);
    }
    const Index size = sparsity.bounds.emplace_back(sparsity.random) - first;
    require_small_block(size, "crossed effects besides those of the largest factor, and the Cholesky solver",
                        "the Krylov solver has no limit");
    sparsity.component_of.resize(sparsity.random, static_cast<Place>(c));
    for (Index k = 0; k < size; ++k, sparsity.cells += size)
      sparsity.row_starts.push_back(sparsity.cells - first);
  }
  for (SparseTerm& term : terms) {
    for (Index level = 0; !term.is_random && level < term.levels; ++level, sparsity.fixed += term.width)
      term.places[level] = sparsity.random + sparsity.fixed;
  }
  require_small_block(sparsity.fixed, "coefficients, and a fit", "join rare levels, or leave a term out");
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

/// `unknowns` has each entry's.
Sparsity::Lists neighbours_in(const Sparsity& sparsity, std::span<const Place> unknowns, bool has_crossings) {
  Sparsity::Lists lists;
  std::vector<Place> latest(sparsity.random, -1);  // the last unknown that each was a neighbour of
  for (Place a = 0; a < sparsity.random; ++a) {
    const auto add = [&](Index b) {
      if (b >= 0 && b < sparsity.random && std::exchange(latest[b], a) != a)
        lists.items.push_back(static_cast<Place>(b));
    };
    const Index* bounds = &sparsity.bounds[sparsity.component_of[a]];
    for (Index b = bounds[0]; b < bounds[1]; ++b) add(b);
    for (Index at = sparsity.entries_of.starts[a]; has_crossings && at < sparsity.entries_of.starts[a + 1];
         ++at)
      std::ranges::for_each(
          unknowns.subspan(sparsity.entries_of.items[at] / sparsity.entries * sparsity.entries,
                           sparsity.entries),
          add);
    std::sort(lists.items.begin() + lists.starts.back(), lists.items.end());
    lists.starts.push_back(std::ssize(lists.items));
  }
  return lists;
}

}  // namespace

Index typical_length(std::span<const Index> starts) {
  double squares = 0;
  for (std::size_t k = 1; k < starts.size(); ++k) squares += std::pow(starts[k] - starts[k - 1], 2);
  const Index total = starts.back() - starts.front();
  return total > 0 ? static_cast<Index>(squares / static_cast<double>(total)) : 0;
}

Sparsity::Sparsity(Communicator& ranks, std::span<SparseTerm> terms, std::span<const Index> starts,
                   bool is_serial, Solver solver) {
  for (const SparseTerm& term : terms) entries += term.width * (is_serial ? 2 : 1);
  GroupedRows components = components_of(ranks, terms, starts);
  is_cut = !components.order.empty() &&
           (solver == Solver::Krylov ||
            (solver == Solver::Auto &&
             !are_quickly_inverted(components, terms, ranks.total(starts.back()) * entries)));
  if (is_cut) {
    std::vector<Index> alone(components.order.size());
    std::iota(alone.begin(), alone.end(), 0);
    components = {alone, std::ssize(alone)};
  }
  number_unknowns(components, terms, *this);
  coupling_of = unknowns_of(terms, starts, entries, is_serial);
  entries_of = transposed(coupling_of, random + fixed);
  if (is_cut)
    neighbours = neighbours_in(*this, coupling_of,
                               is_serial || std::ranges::count(terms, true, &SparseTerm::is_random) > 1);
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
