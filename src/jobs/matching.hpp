#pragma once

#include "hetra/io/market_file.hpp"
#include "jobs/option_text.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

void read_search_options(OptionText& text, learnware::SearchOptions& options);

struct MatchingSettings {
  std::string market;
  bool uses_subspace = false;
  io::Filter filter;
  learnware::SubspaceOptions subspace;
  learnware::SearchOptions search;

  void read(OptionText text);
};

/// One search of a market file.
class Matching {
 public:
  explicit Matching(MatchingSettings chosen);

  /// With no learnwares the recommendation is empty, and says so. A specification without names takes the
  /// learnwares', if those all have the same.
  void search(const Context& context, learnware::Spec need, const std::string& source = "the specification");
  /// Writes nothing, and returns false, without a match that is real or forced.
  bool write_bundle(const std::string& path, bool force);
  /// Without a match the nearest learnwares are listed apart, unless they are forced into use.
  [[nodiscard]] Json json(bool force) const;
  [[nodiscard]] std::string why_empty() const;

  MatchingSettings settings;
  io::MarketReader market;
  std::vector<learnware::Learnware> learnwares;
  learnware::Subspace subspace;  ///< only for that method
  learnware::Recommendation found;
  Notes notes;
};

Json listings_json(std::span<const io::Listing> listings);

}  // namespace hetra::jobs
