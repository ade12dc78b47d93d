// The kinds of table behind TableReader. Each gives its rows a batch at a time, and a batch's columns whole.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "files/input_file.hpp"
#include "hetra/io/batch.hpp"
#include "hetra/io/frame.hpp"

namespace hetra::io {

/// Rows count from the first of the current batch.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// Moves to the next batch and returns its rows, or 0 at the end. Anything that is not a row of the
  /// header's width is a DataError.
  virtual Index next() = 0;
  [[nodiscard]] virtual Index line(Index row) const = 0;
  /// Valid until the next call for that column.
  [[nodiscard]] virtual std::string_view cell(Index row, Index column) const = 0;
  /// As `Batch::numbers`, from row `first` on.
  virtual void numbers(Index column, Index first, std::span<double> out) const = 0;
  /// Null unless the batch's column is stored as consecutive doubles.
  [[nodiscard]] virtual const double* doubles(Index /*column*/) const { return nullptr; }
  [[nodiscard]] virtual Labels labels(Index column, Index first, Index count) const = 0;

  std::string name = "the table";
  std::vector<std::string> columns;
  char decimal_mark = '.';
  std::string_view line_word = "line";  ///< in messages
};

/// For a final class, whose cells are then read without a virtual call.
template <class Source>
Labels labels_of(const Source& source, Index column, Index first, Index count) {
  Labels labels{std::vector<Index>(count)};
  std::unordered_map<std::string, Index> code_of;
  Index code = -1;
  for (Index i = 0; i < count; ++i) {
    const std::string_view text = source.cell(first + i, column);
    // Labels mostly come in runs.
    if (code < 0 || text != labels.levels[code]) {
      const auto [entry, is_new] = code_of.try_emplace(std::string(text), std::ssize(labels.levels));
      if (is_new) labels.levels.emplace_back(text);
      code = entry->second;
    }
    labels.codes[i] = code;
  }
  return labels;
}

/// For tables of numbers: about a megabyte, which stays in the cache while its columns are taken.
inline Index rows_of_batch(Index columns) { return 1 + (Index{1} << 17) / std::max<Index>(columns, 1); }

/// `start` is the file's first piece, which has been read already. The file must outlive the result.
std::unique_ptr<BatchSource> delimited_source(InputFile& file, std::string_view start,
                                              const std::string& encoding);
std::unique_ptr<BatchSource> npy_source(InputFile& file, std::string_view start);

std::unique_ptr<BatchSource> frame_source(const Frame& frame, Index first, Index end);

constexpr std::string_view kNpyMagic = "\x93NUMPY";

}  // namespace hetra::io
