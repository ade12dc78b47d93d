#include "cli/matching.hpp"

#include <charconv>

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
  command.texts("--component-weight", component_weights,
                "COLUMN=WEIGHT: the subspace's weight for that column's component");
  command.number("--weight-penalty", subspace.weight_penalty,
                 "Learn those weights instead; a large penalty keeps them equal");
}

void MatchingArguments::validate() const {
  subspace_options(0).validate();
  search.validate();
}

learnware::SubspaceOptions MatchingArguments::subspace_options(std::uint64_t seed) const {
  learnware::SubspaceOptions options = subspace;
  options.seed = seed;
  for (const std::string& entry : component_weights) {
    const std::size_t sign = entry.rfind('=');
    const char* end = entry.data() + entry.size();
    if (sign == std::string::npos ||
        std::from_chars(entry.data() + sign + 1, end, options.component_weights[entry.substr(0, sign)]).ptr !=
            end)
      throw InvalidArgument("--component-weight takes COLUMN=WEIGHT, not '" + entry + "'");
  }
  return options;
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
    matching.subspace = market.subspace(context, learnwares, arguments.subspace_options(common.seed));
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
  if (matching.method == Method::Mixture) return object;
  object["cached"] = matching.subspace.report.stages.empty();
  object["component_weights"] = matching.subspace.component_weights;
  for (const auto& stage : matching.subspace.report.stages) object["seconds"][stage.name] = stage.seconds;
  return object;
}

}  // namespace hetra::cli
