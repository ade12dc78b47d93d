// A job's table, and the options that choose among its columns.
#pragma once

#include "hetra/io/features.hpp"
#include "jobs/options/options.hpp"
#include "support/memory.hpp"

namespace hetra::jobs {

/// Files that count as one table, or else a frame.
struct Input {
  std::vector<std::string> paths;
  const io::Frame* frame = nullptr;

  /// The reader reports its progress to the context, which must outlive it.
  [[nodiscard]] io::TableReader open(const Context& context, const io::TableOptions& options) const {
    if (frame == nullptr && paths.size() != 1) throw InvalidArgument("this job takes one file");
    auto reader = frame != nullptr ? io::TableReader(*frame, 0, frame->rows, options)
                                   : io::TableReader(paths[0], options);
    reader.watch([&context] { context.pulse("reading"); });
    return reader;
  }

  /// Calls `work`, and names the table if the memory runs out. `remedy` says how to need less.
  template <class Work>
  auto naming_shortage(std::string_view held, std::string_view remedy, const Work& work) const {
    const std::string name = paths.empty() ? "the table" : paths[0] == "-" ? "standard input" : paths[0];
    return hetra::naming_shortage(fmt::format("{} of {}", held, name), remedy, work);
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
