// Typed tables for other programs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/error.hpp"

namespace hetra::io {

struct OutputColumn {
  enum class Type { Numbers, Truths, Labels };

  std::string name;
  Type type = Type::Numbers;
  std::vector<double> values;       ///< for labels, places in `levels`; NaN is missing
  std::vector<std::string> levels;  ///< of labels
};

/// Whether the name ends in .parquet, .arrow or .feather. It is a DataError if so and hetra was built without
/// Apache Arrow.
HETRA_API bool is_columnar(const std::string& path);

/// Writes Parquet or Arrow IPC, as the name says, through an `OutputFile`. The columns are of one length.
HETRA_API void write_columnar(const std::string& path, std::span<const OutputColumn> columns);

/// The formats that this build reads, by their usual extensions.
HETRA_API std::vector<std::string> table_formats();

}  // namespace hetra::io
