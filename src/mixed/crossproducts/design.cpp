#include "mixed/crossproducts/design.hpp"

#include <algorithm>
#include <numeric>

#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

bool lies_on_one_rank(Communicator& ranks, const Levels& levels) {
  if (ranks.size() == 1) return true;
  std::vector<double> holders(levels.names.size());
  for (const Index level : levels.of_row) holders[level] = 1;
  ranks.sum(holders);
  return std::ranges::max(holders) <= 1;
}

}  // namespace

MixedDesign::MixedDesign(Communicator& ranks, const DomainSet& set, std::span<const Index> subgroup_of,
                         const Choices& choices)
    : sums(set.sums), subgroups(choices.subgroups), terms{{nullptr, sums->varying(), -1}} {
  const Observations& kept = sums->kept;
  const auto counts = all_values(ranks, set.size());
  const Index domains = std::reduce(counts.begin(), counts.end());
  first_domain = std::reduce(counts.begin(), counts.begin() + ranks.rank());
  Index most = domains * sums->varying();
  for (const Factor& factor : std::span(kept.factors).first(choices.with_factors ? kept.factors.size() : 0)) {
    terms.push_back({&factor, factor.width(), -1});
    if (!factor.is_random()) continue;
    const Index count = std::ssize(factor.levels.names) * factor.width();
    if (!choices.is_serial && count > most && lies_on_one_rank(ranks, factor.levels)) {
      most = count;
      leading = random_terms;
    }
    ++random_terms;
  }
  if (subgroups > 1) terms.push_back(terms[0]);

  std::vector<Index> place_of(sums->size(), -1);
  for (Index i = 0; i < set.size(); ++i) place_of[set.chosen[i]] = i;
  const auto domain_of = picked(place_of, kept.domains.of_row);
  sort_rows(domain_of, set.size(), choices.is_serial);

  Index entries = effects();
  for (Index t = 0; t < std::ssize(terms); ++t) {
    Term& term = terms[t];
    if (t == leading) continue;
    term.first_entry = std::exchange(entries, entries + term.width);
    term.sparse = std::ssize(sparse);
    if (term.factor != nullptr) {
      const Levels& levels = term.factor->levels;
      sparse.push_back(
          {std::ssize(levels.names), term.width, t < random_terms, picked(levels.of_row, order)});
      continue;
    }
    sparse.push_back({t == 0 ? domains : subgroups, term.width, t == 0, picked(domain_of, order)});
    for (Index& level : sparse.back().level_of) level = t == 0 ? first_domain + level : subgroup_of[level];
  }
  sparsity = std::make_unique<Sparsity>(ranks, sparse, starts, choices.is_serial, choices.solver);
}

void MixedDesign::sort_rows(const std::vector<Index>& domain_of, Index own_domains, bool is_serial) {
  auto level_of = domain_of;
  for (std::size_t i = 0; leading > 0 && i < level_of.size(); ++i)
    level_of[i] = domain_of[i] < 0 ? -1 : terms[leading].factor->levels.of_row[i];
  GroupedRows grouped(level_of, leading > 0 ? std::ssize(terms[leading].factor->levels.names) : own_domains,
                      is_serial ? sums->kept.times : std::span<const double>());
  order = std::move(grouped.order);
  starts = {0};
  for (Index level = 0; level + 1 < std::ssize(grouped.starts); ++level) {
    if (grouped.starts[level + 1] == starts.back()) continue;
    starts.push_back(grouped.starts[level + 1]);
    leading_levels.push_back(level + (leading > 0 ? 0 : first_domain));
  }
}

Index MixedDesign::first_coefficient(Index term) const {
  return sparse[terms[term].sparse].places[0] - sparsity->random;
}

std::vector<Index> MixedDesign::places_of(Index subgroup) const {
  std::vector<Index> places(sums->terms.size());
  std::iota(places.begin(), places.end(), sparsity->fixed);
  if (subgroups > 1)
    std::iota(places.begin() + sums->global(), places.end(),
              first_coefficient(std::ssize(terms) - 1) + subgroup * sums->varying());
  return places;
}

std::vector<Index> MixedDesign::free_coefficients() const {
  const Index p = sums->global();
  std::vector<Index> free;
  for (Index s = 0; s < subgroups; ++s) {
    const auto places = places_of(s);
    for (Index k = 0; k < sums->varying(); ++k) {
      if (subgroups > 1 || !sums->structure.zero_mean.contains(sums->terms.varying[k]))
        free.push_back(places[p + k]);
    }
  }
  for (Index k = 0; k <= p; ++k) {
    for (Index t = random_terms; t < std::ssize(terms); ++t) {
      if (terms[t].factor == nullptr || std::min(terms[t].factor->place, p) != k) continue;
      for (const Index unknown : sparse[terms[t].sparse].places) free.push_back(unknown - sparsity->random);
    }
    if (k < p) free.push_back(sparsity->fixed + k);
  }
  return free;
}

}  // namespace hetra::diffs
