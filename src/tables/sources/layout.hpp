#pragma once

#include <string_view>

#include "hetra/matrix.hpp"
#include "tables/parsing/notation.hpp"

namespace hetra::io {

/// How a table was saved.
struct Layout {
  char delimiter = ',';
  Index title_records = 0;  ///< above the header
  DecimalMark decimal;
  bool has_row_names = false;   ///< for which the header has no cell
  bool quotes_numbers = false;  ///< as it does every cell
};

/// From the start of the file, which may end anywhere.
Layout detect_layout(std::string_view start);

/// The same for a workbook's sheet as text, which has tabs and decimal points.
Layout sheet_layout(std::string_view start);

}  // namespace hetra::io
