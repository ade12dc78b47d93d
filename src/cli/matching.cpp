#include "cli/matching.hpp"

#include <charconv>

#include "jobs/words.hpp"

namespace hetra::cli {

void declare_filter(const Command& command, io::Filter& filter) {
  command.texts("--tag", filter.tags, "Only learnwares with all such tags");
  command.texts("--name", filter.names, "Only learnwares with one such name, which may be a pattern");
}

void MatchingArguments::declare(const Command& command) {
  command.text("MARKET", market, "The market file, or a bundle", Presence::Required);
  command.choice("--method", uses_subspace, words::kUsesSubspace, "The matcher; subspace is the paper's");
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

MatchingSettings MatchingArguments::checked(const Common& common) const {
  MatchingSettings settings = *this;
  learnware::SubspaceOptions& options = settings.subspace;
  options.seed = common.seed;
  for (const std::string& entry : component_weights) {
    const std::size_t sign = entry.rfind('=');
    const char* end = entry.data() + entry.size();
    if (sign == std::string::npos ||
        std::from_chars(entry.data() + sign + 1, end, options.component_weights[entry.substr(0, sign)]).ptr !=
            end)
      throw InvalidArgument("--component-weight takes COLUMN=WEIGHT, not '" + entry + "'");
  }
  options.validate();
  search.validate();
  return settings;
}

}  // namespace hetra::cli
