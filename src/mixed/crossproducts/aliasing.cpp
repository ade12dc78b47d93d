#include "mixed/crossproducts/aliasing.hpp"

#include <algorithm>
#include <numeric>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/domain_set.hpp"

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
  const Index ones = sums.ones(total.data(), all_rows);
  const auto precedence = [&](Index term) { return term == ones ? 0 : term >= p ? 1 : 2; };
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return precedence(a) < precedence(b); });
  std::erase_if(
      order, [&](Index k) { return k >= p && sums.structure.zero_mean.contains(sums.terms.varying[k - p]); });
  const Dense ordered = total(order, order);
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
