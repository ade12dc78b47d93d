#include "cli/matching.hpp"

namespace hetra::cli {

using Method = MatchingArguments::Method;

void declare_filter(const Command& command, io::Filter& filter) {
  command.texts("--tag", filter.tags, "Only learnwares with all such tags");
  command.texts("--name", filter.names, "Only learnwares with one such name, which may be a pattern");
}

void MatchingArguments::declare(const Command& command) {
  command.text("MARKET", market, "The market file, or a bundle", Presence::Required);
  command.choice("--method", method, {{"mixture", Method::Mixture}, {"subspace", Method::Subspace}},
                 "The matcher; subspace is the paper's");
  declare_filter(command, filter);
  command.number("--threshold", search.threshold,
                 "Keep learnwares with more weight than this; by default it adapts");
  command.number("--tolerance", search.tolerance, "Multiplies the largest distance that is a match");
  command.number("--shortlist", search.shortlist, "Learnwares to compare in full");
  command.number("--dimension", subspace.dimension, "Of the subspace");
  command.number("--sweeps", subspace.sweeps, "Iterations that learn the subspace");
}

void MatchingArguments::validate() const {
  subspace.validate();
  search.validate();
}

std::string MatchingArguments::why_empty() const {
  return market + " has no learnwares" +
         (filter.tags.empty() ? "" : " tagged " + first_few(filter.tags, filter.tags.size())) +
         (filter.names.empty() ? "" : " named " + first_few(filter.names, filter.names.size()));
}

Matching find_matches(const Common& common, const Context& context, const MatchingArguments& arguments,
                      const io::MarketReader& market, std::span<const learnware::Learnware> learnwares,
                      const learnware::Spec& need) {
  Matching matching{arguments.method};
  if (learnwares.empty()) {
    matching.recommendation.reason = arguments.why_empty();
  } else if (arguments.method == Method::Mixture) {
    matching.recommendation = learnware::search(context, learnwares, need, arguments.search);
  } else {
    learnware::SubspaceOptions options = arguments.subspace;
    options.seed = common.seed;
    matching.subspace = market.subspace(context, learnwares, options);
    matching.recommendation =
        learnware::search(context, learnwares, matching.subspace, need, arguments.search);
  }
  return matching;
}

Json matching_json(std::span<const learnware::Learnware> learnwares, const Matching& matching, bool force) {
  const auto& found = matching.recommendation;
  Json object{{"match", found.match},
              {"reason", found.reason},
              {"method", matching.method == Method::Mixture ? "mixture" : "subspace"},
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
  if (matching.method == Method::Subspace) object["cached"] = matching.subspace.report.stages.empty();
  for (const auto& stage : matching.subspace.report.stages) object["seconds"][stage.name] = stage.seconds;
  return object;
}

}  // namespace hetra::cli
