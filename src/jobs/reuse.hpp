#pragma once

#include "jobs/matching.hpp"

namespace hetra::jobs {

/// Of predicting with what a search has found.
struct CombiningSettings {
  learnware::ReuseOptions reuse;

  void declare(Options& options);
  void validate() const { reuse.validate(); }
};

struct ReuseSettings {
  MatchingSettings matching;
  io::ColumnChoice choice;
  io::TableOptions tables;
  CombiningSettings combining;
  std::string target;  ///< of the labelled rows

  void declare(Options& options);
  void validate() const;
};

/// Loads the matches' models, and predicts through the matcher that found them.
learnware::Reuse reuse_matches(const Context& context, const Matching& matching, TableView rows,
                               const learnware::ReuseOptions& options);

struct Reused {
  Matching matching;
  learnware::Reuse found;

  /// Without the predictions.
  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
};

/// Makes the table's specification, searches, and predicts its rows. `labelled` may be null.
Reused reuse_table(const Context& context, std::shared_ptr<Market> market, const Input& table,
                   const Input* labelled, const ReuseSettings& settings);

std::string name_of(learnware::Combination combination);

}  // namespace hetra::jobs
