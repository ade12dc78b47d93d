#pragma once

#include <set>

#include "hetra/communicator.hpp"
#include "hetra/io/table_reader.hpp"

namespace hetra::io {

/// What was assumed about the columns of several files. The first file to have a note of some kind on a
/// column speaks for the others.
class ReadingNotes {
 public:
  void add(const TableReader& reader, Index column, ColumnUse use);
  /// Collective. The first few of all ranks' notes.
  [[nodiscard]] Notes joined(Communicator& ranks) const;

 private:
  struct Entry {
    std::string column;
    NoteKind kind;
    std::string text;
  };

  /// Those of one file or rank.
  void take(std::vector<Entry> entries);

  std::vector<Entry> entries_;
  std::set<std::pair<std::string, NoteKind>> covered_;
};

}  // namespace hetra::io
