// Tables for specifications and models, with text columns and missing cells.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/io/table_reader.hpp"

namespace hetra::io {

/// A column whose first value is a word becomes a category: see `Table::categories`. Its levels are sorted,
/// and those that differ only in ASCII letter case are one.
struct FeatureOptions {
  std::vector<Index> categorical;  ///< more categories, such as numbered ones, as places in the file
  /// A level in fewer rows gets no column, and nor does any past the 200 most frequent.
  Index least_level_rows = 1;
  /// If given, exactly those levels get a column that have their "name=level" here, and only `categorical`
  /// columns may hold text.
  std::optional<std::vector<std::string>> levels;
};

struct Features {
  Table table;
  std::vector<std::string> notes;  ///< on levels and empty columns that were left out
};

/// The remaining rows of these columns. There must be at least one.
HETRA_API Features read_features(TableReader& reader, std::span<const Index> columns,
                                 const FeatureOptions& options = {});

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
