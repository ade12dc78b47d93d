#pragma once

#include "hetra/io/predictor_file.hpp"
#include "jobs/market/column_sketch.hpp"
#include "jobs/market/renames.hpp"
#include "jobs/market/search_index.hpp"

namespace hetra::jobs {

/// What a search and a reuse share.
struct MatchingSettings {
  bool uses_subspace = false;
  ListSettings among;
  std::string target;
  bool mixes_targets = false;
  Renames renames;
  learnware::SubspaceOptions subspace;
  learnware::SearchOptions search;
  Given given;

  void declare(Options& options);
  void validate() const;

 private:
  void declare_each(Options& options);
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
  Matching(std::shared_ptr<Market> searched, MatchingSettings chosen, bool forced, bool has_labels = false);
  /// As it was when the predictor was saved.
  Matching(const io::SavedPredictor& saved, const std::string& source);

  /// With no learnwares the recommendation is empty, and says so. A specification without names takes the
  /// learnwares', if those all have the same. `seen` tells of columns and levels that the specification
  /// leaves out, since no learnware takes them.
  void search(const Context& context, learnware::Spec user_spec, const std::string& source,
              Sketches seen = {});
  /// Adds to the notes what the user's columns and levels may be called.
  void suggest_names(const learnware::Spec& user_spec, Sketches seen);
  /// The learnwares as they were searched, with the models that a reuse consults.
  const Learnwares& with_models();
  /// From now on the recommended learnwares are those that a reuse has combined.
  void settle(const learnware::Reuse& reuse);
  /// Makes ready for another search, as if the market lacked those that were left out. Of a served market
  /// only what it has sent is searched, so it learns nothing of how its models did on the rows.
  void drop_left_out();
  /// Takes the models from another handle of the same learnwares.
  void move_to(std::shared_ptr<Market> other);
  /// The search knows only the classes that the market has kept. This asks the models that have none there.
  void judge_loaded_classes(const Context& context);
  /// Whether it is the name that was asked for, or some learnware's target.
  [[nodiscard]] bool is_target(const std::string& name);
  /// The recommended learnwares, and then the others whose models a reuse consults. A bundle has those
  /// models.
  [[nodiscard]] std::vector<Index> with_reserves() const;
  [[nodiscard]] std::string bundle_bytes() const;
  /// Writes nothing, and returns false, without a match that is real or forced.
  bool write_bundle(const std::string& path);
  /// Without a match the nearest learnwares are listed apart, unless they are forced into use.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
  /// With its bundle, and with a predictor that is still to be filled in.
  [[nodiscard]] io::SavedPredictor saved() const;
  /// What is searched. For a served market this asks the server.
  const SearchIndex& search_index();
  /// By its place among those searched.
  [[nodiscard]] const std::string& name_of(Index learnware) const { return (*learnwares)[learnware].name; }
  /// With its version, if that is not the first.
  [[nodiscard]] std::string label_of(Index learnware) const;

  MatchingSettings settings;
  bool force;
  std::shared_ptr<Market> market;
  std::shared_ptr<Learnwares> learnwares;  ///< that were searched, as they are stored
  learnware::Units units;                  ///< in which they are compared
  std::string target_unit;       ///< of the predictions; by default that of the heaviest which declares one
  learnware::Subspace subspace;  ///< only for that method
  learnware::Recommendation found;
  Notes notes;

 private:
  void search_stored(const Context& context, learnware::Spec user_spec, const std::string& source,
                     Sketches seen);
  void search_served(const learnware::Spec& user_spec, Sketches seen);
  void adopt(const io::SavedPredictor& saved, const std::string& source);
  /// Copies these of the index's learnwares, so that models can be loaded into them.
  void take(std::span<const Index> places);
  void take_all();
  /// Takes those that are worth a search, in common units.
  void take_candidates(const Context& context, const learnware::Spec& user_spec);
  void advise(const learnware::Spec& user_spec, Sketches seen);
  /// Those whose models a reuse consults besides the recommended ones.
  [[nodiscard]] std::vector<Index> reserves() const;
  void load_model(Index place);
  [[nodiscard]] Json matches_json() const;
  void judge_match_classes(
      const std::function<std::vector<std::string>(const learnware::Learnware&)>& classes_of);
  void require_stored() const;

  std::shared_ptr<Learnwares>
      converted_;  ///< in `units`; the stored ones themselves if they need no conversion
  std::shared_ptr<const SearchIndex> search_index_;
  TargetInfos target_infos_;
  std::string served_;  ///< a server's JSON of the search
  bool has_labels_ = false;
  bool is_settled_ = false;
  std::vector<std::string> left_out_;
};

Matching search(const Context& context, std::shared_ptr<Market> market, learnware::Spec user_spec,
                const SearchSettings& settings, const std::string& source = "the specification");

}  // namespace hetra::jobs
