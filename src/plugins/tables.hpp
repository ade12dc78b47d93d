// The contract with the modules that read and write other programs' tables. Their errors are DataErrors that
// do not name the file.
#pragma once

#include <string>
#include <vector>

#include "hetra/io/frame.hpp"
#include "hetra/io/table_options.hpp"
#include "hetra/io/table_writer.hpp"

namespace hetra::modules {

struct TableFile {
  std::string path;    ///< of a plain file, in which they may seek
  std::string format;  ///< by its usual extension, such as "parquet" or "dta"
  const io::TableOptions& options;
  std::string sheet_option;  ///< as the user spells it
};

struct ArrowFiles {
  /// Returns the rows that the file declares, or 0.
  Index (*open)(const TableFile& file, ArrowArrayStream* stream);
  /// The bytes of a Parquet or an Arrow IPC file.
  std::string (*write)(std::span<const io::OutputColumn> columns, bool is_parquet);
};

/// The chosen sheet as text with tabs and a line for each row, so that titles and empty rows above and in the
/// table are treated as in any other file.
using ReadSheet = std::string(const TableFile& file);

/// A sheet's text for a formula without a result.
constexpr std::string_view kUncomputed = "#UNCOMPUTED";

/// All Parquet files in a folder and below it.
using OpenFolder = void(const std::string& path, ArrowArrayStream* stream);

using ReadDataSet = io::OwnedFrame(const TableFile& file);

}  // namespace hetra::modules
