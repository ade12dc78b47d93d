#include "jobs/market/search_index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <unordered_map>

#include "hetra/io/units.hpp"
#include "jobs/market/common_units.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {
namespace {

constexpr std::size_t kMostKeptIndices = 16;

std::string why_empty(const Market& market, const Selection& selection, const Stock& admitted) {
  const io::Filter& filter = selection.filter;
  if (!admitted.empty())
    return fmt::format("no learnware of {} predicts '{}'; they predict {}", market.name(), selection.target,
                       listed_targets(admitted));
  return market.name() + " has no learnwares" +
         (filter.tags.empty() ? "" : " tagged " + first_few(filter.tags, filter.tags.size())) +
         (filter.names.empty() ? "" : " named " + first_few(filter.names, filter.names.size()));
}

using Changes = std::vector<std::pair<double, double>>;

/// As a sieve takes them; none if a unit does not convert.
Changes changes_into(const learnware::Spec& spec, const learnware::Units& units) try {
  Changes changes;
  for (const auto& [factor, offset] : io::conversions(spec, units)) changes.emplace_back(factor, offset);
  return changes;
} catch (const DataError&) {
  return {};
}

SearchIndex index_of(Stock chosen) {
  const auto layouts = layouts_of(chosen);
  SearchIndex index{std::move(chosen), layouts, Vocabulary(layouts)};
  if (index.stock.empty()) return index;
  std::set<std::string> targets;
  std::vector<const learnware::Sieve::Profile*> profiles;
  for (const auto& each : index.stock) {
    targets.insert(each->entry.details.target_info.target);
    profiles.push_back(&each->profile);
  }
  index.targets.assign(targets.begin(), targets.end());
  const learnware::Learnware& first = index.stock.front()->learnware;
  index.example = fmt::format("'{}', for one, takes {}", first.name,
                              first_few(source_columns(first.spec.columns, first.spec.categories), 3));
  if (std::ssize(profiles) > learnware::Sieve::kLeastLearnwares) index.sieve.emplace(profiles);
  return index;
}

SearchIndex read_search_index(Market& market, const Selection& selection) {
  const Stock admitted = market.stock(selection.filter);
  SearchIndex index = index_of(
      selection.target.empty() ? admitted : with_target(admitted, selection.target, selection.has_labels));
  if (index.stock.empty()) index.why_empty = why_empty(market, selection, admitted);
  return index;
}

SearchIndex served_search_index(const Market& market, const Selection& selection) {
  Call call{"GET", "columns"};
  auto& options = call.options.values;
  for (const std::string& tag : selection.filter.tags) options.emplace_back("tag", tag);
  for (const std::string& name : selection.filter.names) options.emplace_back("name", name);
  options.insert(options.end(),
                 {{"target", selection.target}, {"labelled", selection.has_labels ? "true" : "false"}});
  const Json outline = answer_in(ask(market.name(), call), market.name());
  return {{},
          {},
          Vocabulary(outline.at("columns"), outline.at("categories")),
          outline.at("targets"),
          outline.at("example"),
          outline.at("why_empty")};
}

}  // namespace

std::vector<Index> SearchIndex::candidates(const learnware::Spec& user_spec, const learnware::Units& units,
                                           const learnware::SearchOptions& options, int threads) const {
  using learnware::Sieve;
  std::vector<Index> places;
  if (!sieve) {
    places.resize(stock.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
  if (std::ranges::none_of(layouts, [&](const Layout& each) { return needs_converting(*each.spec, units); }))
    return sieve->passing(user_spec, options, threads);

  std::unordered_map<const Sieve::Profile*, Changes, Sieve::ByLayout, Sieve::ByLayout> changes;
  std::vector<Index> convertible;
  std::vector<const Sieve::Profile*> profiles;
  for (Index place = 0; place < std::ssize(stock); ++place) {
    const auto [own, is_new] = changes.try_emplace(&stock[place]->profile);
    if (is_new) own->second = changes_into(stock[place]->learnware.spec, units);
    (own->second.empty() ? places : convertible).push_back(place);
    if (!own->second.empty()) profiles.push_back(&stock[place]->profile);
  }
  const Sieve converted(profiles, [&](Index place) { return changes.at(profiles[place]); });
  for (const Index place : converted.passing(user_spec, options, threads))
    places.push_back(convertible[place]);
  std::ranges::sort(places);
  return places;
}

Json SearchIndex::outline() const {
  return {{"columns", vocabulary.columns()},
          {"categories", vocabulary.categories()},
          {"targets", targets},
          {"example", example},
          {"why_empty", why_empty}};
}

SearchIndex SearchIndex::without(std::span<const std::string> names) const {
  Stock rest = stock;
  std::erase_if(rest, [&](const auto& each) { return std::ranges::count(names, each->learnware.name) > 0; });
  return index_of(std::move(rest));
}

std::shared_ptr<const SearchIndex> search_index_of(Market& market, const Selection& selection) {
  if (market.index_cache() != nullptr) return market.index_cache()->get(market, selection);
  return std::make_shared<SearchIndex>(market.is_served() ? served_search_index(market, selection)
                                                          : read_search_index(market, selection));
}

// The lock is held while an index is read, since whoever waits most likely wants the same one.
std::shared_ptr<const SearchIndex> SearchIndexCache::get(Market& market, const Selection& selection) {
  const Key key{selection.filter.tags, selection.filter.names, selection.target,
                selection.has_labels && !selection.target.empty()};
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(kept_, key, &decltype(kept_)::value_type::first);
  if (found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
  } else {
    if (kept_.size() == kMostKeptIndices) kept_.pop_back();
    kept_.emplace_front(key, std::make_shared<SearchIndex>(read_search_index(market, selection)));
  }
  return kept_.front().second;
}

}  // namespace hetra::jobs
