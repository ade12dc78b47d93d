#pragma once

#include "hetra/io/features.hpp"
#include "jobs/matching.hpp"

namespace hetra::jobs {

struct ReuseSettings {
  io::ColumnChoice choice;
  std::string target;  ///< of the labelled rows
  learnware::ReuseOptions options;

  void read(OptionText& text);
  void validate(bool has_labelled_rows) const;
};

/// Makes the table's specification, searches, and predicts its rows. `labelled` may be null.
learnware::Reuse reuse_table(const Context& context, Matching& matching, io::TableReader& table,
                             io::TableReader* labelled, const ReuseSettings& settings);

std::string name_of(learnware::Combination combination);
Index uncovered_rows(const learnware::Reuse& result);
/// Without the predictions.
Json reuse_json(const Matching& matching, const learnware::Reuse& result);

}  // namespace hetra::jobs
