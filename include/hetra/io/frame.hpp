#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

/// A table whose columns lie apart in the caller's host memory, as a data frame's do.
struct Frame {
  struct Text {
    std::span<const Index> codes;  ///< for each row a place in `levels`, or -1 if it is missing
    std::vector<std::string> levels;
  };
  struct Column {
    std::string name;
    std::variant<MatrixView, FloatMatrixView, Text>
        cells;  ///< a view has one column, in which NaN is missing
  };

  Index rows = 0;
  std::vector<Column> columns;
};

}  // namespace hetra::io
