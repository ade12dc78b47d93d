#pragma once

#include "cli/command.hpp"
#include "hetra/io/features.hpp"

namespace hetra::cli {

/// TABLE [--columns COLS | --exclude COLS]
struct TableArguments {
  std::string path;
  std::vector<std::string> columns;
  std::vector<std::string> excluded;
  std::vector<std::string> categorical;

  void declare(const Command& command) {
    command.text("TABLE", path, "Delimited text, plain or gzip, or -", Presence::Required);
    command.columns("--columns", columns, "Use only these columns");
    command.columns("--exclude", excluded, "Use all columns but these");
  }

  void declare_categorical(const Command& command) {
    command.columns("--categorical", categorical, "Categories that are written as numbers or dates");
  }

  [[nodiscard]] io::TableReader open() const {
    if (!columns.empty() && !excluded.empty()) throw InvalidArgument("give --columns or --exclude, not both");
    return io::TableReader(path);
  }

  [[nodiscard]] std::vector<Index> chosen(const io::TableReader& reader) const {
    return columns.empty() ? reader.all_except(reader.select(excluded)) : reader.select(columns);
  }
};

}  // namespace hetra::cli
