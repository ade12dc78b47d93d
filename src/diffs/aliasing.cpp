#include <algorithm>
#include <numeric>

#include "diffs/reduced_domains.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {

Terms Summaries::independent_terms(const Context& context) const {
  Communicator& ranks = context.ranks();
  require_agreement(ranks, "terms", terms().global, terms().varying);
  const Index all_rows = ranks.total(total_rows());
  if (all_rows == 0) throw DataError("there are no rows to fit");
  const Index p = std::ssize(terms().global);
  const Index count = p + std::ssize(terms().varying);
  const Dense total = total_gram(ranks, grams());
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
    if (!aliased[term]) list.push_back(term < p ? terms().global[term] : terms().varying[term - p]);
  }
  if (kept.varying.empty())
    throw DataError("the varying term '" + terms().varying[0] +
                    "' is zero or repeats the intercept, and no other is left");
  return kept;
}

std::vector<std::string> Summaries::drop_aliased(const Context& context) {
  Terms kept = independent_terms(context);
  std::vector<std::string> dropped;
  for (const auto list : {&Terms::global, &Terms::varying}) {
    for (const std::string& term : terms().*list) {
      if (std::ranges::count(kept.*list, term) == 0) dropped.push_back(term);
    }
  }
  if (!dropped.empty()) set_terms(std::move(kept));
  return dropped;
}

}  // namespace hetra::diffs
