#include "mixed/crossproducts/aliasing.hpp"

#include <algorithm>
#include <numeric>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/solver/reduced_domains.hpp"

namespace hetra::diffs {

Terms independent_terms(Communicator& ranks, const Sums& sums, const Centring& common) {
  const DomainSet all = DomainSet::all(sums);
  const Index all_rows = ranks.total(all.rows());
  if (all_rows == 0) throw DataError("there are no rows to fit");
  const Index p = sums.global();
  const Index count = sums.terms.size();
  Dense total = all.own_total();
  recentre(std::span(total.data(), total.size()), sums.centring, common);
  ranks.sum(std::span(total.data(), total.size()));
  const auto precedence = [&](Index term) {
    if (is_intercept(total(term, term), all_rows)) return 0;
    return term >= p ? 1 : 2;
  };
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return precedence(a) < precedence(b); });
  Dense ordered(count, count);
  for (Index at = 0; at < count * count; ++at) ordered(at) = total(order[at / count], order[at % count]);
  std::vector<bool> aliased(count);
  for (const Index place : invert_independent(ordered, ordered.diagonal()).dependent)
    aliased[order[place]] = true;

  Terms kept;
  for (Index term = 0; term < count; ++term) {
    auto& list = term < p ? kept.global : kept.varying;
    if (!aliased[term]) list.push_back(term < p ? sums.terms.global[term] : sums.terms.varying[term - p]);
  }
  if (kept.varying.empty())
    throw DataError("the varying term '" + sums.terms.varying[0] +
                    "' is zero or repeats the intercept, and no other is left");
  return kept;
}

}  // namespace hetra::diffs
