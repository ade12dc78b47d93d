#pragma once

#include "cli/command.hpp"
#include "hetra/io/features.hpp"

namespace hetra::cli {

constexpr const char* kTableHelp = "Delimited text or .npy, plain or gzip, or -";

inline void declare_column_choice(const Command& command, io::ColumnChoice& choice) {
  command.columns("--columns", choice.columns, "Use only these columns");
  command.columns("--exclude", choice.excluded, "Use all columns but these");
}

inline void declare_categorical(const Command& command, io::ColumnChoice& choice) {
  command.columns("--categorical", choice.categorical, "Categories that are written as numbers or dates");
}

}  // namespace hetra::cli
