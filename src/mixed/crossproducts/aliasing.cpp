#include "mixed/crossproducts/aliasing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/domain_set.hpp"

namespace hetra::diffs {

std::vector<Alias> aliases_in(const Dense& gram, Index rows, const std::vector<std::string>& terms,
                              const Centring& centring, const std::vector<Index>& free,
                              const std::vector<Index>& dependent) {
  std::vector<Alias> aliases;
  if (dependent.empty()) return aliases;
  const Dense of_free = gram(free, free);
  const Dense weights =
      product(gram(dependent, free), invert_independent(of_free, of_free.diagonal()).inverse);
  const auto origin = [&](Index k) { return k + 1 < std::ssize(centring.origin) ? centring.origin[k] : 0; };
  for (Index d = 0; d < std::ssize(dependent); ++d) {
    const double size = std::sqrt(gram(dependent[d], dependent[d]));
    // No fitted row is off by more, since the others leave under 1e-10 of its sum of squares.
    Alias& alias =
        aliases.emplace_back(Alias{terms[dependent[d]], {}, size * std::max(1e-5, 1e-3 / std::sqrt(rows))});
    double constant = origin(dependent[d]);
    for (Index k = 0; k < std::ssize(free); ++k) {
      if (!(std::abs(weights(d, k)) * std::sqrt(of_free(k, k)) > 1e-9 * size)) continue;
      alias.weights[terms[free[k]]] = weights(d, k);
      constant -= weights(d, k) * origin(free[k]);
    }
    if (constant != 0) alias.weights[terms[centring.intercept]] += constant;
  }
  return aliases;
}

std::vector<Alias> find_aliases(Communicator& ranks, const Sums& sums, const Centring& common) {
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
  std::vector<Index> dependent;
  for (const Index place : invert_independent(ordered, ordered.diagonal()).dependent)
    dependent.push_back(order[place]);
  std::ranges::sort(dependent);
  if (std::ranges::count_if(dependent, [&](Index term) { return term >= p; }) == sums.varying())
    throw DataError("the varying term '" + sums.terms.varying[0] +
                    "' is zero or repeats the intercept, and no other is left");
  std::erase_if(order, [&](Index term) { return std::ranges::binary_search(dependent, term); });
  auto names = sums.terms.global;
  names.insert(names.end(), sums.terms.varying.begin(), sums.terms.varying.end());
  return aliases_in(total, all_rows, names, common, order, dependent);
}

}  // namespace hetra::diffs
