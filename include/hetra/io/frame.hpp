#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "hetra/matrix.hpp"

struct ArrowArrayStream;

namespace hetra::io {

// NOLINTBEGIN(readability-redundant-member-init): callers may leave members out, even with -Wextra.
/// A table whose columns lie apart in the caller's host memory, as a data frame's do.
struct Frame {
  struct Text {
    std::span<const Index> codes;  ///< for each row a place in `levels`, or -1 if it is missing
    std::vector<std::string> levels;
    /// Whether the codes alone say what is missing, so that a level "NA" is a name.
    bool is_exact = false;
    /// Whether the levels are a category's even if they spell numbers or dates.
    bool is_category = false;
    /// Empty, or for each level the number that it labels, which is read where a number is needed.
    std::vector<double> values = {};
    bool is_unordered = false;  ///< the levels of a category are in no order of their own
  };
  struct Column {
    std::string name;
    std::variant<MatrixView, FloatMatrixView, Text>
        cells;  ///< a view has one column, in which NaN is missing
    /// What it really holds, such as "lists", if that cannot be read. To use it is then a DataError.
    std::string unreadable = {};
    /// Codes that may stand for a missing value, with their labels. To use one as a number is a DataError.
    std::map<double, std::string> doubtful_codes = {};
  };

  Index rows = 0;
  std::vector<Column> columns;
};
// NOLINTEND(readability-redundant-member-init)

/// A frame with the arrays that its columns view.
struct OwnedFrame : Frame {
  OwnedFrame() = default;
  OwnedFrame(OwnedFrame&&) = default;
  OwnedFrame& operator=(OwnedFrame&&) = default;

  std::vector<std::vector<double>> numbers;
  std::vector<std::vector<Index>> codes;
};

/// Copies the rest of a stream of Arrow's C interface, which the caller still has to release. Dates and
/// durations become text. It needs no Arrow library.
HETRA_API OwnedFrame read_arrow_stream(ArrowArrayStream& stream);

}  // namespace hetra::io
