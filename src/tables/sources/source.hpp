// The kinds of table behind TableReader. Each gives its rows a batch at a time, and a batch's columns whole.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "files/input_file.hpp"
#include "hetra/io/batch.hpp"
#include "hetra/io/frame.hpp"
#include "tables/parsing/notation.hpp"

namespace hetra::io {

/// A column's cells as they are spelt, with each spelling stored once.
struct SpeltLabels {
  std::vector<Index> codes;
  std::vector<std::string> levels;
  std::vector<bool>
      are_quoted;  ///< for each level. One text is two levels if it stands with and without quotes.
};

/// Rows count from the first of the current batch.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// Moves to the next batch and returns its rows, or 0 at the end. Anything that is not a row of the
  /// header's width is a DataError.
  virtual Index next() = 0;
  /// Has so many threads prepare the coming batches; 1 ends that. False if there
  /// is nothing for them to do.
  virtual bool work_ahead(int /*threads*/) { return false; }
  [[nodiscard]] virtual Index line(Index row) const = 0;
  /// Valid until the next call for that column.
  [[nodiscard]] virtual std::string_view cell(Index row, Index column) const = 0;
  /// The plain numbers and truth values from row `first` on, and NaN for any other cell.
  virtual void numbers(Index column, Index first, std::span<double> out) const = 0;
  /// Null unless the batch's column is stored as consecutive doubles.
  [[nodiscard]] virtual const double* doubles(Index /*column*/) const { return nullptr; }
  [[nodiscard]] virtual SpeltLabels labels(Index column, Index first, Index count) const = 0;

  /// Whether the batch's column is stored as text, rather than as numbers.
  [[nodiscard]] virtual bool is_text(Index /*column*/) const { return false; }
  /// Whether the file marks the cell as text.
  [[nodiscard]] virtual bool is_quoted(Index /*row*/, Index /*column*/) const { return false; }
  // As in `Frame`: whether it is declared a category, whether its levels label numbers, and what else it
  // holds.
  [[nodiscard]] virtual bool is_category(Index /*column*/) const { return false; }
  [[nodiscard]] virtual bool is_unordered(Index /*column*/) const { return false; }
  [[nodiscard]] virtual bool is_coded(Index /*column*/) const { return false; }
  [[nodiscard]] virtual std::vector<std::string> declared_levels(Index /*column*/) const { return {}; }
  [[nodiscard]] virtual std::string_view unreadable(Index /*column*/) const { return {}; }
  [[nodiscard]] virtual const std::map<double, std::string>* doubtful_codes(Index /*column*/) const {
    return nullptr;
  }
  /// False if it is quick to tell that no cell of the batch's column has a `TotalLabel`.
  [[nodiscard]] virtual bool may_label_totals(Index /*column*/) const { return true; }

  std::vector<std::string> columns;
  Index declared_rows = 0;  ///< as the file's header has them, which may be wrong; 0 if it does not say
  DecimalMark decimal;
  /// The row below the header, if it has only words: they may be the names that the user means.
  std::vector<std::string> second_header;
  Index second_header_line = 0;
  bool quotes_numbers = false;          ///< as it does every cell
  std::string_view line_word = "line";  ///< in messages
};

/// For a final class, whose cells are then read without a virtual call.
template <class Source>
SpeltLabels labels_of(const Source& source, Index column, Index first, Index count) {
  SpeltLabels labels{std::vector<Index>(count)};
  std::array<std::unordered_map<std::string, Index>, 2> code_of;
  Index code = -1;
  for (Index i = 0; i < count; ++i) {
    const std::string_view text = source.cell(first + i, column);
    const bool is_quoted = source.is_quoted(first + i, column);
    // Labels mostly come in runs.
    if (code < 0 || text != labels.levels[code] || is_quoted != labels.are_quoted[code]) {
      const auto [entry, is_new] =
          code_of[is_quoted ? 1 : 0].try_emplace(std::string(text), std::ssize(labels.levels));
      if (is_new) {
        labels.levels.emplace_back(text);
        labels.are_quoted.push_back(is_quoted);
      }
      code = entry->second;
    }
    labels.codes[i] = code;
  }
  return labels;
}

/// For tables of numbers: about a megabyte, which stays in the cache while its columns are taken.
inline Index rows_of_batch(Index columns) { return 1 + (Index{1} << 17) / std::max<Index>(columns, 1); }

/// In whichever format the file's signature names. The arguments must outlive the result.
std::unique_ptr<BatchSource> file_source(InputFile& file, const TableOptions& options);

/// Of Parquet files.
std::unique_ptr<BatchSource> folder_source(const std::string& path);

/// `start` is the file's first piece, which has been read already. The file must outlive the result.
std::unique_ptr<BatchSource> delimited_source(InputFile& file, std::string_view start,
                                              const std::string& encoding);
std::unique_ptr<BatchSource> npy_source(InputFile& file, std::string_view start);

std::unique_ptr<BatchSource> frame_source(const Frame& frame, Index first, Index end);
/// This frame, and then any that `next` gives, up to one without rows. `next` may be null.
std::unique_ptr<BatchSource> frames_source(OwnedFrame first, std::function<OwnedFrame()> next);
/// From the text of `modules::ReadSheet`. The options must outlive the result.
std::unique_ptr<BatchSource> sheet_source(const std::string& name, std::string_view text,
                                          const TableOptions& options);

constexpr std::string_view kNpyMagic = "\x93NUMPY";

}  // namespace hetra::io
