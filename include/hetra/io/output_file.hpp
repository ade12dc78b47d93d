#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/error.hpp"

namespace hetra::io {

/// A file that appears whole or not at all: until `commit`, whatever was at the path is untouched.
/// A name that ends in ".gz" is compressed. "-" is standard output; it, pipes and devices are written
/// directly. A read-only file is refused, and a terminal gets control characters as escapes.
class HETRA_API OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void commit();
  /// False, with nothing changed, if the path has a file by now.
  bool commit_unless_present();

 private:
  friend class OutputGroup;
  struct State;
  std::unique_ptr<State> state_;
};

/// Files that appear together or not at all. While it exists, an `OutputFile` that this thread commits is
/// written in full, and waits for the group's own `commit`. Streams cannot wait.
class HETRA_API OutputGroup {
 public:
  OutputGroup();
  OutputGroup(const OutputGroup&) = delete;
  OutputGroup& operator=(const OutputGroup&) = delete;
  ~OutputGroup();

  /// If a file cannot take its place, those before it get their old contents back.
  void commit();

 private:
  friend class OutputFile;
  OutputGroup* outer_;
  std::vector<std::unique_ptr<OutputFile::State>> files_;
};

/// Throws a DataError if there is a read-only file at the path. That holds for root too, whom the system
/// would not stop.
HETRA_API void require_writable(const std::string& path);

/// Text as one CSV cell: quoted if need be, and behind an apostrophe if a spreadsheet would run it as a
/// formula.
HETRA_API std::string csv_cell(std::string_view text);

}  // namespace hetra::io
