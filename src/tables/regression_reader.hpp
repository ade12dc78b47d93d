#pragma once

#include "support/given_subgroups.hpp"
#include "tables/backlog.hpp"
#include "tables/design_builder.hpp"
#include "tables/summariser.hpp"
#include "tables/variables.hpp"

namespace hetra::io {

/// Streams tables into summaries. With a builder the design grows as it must; without one it is fixed.
///
/// A batch's columns are typed whole. Only the rows in which that leaves a gap are then looked at one by one,
/// in their order, so that the first fault in the table is the one that is reported.
class RegressionReader {
 public:
  RegressionReader(const Context& context, const Design& design, const diffs::Terms& terms,
                   DesignBuilder* builder, std::string subgroup)
      : context_(context),
        design_(design),
        builder_(builder),
        subgroup_(std::move(subgroup)),
        data_{diffs::Summaries(terms)},
        summariser_(context, data_.summaries) {}

  void read(TableReader& reader);
  RegressionData finish(Communicator& ranks, const std::string& source);

 private:
  /// A batch, while it is being read.
  struct Rows {
    const Batch& batch;
    Variables variables;
    Labels domains, subgroups;
    std::vector<Index> complete;  ///< and not yet summarised
  };

  void read(const Batch& batch);
  /// Tells numbers from categories by the first complete row, and returns that; the batch's end without one.
  Index decide_kinds(const Batch& batch);
  /// Whether the row is complete. The design gains the levels that are new in it.
  bool admit(Rows& rows, Index row);
  bool has_names_and_response(const Batch& batch, Index row);
  /// Counts a row as dropped for its gap in this column.
  void drop(Index column);
  void note_incomplete(const std::string& column);
  void note_subgroup(const Rows& rows, Index row);
  void summarise(Rows& rows);
  void summarise(std::span<const Cells> cells, const Labels& domains, std::span<const Index> rows);
  void work_off_backlog();
  void adopt_terms();
  ValueRange range_of(Communicator& ranks, Index variable);
  void find_offsets(Communicator& ranks);
  void describe_response(Communicator& ranks);
  void require_distinct_times() const;

  const Context& context_;
  const Design& design_;
  DesignBuilder* builder_;
  std::string subgroup_;
  RegressionData data_;
  Summariser summariser_;
  std::optional<Backlog> backlog_;  ///< while a design with categories is being built
  bool has_new_levels_ = false;     ///< since the terms were last counted
  ReadingNotes assumed_;
  GivenSubgroups subgroup_of_;
  bool is_whole_ = true;  ///< every response so far

  // Of the current table.
  std::span<const std::string> header_;
  std::vector<Index> columns_;  ///< each variable's, the time's if there is one, and the response's
  Index domain_column_ = 0;
  Index subgroup_column_ = 0;  ///< the domain's if there is none
};

}  // namespace hetra::io
