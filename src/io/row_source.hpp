// The kinds of file behind TableReader.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hetra/io/frame.hpp"
#include "io/input_file.hpp"

namespace hetra::io {

/// Each is a DataError, which names the file, on anything that is not a row of the header's width.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual bool next() = 0;
  [[nodiscard]] virtual Index line() const = 0;
  [[nodiscard]] virtual std::string_view cell(Index column) const = 0;
  /// NaN unless the cell is a finite number.
  [[nodiscard]] virtual double number(Index column) const = 0;

  std::vector<std::string> columns;
  char decimal_mark = '.';
  std::string_view line_word = "line";  ///< in messages
};

/// `start` is the file's first piece, which has been read already. The file must outlive the result.
std::unique_ptr<RowSource> delimited_rows(InputFile& file, std::string_view start,
                                          const std::string& encoding);
std::unique_ptr<RowSource> npy_rows(InputFile& file, std::string_view start);

std::unique_ptr<RowSource> frame_rows(const Frame& frame, Index first, Index end);

constexpr std::string_view kNpyMagic = "\x93NUMPY";

}  // namespace hetra::io
