#include "jobs/matching.hpp"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

void MatchingSettings::declare(Options& options) {
  options.add("method", uses_subspace, {{"mixture", false}, {"subspace", true}},
              "The matcher; subspace is the paper's");
  among.declare(options);
  options.add("threshold", search.threshold,
              "Keep learnwares with more weight than this; by default it adapts");
  options.add("tolerance", search.tolerance, "Multiplies the largest distance that is a match");
  options.add("shortlist", search.shortlist, "Learnwares to compare in full");
  options.add("dimension", subspace.dimension, "Of the subspace");
  options.add("sweeps", subspace.sweeps, "Iterations that learn the subspace");
  options.add("component-weight", subspace.component_weights,
              "The subspace's weight for the component with this column");
  options.add("weight-penalty", subspace.weight_penalty,
              "Learn those weights instead; a large penalty keeps them equal");
  options.add_seed(subspace.seed);
}

void MatchingSettings::validate() const {
  subspace.validate();
  search.validate();
}

void SearchSettings::declare(Options& options) {
  matching.declare(options);
  columns.declare(options);
  options.add("force", force, "Take the nearest learnwares even without a match");
}

Matching::Matching(std::shared_ptr<Market> searched, MatchingSettings chosen, bool forced)
    : settings(std::move(chosen)),
      force(forced),
      market(std::move(searched)),
      learnwares(market->learnwares(settings.among.filter)) {}

std::string Matching::why_empty() const {
  const io::Filter& filter = settings.among.filter;
  return market->name() + " has no learnwares" +
         (filter.tags.empty() ? "" : " tagged " + first_few(filter.tags, filter.tags.size())) +
         (filter.names.empty() ? "" : " named " + first_few(filter.names, filter.names.size()));
}

void Matching::search(const Context& context, learnware::Spec need, const std::string& source) {
  const Learnwares& all = *learnwares;
  if (all.empty()) {
    found.reason = why_empty();
    return;
  }
  if (need.columns.empty()) {
    need.columns = all[0].spec.columns;
    const auto agrees = [&](const learnware::Learnware& other) { return other.spec.columns == need.columns; };
    if (std::ssize(need.columns) != need.points.columns() || !std::ranges::all_of(all, agrees))
      throw DataError(source + " has no column names, and a market matches by name; give them with " +
                      spelt("columns"));
    notes.push_back(
        {NoteKind::AssumedColumns, source + " has no column names; they are taken to be the learnwares': " +
                                       first_few(need.columns, 3)});
  }
  if (settings.uses_subspace) subspace = market->stored().subspace(context, all, settings.subspace);
  found = settings.uses_subspace ? learnware::search(context, all, subspace, need, settings.search)
                                 : learnware::search(context, all, need, settings.search);
}

bool Matching::write_bundle(const std::string& path) {
  std::error_code absent;
  if (path == "-" || path.ends_with(".gz")) throw InvalidArgument("a bundle needs a plain file");
  if (market->is_file() && std::filesystem::equivalent(path, market->name(), absent))
    throw InvalidArgument("the bundle would replace the input " + market->name());
  if (found.matches.empty() || !(found.match || force)) {
    notes.push_back({NoteKind::NoMatch, "without a match, " + path + " is not written"});
    return false;
  }
  for (const auto& match : found.matches) {
    if (market->is_attached(name_of(match.learnware)))
      throw DataError("'" + name_of(match.learnware) +
                      "' is not stored in the market, so no bundle can hold it");
  }
  market->stored().write_bundle(path, *learnwares, found);
  return true;
}

Json Matching::json() const {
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
        {{"name", name_of(match.learnware)},
         {"weight", match.weight},
         {"missing_columns", match.missing_columns}});
  }
  add_convergence(object, found.report.convergence);
  add_notes(object, notes);
  if (learnwares->empty()) return object;
  add_report(object, found.report);
  if (!settings.uses_subspace) return object;
  object["cached"] = subspace.report.stages.empty();
  object["component_weights"] = subspace.component_weights;
  for (const auto& stage : subspace.report.stages) object["seconds"][stage.name] = stage.seconds;
  return object;
}

Result Matching::result() const { return {json(), notes}; }

Matching search(const Context& context, std::shared_ptr<Market> market, learnware::Spec need,
                const SearchSettings& settings, const std::string& source) {
  Matching matching(std::move(market), settings.matching, settings.force);
  matching.search(context, settings.columns.given_to(std::move(need), source), source);
  note_convergence(matching.found.report.convergence, matching.notes);
  return matching;
}

}  // namespace hetra::jobs
