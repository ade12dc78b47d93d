// What the two readers of workbooks share.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "plugins/tables.hpp"
#include "support/names.hpp"

namespace hetra::modules {

/// The place of the sheet that the options name, in any letter case, or else of the first.
inline std::size_t chosen_sheet(const std::vector<std::string>& names, const io::TableOptions& options) {
  const auto found =
      options.sheet.empty() ? names.begin() : std::ranges::find(names, folded(options.sheet), folded);
  if (names.empty()) throw DataError("it has no sheet");
  if (found == names.end())
    throw DataError(fmt::format("it has no sheet '{}', only '{}'", options.sheet, fmt::join(names, "', '")));
  return found - names.begin();
}

/// In the decimal mark of the sheet's text.
inline std::string number_cell(double value, const io::TableOptions& options) {
  std::string text = fmt::format("{}", value);
  if (options.decimal_mark == ',') std::ranges::replace(text, '.', ',');
  return text;
}

inline std::string text_cell(std::string_view text) {
  if (text.find_first_of("\t\r\n\"") == std::string_view::npos) return std::string(text);
  std::string quoted = "\"";
  for (const char byte : text) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

/// From cell(row, column).
template <class Cell>
std::string sheet_text(int rows, int columns, const Cell& cell) {
  // A stray entry in a sheet's far corner would otherwise take hours.
  constexpr double kMostCells = 1e8;
  if (static_cast<double>(rows) * columns > kMostCells) {
    throw DataError(
        fmt::format("its sheet spans {} rows and {} columns, and at most 100 million cells are read; "
                    "delete stray cells, or save it as CSV",
                    rows, columns));
  }
  std::string text;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column)
      text.append(cell(row, column)) += column + 1 < columns ? '\t' : '\n';
  }
  return text;
}

}  // namespace hetra::modules
