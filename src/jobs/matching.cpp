#include "jobs/matching.hpp"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "jobs/words.hpp"

namespace hetra::jobs {

void read_search_options(OptionText& text, learnware::SearchOptions& options) {
  text.read("threshold", options.threshold);
  text.read("tolerance", options.tolerance);
  text.read("shortlist", options.shortlist);
}

void MatchingSettings::read(OptionText text) {
  text.read("method", uses_subspace, words::kUsesSubspace);
  text.read("seed", subspace.seed);
  text.read("dimension", subspace.dimension);
  text.read("sweeps", subspace.sweeps);
  text.read("weight-penalty", subspace.weight_penalty);
  read_search_options(text, search);
  text.finish();
  subspace.validate();
  search.validate();
}

Matching::Matching(MatchingSettings chosen)
    : settings(std::move(chosen)), market(settings.market), learnwares(market.learnwares(settings.filter)) {}

std::string Matching::why_empty() const {
  const io::Filter& filter = settings.filter;
  return settings.market + " has no learnwares" +
         (filter.tags.empty() ? "" : " tagged " + first_few(filter.tags, filter.tags.size())) +
         (filter.names.empty() ? "" : " named " + first_few(filter.names, filter.names.size()));
}

void Matching::search(const Context& context, learnware::Spec need, const std::string& source) {
  if (learnwares.empty()) {
    found.reason = why_empty();
    return;
  }
  if (need.columns.empty()) {
    need.columns = learnwares[0].spec.columns;
    const auto agrees = [&](const learnware::Learnware& other) { return other.spec.columns == need.columns; };
    if (std::ssize(need.columns) != need.points.columns() ||
        !std::all_of(learnwares.begin(), learnwares.end(), agrees))
      throw DataError(source +
                      " has no column names, and a market matches by name; give them with --columns");
    notes.push_back(
        source + " has no column names; they are taken to be the learnwares': " + first_few(need.columns, 3));
  }
  if (settings.uses_subspace) subspace = market.subspace(context, learnwares, settings.subspace);
  found = settings.uses_subspace ? learnware::search(context, learnwares, subspace, need, settings.search)
                                 : learnware::search(context, learnwares, need, settings.search);
}

bool Matching::write_bundle(const std::string& path, bool force) {
  std::error_code absent;
  if (path == "-" || path.ends_with(".gz")) throw InvalidArgument("a bundle needs a plain file");
  if (std::filesystem::equivalent(path, settings.market, absent))
    throw InvalidArgument("the bundle would replace the input " + settings.market);
  if (found.matches.empty() || !(found.match || force)) {
    notes.push_back("without a match, " + path + " is not written");
    return false;
  }
  market.write_bundle(path, learnwares, found);
  return true;
}

Json Matching::json(bool force) const {
  Json object{{"match", found.match},
              {"reason", found.reason},
              {"method", settings.uses_subspace ? "subspace" : "mixture"},
              {"learnwares", Json::array()},
              {"nearest", Json::array()},
              {"distance", found.matches.empty() ? Json() : Json(found.distance)},
              {"limit", found.matches.empty() ? Json() : Json(found.limit)},
              {"coverage", found.coverage}};
  for (const auto& match : found.matches) {
    object[found.match || force ? "learnwares" : "nearest"].push_back(
        {{"name", learnwares[match.learnware].name},
         {"weight", match.weight},
         {"missing_columns", match.missing_columns}});
  }
  if (learnwares.empty()) return object;
  add_report(object, found.report);
  if (!settings.uses_subspace) return object;
  object["cached"] = subspace.report.stages.empty();
  object["component_weights"] = subspace.component_weights;
  for (const auto& stage : subspace.report.stages) object["seconds"][stage.name] = stage.seconds;
  return object;
}

Json listings_json(std::span<const io::Listing> listings) {
  Json entries = Json::array();
  for (const io::Listing& listing : listings) {
    entries.push_back({{"name", listing.name},
                       {"columns", source_columns(listing.spec.columns, listing.spec.categories)},
                       {"rows", listing.spec.rows},
                       {"tags", listing.tags},
                       {"description", listing.description}});
  }
  return entries;
}

}  // namespace hetra::jobs
