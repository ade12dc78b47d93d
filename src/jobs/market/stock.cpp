#include "jobs/market/stock.hpp"

#include <algorithm>
#include <unordered_map>

namespace hetra::jobs {

Stocked::Stocked(io::Entry stored)
    : learnware(io::take_learnware(stored)), entry(std::move(stored)), profile(learnware) {}

Stocked::Stocked(learnware::Learnware given) : learnware(std::move(given)), profile(learnware) {}

Stock stock_of(io::Catalogue catalogue) {
  Stock stock;
  for (io::Entry& entry : catalogue.entries) stock.push_back(std::make_shared<Stocked>(std::move(entry)));
  if (stock.empty()) return stock;
  for (learnware::Spec& spec : catalogue.donors)
    stock.push_back(std::make_shared<Stocked>(learnware::Learnware{.spec = std::move(spec), .donor = true}));
  return stock;
}

Stock with_changes(const Stock& before, std::span<const std::string> names, std::vector<io::Entry> entries) {
  Stock stock = before;
  const auto place_of = [&](const std::string& name) {
    return std::ranges::partition_point(stock, [&](const auto& each) { return each->learnware.name < name; });
  };
  for (const std::string& name : names) {
    if (const auto old = place_of(name); old != stock.end() && (*old)->learnware.name == name)
      stock.erase(old);
  }
  for (const auto& added : stock_of({std::move(entries)}))
    stock.insert(place_of(added->learnware.name), added);
  return stock;
}

std::vector<Layout> layouts_of(const Stock& stock) {
  std::vector<Layout> layouts;
  using learnware::Sieve;
  std::unordered_map<const Sieve::Profile*, std::size_t, Sieve::ByLayout, Sieve::ByLayout> place_of;
  for (const auto& each : stock) {
    const auto [entry, is_new] = place_of.try_emplace(&each->profile, layouts.size());
    if (is_new) layouts.push_back({&each->learnware.spec});
    ++layouts[entry->second].count;
  }
  return layouts;
}

Stock chosen_from(const Stock& stock, const std::function<bool(const Stocked&)>& is_chosen) {
  Stock chosen;
  for (const auto& each : stock) {
    if (each->learnware.donor ? !chosen.empty() : is_chosen(*each)) chosen.push_back(each);
  }
  return chosen;
}

}  // namespace hetra::jobs
