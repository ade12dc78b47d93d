#pragma once

#include "jobs/market.hpp"

namespace hetra::jobs {

/// What a search and a reuse share.
struct MatchingSettings {
  bool uses_subspace = false;
  ListSettings among;
  learnware::SubspaceOptions subspace;
  learnware::SearchOptions search;

  void declare(Options& options);
  void validate() const;
};

struct SearchSettings {
  MatchingSettings matching;
  SpecNames columns;
  bool force = false;

  void declare(Options& options);
  void validate() const { matching.validate(); }
};

/// One search of a market.
class Matching {
 public:
  Matching(std::shared_ptr<Market> searched, MatchingSettings chosen, bool forced);

  /// With no learnwares the recommendation is empty, and says so. A specification without names takes the
  /// learnwares', if those all have the same.
  void search(const Context& context, learnware::Spec need, const std::string& source);
  /// Writes nothing, and returns false, without a match that is real or forced.
  bool write_bundle(const std::string& path);
  /// Without a match the nearest learnwares are listed apart, unless they are forced into use.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
  [[nodiscard]] std::string why_empty() const;
  /// By its place among those searched.
  [[nodiscard]] const std::string& name_of(Index learnware) const { return (*learnwares)[learnware].name; }

  MatchingSettings settings;
  bool force;
  std::shared_ptr<Market> market;
  std::shared_ptr<Learnwares> learnwares;
  learnware::Subspace subspace;  ///< only for that method
  learnware::Recommendation found;
  Notes notes;
};

Matching search(const Context& context, std::shared_ptr<Market> market, learnware::Spec need,
                const SearchSettings& settings, const std::string& source = "the specification");

}  // namespace hetra::jobs
