// Gives each domain, with any rows that are kept, to one rank.
#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "mixed/crossproducts/summaries_state.hpp"

namespace hetra::diffs {

void Summaries::State::remove(Index domain) {
  const Index last = size() - 1;
  index_of[names[last]] = domain;
  index_of.erase(names[domain]);
  std::swap(names[domain], names[last]);
  rows[domain] = rows[last];
  arrivals[domain] = arrivals[last];
  if (domain < last) std::ranges::copy(grams.row(last), grams.row(domain).begin());
  if (!log_determinants.empty()) {
    log_determinants[domain] = log_determinants[last];
    log_determinants.pop_back();
  }
  names.pop_back();
  rows.pop_back();
  arrivals.pop_back();
  grams.resize_rows(last);
}

void Summaries::State::agree_on_levels(Communicator& ranks) {
  require_agreement(ranks, "factors", outline_of(kept));
  const Index timed = ranks.total(std::ssize(kept.times));
  require(timed == 0 || timed == ranks.total(std::accumulate(rows.begin(), rows.end(), Index{0})),
          "either all rows have times, or none has");
  for (Factor& factor : kept.factors) {
    Levels all{"", joined(ranks, factor.levels.names)};
    std::vector<std::string> distinct;
    renumber(all, distinct);
    renumber(factor.levels, distinct);
    factor.levels.names = std::move(distinct);
  }
}

Observations Summaries::State::take_kept() {
  Observations before = std::exchange(kept, picked(kept, {}));
  for (std::size_t t = 0; t < kept.factors.size(); ++t)
    kept.factors[t].levels.names = before.factors[t].levels.names;
  return before;
}

void Summaries::State::share_out(Communicator& ranks) {
  require_agreement(ranks, "terms", terms.global, terms.varying, structure.family, structure.dispersion,
                    structure.zero, structure.categories, structure.visits);
  agree_on_levels(ranks);
  origins.agree(ranks);
  move_to(centring_by(origins, global()));
  folds.share_out(ranks, width());
  const Observations before = take_kept();
  const GroupedRows grouped(before.domains.of_row, before.rows.rows() > 0 ? size() : 0);
  // `remove` moves domains, and `grouped` has them where they were.
  const auto place_before = before.rows.rows() > 0 ? index_of : decltype(index_of)();
  const auto rows_of = [&](const std::string& name) {
    return place_before.contains(name) ? grouped[place_before.at(name)] : std::span<const Index>();
  };
  constexpr Index kValuesInRound = Index{1} << 18;
  for (Index next = 0; ranks.total(size() - next) > 0;) {
    std::vector<std::string> parts(ranks.size());
    for (Index sent = 0; sent < kValuesInRound && next < size();) {
      const int owner = ranks.owner(names[next]);
      const auto own = rows_of(names[next]);
      if (owner == ranks.rank()) {
        if (!own.empty()) keep(names[next], picked(before, own));
        ++next;
        continue;
      }
      pack_all(parts[owner], names[next], rows[next], arrivals[next], grams.row(next),
               log_determinants.empty() ? 0 : log_determinants[next], own.empty());
      if (!own.empty()) pack_rows(parts[owner], picked(before, own));
      sent += grams.columns() + std::ssize(own) * width();
      remove(next);
    }
    for (const std::string& part : ranks.exchange(std::move(parts))) receive(Unpacker(part));
  }
  for (Index& domain : kept.domains.of_row) domain = index_of.at(kept.domains.names[domain]);
  kept.domains.names.clear();
}

void Summaries::State::keep(const std::string& name, Observations own) {
  std::ranges::fill(own.domains.of_row, std::ssize(kept.domains.names));
  kept.domains.names.push_back(name);
  append(kept, std::move(own));
}

void Summaries::State::receive(Unpacker from) {
  while (from.has_more()) {
    const auto name = from.take<std::string>();
    const auto count = from.take<Index>();
    const auto arrival = from.take<Index>();
    const Index domain = count_rows(name, count, arrival);
    add_to(grams.row(domain), from.take<std::vector<double>>());
    add_log_determinant(domain, from.take<double>());
    if (!from.take<bool>()) keep(name, unpack_rows(from, picked(kept, {})));
  }
}

void Summaries::share_out(const Context& context) {
  Communicator& ranks = context.ranks();
  if (ranks.size() > 1) ranks.together([&] { state_->share_out(ranks); });
  state_->is_shared_out = true;
}

void Summaries::keep_own_share(const Context& context) {
  State& state = *state_;
  const auto is_own = [&](const std::string& name) {
    return context.ranks().owner(name) == context.ranks().rank();
  };
  std::vector<Index> own_rows;
  for (Index i = 0; i < state.kept.rows.rows(); ++i) {
    if (is_own(names()[state.kept.domains.of_row[i]])) own_rows.push_back(i);
  }
  const Observations before = state.take_kept();
  const auto names_before = names();
  for (Index domain = domains() - 1; domain >= 0; --domain) {
    if (!is_own(names()[domain])) state.remove(domain);
  }
  append(state.kept, picked(before, own_rows));
  for (Index& domain : state.kept.domains.of_row) domain = state.index_of.at(names_before[domain]);
  std::erase_if(state.folds.domains, [&](const auto& entry) { return !is_own(entry.first); });
  if (context.ranks().rank() > 0) state.sample = {};
  state.is_shared_out = true;
}

}  // namespace hetra::diffs
