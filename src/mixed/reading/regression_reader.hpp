#pragma once

#include <memory>

#include "mixed/formula/design_builder.hpp"
#include "mixed/formula/variables.hpp"
#include "mixed/reading/column_spellings.hpp"
#include "mixed/reading/kept_rows.hpp"
#include "mixed/reading/row_buffer.hpp"
#include "mixed/reading/summariser.hpp"
#include "support/given_subgroups.hpp"

namespace hetra::io {

/// Streams tables into summaries. With a builder the design grows as it must; without one it is fixed.
/// The rows are kept instead if the design has outcomes, or if a category turns out to have many levels
/// before any row is summarised.
///
/// A batch's columns are typed whole. Only the rows in which that leaves a gap are then looked at one by one,
/// in their order, so that the first fault in the table is the one that is reported.
class RegressionReader {
 public:
  /// For a fit.
  RegressionReader(const Context& context, DesignBuilder& builder, const RegressionColumns& columns);
  /// For a fitted model's terms.
  RegressionReader(const Context& context, const Design& design, const diffs::Model& model);

  void read(TableReader& reader);
  RegressionData finish(Communicator& ranks, const std::string& source, const TableOptions& options);

 private:
  RegressionReader(const Context& context, const Design& design, const diffs::Terms& terms);

  /// A batch, while it is being read.
  struct Rows {
    const Batch& batch;
    Variables variables;
    std::vector<Labels> names;    ///< of the columns that name groups
    std::vector<Index> complete;  ///< and not yet summarised
  };

  void read(const Batch& batch);
  /// Tells numbers from categories by the first complete row, and returns that; the batch's end without one.
  Index decide_kinds(const Batch& batch);
  /// Whether the row is complete. The design gains the levels that are new in it.
  bool admit(Rows& rows, Index row);
  bool has_names_and_response(const Batch& batch, Index row);
  /// Counts a row as dropped for its gap in this column.
  void drop(const Batch& batch, Index row, Index column);
  void note_incomplete(const std::string& column);
  void note_subgroup(const Rows& rows, Index row);
  void summarise(Rows& rows);
  void summarise(std::span<const Cells> cells, const Labels& domains, std::span<const Index> rows);
  void empty_buffer();
  void adopt_terms();
  /// Starts to keep all rows, if that is still possible and takes less memory.
  void consider_keeping();
  void finish_kept(Communicator& ranks);
  [[nodiscard]] bool reads_response() const { return !has_outcomes(design_); }
  [[nodiscard]] bool reads_weights() const { return reads_response() && !design_.weights.empty(); }
  /// The response's place among the columns, and the number of those before it.
  [[nodiscard]] Index response() const {
    return std::ssize(design_.variables) + static_cast<Index>(!design_.time.empty());
  }
  [[nodiscard]] std::span<const Index> outcome_columns() const {
    return std::span(columns_).subspan(response());
  }
  /// Whether the row has a weight other than zero, if it is read here. A negative one is a DataError.
  bool has_weight(const Rows& rows, Index row);
  ValueRange range_of(Communicator& ranks, Index variable);
  void find_offsets(Communicator& ranks);
  void describe_response(Communicator& ranks);
  void require_distinct_times() const;

  const Context& context_;
  const Design& design_;
  DesignBuilder* builder_ = nullptr;
  std::string subgroup_;
  diffs::Distribution family_;
  const diffs::Model* model_ = nullptr;
  bool stores_sparsely_ = false;
  Keeps keeps_ = Keeps::Summaries;
  Index unweighted_rows_ = 0;
  bool keeps_rows_;
  bool may_keep_ = false;
  bool keeps_references_ = false;
  std::vector<std::string> groups_;  ///< the domain's columns come first
  std::size_t domain_parts_;
  RegressionData data_;
  Summariser summariser_;
  std::unique_ptr<RowBuffer> buffer_;  ///< while a design with categories is being built
  bool has_new_levels_ = false;        ///< since the terms were last counted
  /// Each variable in the rows that were dropped, if the formula takes constants from them.
  std::vector<std::vector<double>> dropped_;
  ReadingNotes assumed_;
  ColumnSpellings spellings_;
  GivenSubgroups subgroup_of_;
  bool is_whole_ = true;                ///< every response so far
  std::array<double, 2> whole_sums_{};  ///< of those, and of their rows

  // Of the current table.
  std::span<const std::string> header_;
  std::vector<Index> columns_;       ///< each variable's, the time's if there is one, and the response's and
                                     ///< weights' unless they are variables
  std::vector<Index> name_columns_;  ///< the groups', and the subgroup's if there is one
};

}  // namespace hetra::io
