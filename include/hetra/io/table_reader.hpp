#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/io/batch.hpp"
#include "hetra/io/frame.hpp"
#include "hetra/io/table_options.hpp"
#include "hetra/note.hpp"
#include "hetra/table.hpp"

namespace hetra::io {

class Spellings;

/// Reads a table a batch of rows at a time: delimited text with a header, a NumPy .npy matrix, or one of
/// `table_formats`. The separator, the decimal mark, any title above the header and each column's notation
/// are worked out from the start of the file. Every failure is a DataError that names the file, and the line
/// and column where there is one.
class HETRA_API TableReader {
 public:
  /// The file may be plain or gzip; "-" is standard input. A folder is one table of Parquet files.
  explicit TableReader(const std::string& path, const TableOptions& options = {});
  /// These rows of a frame, which must outlive the reader.
  explicit TableReader(const Frame& frame, Index first = 0, Index end = std::numeric_limits<Index>::max(),
                       const TableOptions& options = {});
  TableReader(TableReader&&) noexcept;
  TableReader& operator=(TableReader&&) noexcept;
  ~TableReader();

  /// The file as messages name it.
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const std::vector<std::string>& columns() const;
  /// The rows that the file declares, as a hint for reserving room; 0 if it does not say.
  [[nodiscard]] Index declared_rows() const;
  /// A column's place, by the rule of `match_columns`.
  [[nodiscard]] Index find(const std::string& column) const;
  /// The places of these columns, in this order. An entry that names none may be a pattern such as "x*".
  [[nodiscard]] std::vector<Index> select(std::span<const std::string> patterns) const;
  /// All other columns, except R's and pandas' index.
  [[nodiscard]] std::vector<Index> all_except(std::span<const Index> excluded) const;
  /// Gives the columns at these places other names. One that another column keeps is a DataError.
  void rename(const std::map<Index, std::string>& names);

  [[nodiscard]] const TableOptions& options() const;
  /// These two set the options of their names, and come before the first batch.
  void keep_totals();
  void read_fractions();
  /// For the library's own readers: the column's names are those that this gives, until the reader is
  /// rewound.
  void join_spellings(Index column, std::shared_ptr<Spellings> spellings);

  /// The next of the rows that have not been read; none at the end.
  std::optional<Batch> next_batch();
  /// Calls `use` on each remaining batch, in order and on this thread. Meanwhile up to `threads` - 1 others
  /// parse the coming ones.
  void for_each_batch(int threads, const std::function<void(const Batch&)>& use);
  /// Starts again at the first row. For a pipe that is not kept, this is a DataError.
  void rewind();
  /// The same for the last time, so that no more of a pipe is kept.
  void rewind_last();
  /// Has this called before each batch is read, as for `Context::pulse`.
  void watch(std::function<void()> on_batch);
  /// Adds what had to be assumed about the column in the rows so far.
  void add_notes(Index column, ColumnUse use, Notes& notes) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The remaining rows of these columns, as numbers. There must be at least one row.
HETRA_API Table read_table(TableReader& reader, std::span<const Index> columns);

}  // namespace hetra::io
