#pragma once

#include <string_view>

#include "hetra/matrix.hpp"

namespace hetra::io {

/// How a table was saved.
struct Layout {
  char delimiter = ',';
  Index title_records = 0;  ///< above the header
  char decimal_mark = '.';
  bool has_row_names = false;  ///< for which the header has no cell
};

/// From the start of the file, which may end anywhere.
Layout detect_layout(std::string_view start);

}  // namespace hetra::io
