#pragma once

#include "hetra/io/predictor_file.hpp"
#include "jobs/market/matching.hpp"

namespace hetra::jobs {

/// Of predicting with what a search has found.
struct CombiningSettings {
  learnware::ReuseOptions reuse;

  void declare(Options& options);
  void validate() const { reuse.validate(); }
};

/// What a row gets besides its prediction.
struct DoubtSettings {
  bool probabilities = false;
  bool intervals = false;

  void declare(Options& options);
};

struct ReuseSettings {
  MatchingSettings matching;
  io::ColumnChoice choice;
  io::TableOptions tables;
  CombiningSettings combining;
  DoubtSettings doubt;
  learnware::Units units;
  GuaranteeSettings guarantee;
  std::string save;  ///< the predictor's path

  void declare(Options& options);
  void validate() const;
};

/// Of predicting with a saved predictor.
struct ApplySettings {
  io::TableOptions tables;
  DoubtSettings doubt;

  void declare(Options& options);
  void validate() const {}
};

/// Loads the matches' models, and predicts through the matcher that found them. The matches are then
/// those that were combined.
learnware::Reuse reuse_matches(const Context& context, Matching& matching, TableView rows,
                               const learnware::ReuseOptions& options);

struct Reused {
  Matching matching;
  learnware::Reuse found;
  io::TableReading reading;
  Table doubt;  ///< for each row, the columns p_CLASS or else lower and upper, if they were asked for

  /// Adds those columns, and the notes on the predictions.
  void finish(const DoubtSettings& settings);
  [[nodiscard]] io::SavedPredictor saved() const;
  /// Without the predictions.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
  /// The learnwares and, with labelled rows, the errors on them.
  [[nodiscard]] std::string text() const;
};

/// Makes the table's specification, searches, and predicts its rows. `labelled` may be null.
Reused reuse_table(const Context& context, std::shared_ptr<Market> market, const Input& table,
                   const Input* labelled, const ReuseSettings& settings);

/// `source` names the predictor in messages.
Reused apply_predictor(const Context& context, const io::SavedPredictor& saved, const Input& table,
                       const ApplySettings& settings, const std::string& source = "the predictor");

std::string name_of(learnware::Combination combination);

}  // namespace hetra::jobs
