// The search that `market search` and `reuse` share.
#pragma once

#include "cli/output.hpp"
#include "hetra/io/market_file.hpp"

namespace hetra::cli {

void declare_filter(const Command& command, io::Filter& filter);

struct MatchingArguments {
  enum class Method { Mixture, Subspace };

  std::string market;
  Method method = Method::Mixture;
  io::Filter filter;
  learnware::SubspaceOptions subspace;
  std::vector<std::string> component_weights;  ///< each "COLUMN=WEIGHT"
  learnware::SearchOptions search;

  void declare(const Command& command);
  void validate() const;
  [[nodiscard]] learnware::SubspaceOptions subspace_options(std::uint64_t seed) const;
  [[nodiscard]] std::string why_empty() const;
};

struct Matching {
  MatchingArguments::Method method = MatchingArguments::Method::Mixture;
  learnware::Subspace subspace;  ///< only for that method
  learnware::Recommendation recommendation;
};

/// With no learnwares the recommendation is empty, and says so.
Matching find_matches(const Common& common, const Context& context, const MatchingArguments& arguments,
                      const io::MarketReader& market, std::span<const learnware::Learnware> learnwares,
                      const learnware::Spec& need);

/// Without a match the nearest learnwares are listed apart, unless they are forced into use.
Json matching_json(std::span<const learnware::Learnware> learnwares, const Matching& matching, bool force);

}  // namespace hetra::cli
