// A table comes row by row, and its responses are fitted column by column. So they are read once, into tiles
// of rows in which each column is consecutive, and all tiles but the last wait in a temporary file.
#pragma once

#include <cstdio>
#include <memory>

#include "hetra/batches.hpp"
#include "hetra/io/table_reader.hpp"

namespace hetra::io {

class ResponseSpool {
 public:
  /// Reads the rest of the table. Only the rows in `used`, which ascend, can have a fault.
  ResponseSpool(const Context& context, TableReader& reader, std::span<const Index> columns,
                std::span<const Index> used);

  [[nodiscard]] Index rows() const { return rows_; }
  /// It lasts until the next call. A column with a cell that is neither a number nor blank has a fault.
  diffs::ResponseBlock block(Index first, Index count);

 private:
  void add(const Batch& batch, std::span<const Index> columns, std::span<const Index> used);
  void spill();

  Index width_, tile_rows_;
  Index rows_ = 0, spilt_tiles_ = 0;
  std::unique_ptr<double[]> tile_;  ///< whose pages count only once they are written
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::map<Index, std::string> faults_;
  std::vector<double> block_, piece_;
};

}  // namespace hetra::io
