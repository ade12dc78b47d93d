// Tables for specifications and models, with text columns and missing cells.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/io/table_reader.hpp"

namespace hetra::io {

/// A column of words or bands becomes a category: see `Table::categories`. Its levels are sorted, and those
/// that differ only in their spelling are one, by the reader's `SpellingRule`.
struct FeatureOptions {
  std::vector<Index> categorical;  ///< more categories, such as numbered ones, as places in the file
  /// A level in fewer rows gets no column, and nor does any past the 200 most frequent.
  Index least_level_rows = 1;
  /// If given, exactly those levels get a column that have their "name=level" here, and only `categorical`
  /// columns may hold text.
  std::optional<std::vector<std::string>> levels;
  /// Places in the file of columns whose cells are never an error: one that is no value counts as missing.
  std::vector<Index> lenient = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  /// Whether a column without a value, or a category without one of `levels`, stays as missing cells or
  /// zeros.
  bool keeps_empty_columns = false;
  /// If given, rows that would not fit its memory budget twice are refused: jobs work on a copy of them.
  const Context* budget = nullptr;
  /// Whether columns that look like ids, such as names and record numbers, are left out. `categorical` ones
  /// stay.
  bool leaves_out_ids = false;
  /// The column that says whose row each is. Only one row of each person is then kept, and not this column.
  std::string person = {};     // NOLINT(readability-redundant-member-init): as above
  Index* rows_read = nullptr;  ///< if given, it gets this rank's rows before that choice
  // NOLINTBEGIN(readability-redundant-member-init): as above
  /// New names for levels, by their "name=level" in any letter case. They also serve a target's labels.
  std::map<std::string, std::string> level_names = {};
  /// Where one model has two of `levels` that differ only in their spelling: the key that they share.
  std::set<std::string> twin_levels = {};
  std::function<void(const Batch&)> on_batch = {};  ///< if given, it sees each batch as well
  // NOLINTEND(readability-redundant-member-init)

  [[nodiscard]] HETRA_API std::string level_name(const std::string& column, std::string level) const;
};

struct Features {
  Table table;
  Notes notes;  ///< on what was assumed, and on levels and empty columns that were left out
};

/// The categories of which some row has a level without a column. Collective.
HETRA_API std::vector<std::string> partial_categories(const Context& context, TableView table);

/// The remaining rows of these columns. There must be at least one.
HETRA_API Features read_features(TableReader& reader, std::span<const Index> columns,
                                 const FeatureOptions& options = {});

/// Lists as `TableReader::select` takes them.
struct HETRA_API ColumnChoice {
  std::vector<std::string> columns;  ///< by default all
  std::vector<std::string> excluded;
  std::vector<std::string> categorical;

  void validate() const;
  [[nodiscard]] std::vector<Index> places(const TableReader& reader) const;
};

/// One table from several files, of which the first decides the columns. Collective: all ranks give the same
/// list, and each gets the rows of its share of it, in the same columns. `features.categorical` and
/// `features.lenient` are not used.
HETRA_API Features read_features(const Context& context, std::span<const std::string> paths,
                                 const ColumnChoice& choice, const FeatureOptions& features = {},
                                 const TableOptions& options = {});

enum class Task {
  Auto,  ///< classification if the target is text or has at most 30 values, all whole; otherwise regression
  Classification,
  Regression,
};

struct TrainingData {
  Features inputs;
  std::vector<std::string> labels;  ///< empty for a regression
  std::vector<double> values;       ///< empty unless all targets are numbers
  Index dropped_rows = 0;           ///< that had no target
};

HETRA_API TrainingData read_training(TableReader& reader, std::span<const Index> inputs, Index target,
                                     Task task, const FeatureOptions& options = {});

}  // namespace hetra::io
