#pragma once

#include <string_view>

#include "hetra/matrix.hpp"
#include "tables/parsing/notation.hpp"
#include "tables/sources/records.hpp"

namespace hetra::io {

/// How a table was saved.
struct Layout {
  char delimiter = ',';
  Index title_records = 0;  ///< above the header
  DecimalMark decimal;
  bool has_row_names = false;   ///< for which the header has no cell
  bool quotes_numbers = false;  ///< as it does every cell
  bool has_headings = false;    ///< in the last of the titles, each over one column or several
};

bool has_number(const Records& records, Index record);

/// A name that is blank is its heading, as where the two cells were merged. A name that is repeated gets its
/// heading before it.
std::vector<std::string> under_headings(std::vector<std::string> names,
                                        const std::vector<std::string>& headings);

/// From the start of the file, which may end anywhere.
Layout detect_layout(std::string_view start);

/// The same for a workbook's sheet as text, which has tabs and decimal points.
Layout sheet_layout(std::string_view start);

}  // namespace hetra::io
