// A job's table, and the options that choose among its columns.
#pragma once

#include "hetra/io/features.hpp"
#include "jobs/options.hpp"

namespace hetra::jobs {

/// Files that count as one table, or else a frame.
struct Input {
  std::vector<std::string> paths;
  const io::Frame* frame = nullptr;

  [[nodiscard]] io::TableReader open(const io::TableOptions& options) const {
    if (frame != nullptr) return io::TableReader(*frame);
    if (paths.size() != 1) throw InvalidArgument("this job takes one file");
    return io::TableReader(paths[0], options);
  }

  /// Ranks share out files. Frames of their own could disagree on the columns' kinds and levels.
  void require_shareable(const Context& context) const {
    if (frame != nullptr && context.ranks().size() > 1)
      throw InvalidArgument(
          "with several ranks a table must be in files; rows in memory have calls of their own");
  }
};

inline void declare_column_choice(Options& options, io::ColumnChoice& choice) {
  options.add_columns("columns", choice.columns, "Use only these columns");
  options.add_columns("exclude", choice.excluded, "Use all columns but these");
}

inline void declare_categorical(Options& options, std::vector<std::string>& categorical) {
  options.add_columns("categorical", categorical, "Categories that are written as numbers or dates");
}

inline void declare_units(Options& options, std::map<std::string, std::string>& units) {
  options.add_pairs(
      "unit", "COL=UNIT",
      [&units](const std::string& column, const std::string& unit) { units[column] = unit; },
      "A column's unit, such as m2 or degC");
}

}  // namespace hetra::jobs
