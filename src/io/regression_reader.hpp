#pragma once

#include <unordered_map>

#include "io/design_builder.hpp"
#include "io/gathered_columns.hpp"
#include "io/row_encoder.hpp"

namespace hetra::io {

/// Streams rows into summaries. With a builder the design grows as it must; without one it is fixed.
class RegressionReader {
 public:
  RegressionReader(const Context& context, const Design& design, const diffs::Terms& terms,
                   DesignBuilder* builder, std::string subgroup)
      : context_(context),
        design_(design),
        builder_(builder),
        subgroup_(std::move(subgroup)),
        data_{diffs::Summaries(terms)} {}

  void read(TableReader& reader);
  void read(const Frame& frame, const TableReader& header);
  RegressionData finish(Communicator& ranks, const std::string& source);

 private:
  /// Copies whole columns at a time. False, with nothing taken, if the rows need more care than that.
  bool read_in_bulk(const Frame& frame, const TableReader& header, Index first, Index count);
  /// Fills `row_`, and grows the design if need be. False if a value is missing.
  bool encode(const TableReader& reader);
  void adopt_terms(const TableReader& reader);
  /// Counts the row as dropped if the value is missing.
  bool is_present(const TableReader& reader, Index column, bool is_missing);
  void note_incomplete(const std::string& column);
  /// Each domain's subgroup follows its summary to the rank that owns it.
  void share_out_subgroups(Communicator& ranks);
  void note_subgroup(const TableReader& reader, Index column);
  void widen_ranges(std::span<const ValueRange> of_terms);
  void find_offsets(Communicator& ranks);
  void flush();

  const Context& context_;
  const Design& design_;
  DesignBuilder* builder_;
  std::string subgroup_;
  RegressionData data_;
  std::unique_ptr<RowEncoder> encoder_;
  std::vector<double> row_, values_, bulk_;
  std::vector<std::string> domains_;
  std::unordered_map<std::string, std::string> subgroup_of_;
  std::map<std::string, ValueRange> ranges_;
};

}  // namespace hetra::io
