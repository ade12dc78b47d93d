#pragma once

#include <csv.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

/// Splits text into records of cells by libcsv, as it arrives in pieces. Records of empty cells are left out.
class Records {
 public:
  explicit Records(char delimiter);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records();

  /// Replaces the records by those that end in this piece.
  void parse(std::string_view piece);
  /// Starts a new text. The last must have ended with a whole line.
  void restart() { open_.line = line_ = 1; }
  /// From now on these columns' plain numbers are converted as they are split, which is faster than
  /// afterwards.
  void convert(std::span<const char> is_wanted, char decimal_mark);
  /// Whether the text so far ends with the line feed of a record.
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  /// Adds a last record that lacks its line break. False if the text ends inside quotes.
  bool finish();

  [[nodiscard]] Index size() const { return std::ssize(records_); }
  [[nodiscard]] Index cells(Index record) const { return records_[record].cells; }
  /// The number of cells up to the last that is not empty.
  [[nodiscard]] Index filled(Index record) const { return records_[record].filled; }
  [[nodiscard]] Index line(Index record) const { return records_[record].line; }
  /// The line on which the unfinished record starts.
  [[nodiscard]] Index open_line() const { return open_.line; }
  [[nodiscard]] Index open_cells() const { return open_.cells; }
  [[nodiscard]] std::size_t open_bytes() const { return open_bytes_; }

  [[nodiscard]] std::string_view cell(Index record, Index column) const {
    const Cell& found = cells_[records_[record].first_cell + column];
    return {text_.data() + found.start, found.size};
  }

  /// NaN unless the cell has been converted.
  [[nodiscard]] double number(Index record, Index column) const {
    return cells_[records_[record].first_cell + column].number;
  }

  [[nodiscard]] bool is_quoted(Index record, Index column) const {
    return cells_[records_[record].first_cell + column].is_quoted != 0;
  }

 private:
  struct Record {
    Index first_cell = 0;
    Index cells = 0;
    Index filled = 0;
    Index line = 1;
  };

  struct Cell {
    double number;
    std::uint32_t start;
    std::uint32_t size : 31;
    std::uint32_t is_quoted : 1;
  };

  void parse_quoted(std::string_view text);
  /// Splits a line of `text_`, if it is simple enough to need no state machine.
  bool parse_plain(std::string_view line);
  /// Adds the cells from `start` on for as long as they are wanted and are plain numbers. Returns the next
  /// start.
  std::size_t add_numbers(std::string_view line, std::size_t start);
  void add_cell(std::string_view cell, bool is_quoted);
  void end_record(int terminator);
  static void on_cell(void* data, std::size_t size, void* self);
  static void on_record(int terminator, void* self);

  csv_parser parser_{};
  std::string text_;
  std::vector<Cell> cells_;
  std::vector<Record> records_;
  std::vector<char> is_wanted_;
  char decimal_mark_ = '.';
  Record open_;
  Index line_ = 1;
  int last_terminator_ = 0;
  bool is_quoted_ = false;  ///< the unfinished cell
  bool is_closed_ = true;
  std::size_t open_bytes_ = 0;
  std::size_t ended_ = 0;  ///< records so far, empty ones too
};

}  // namespace hetra::io
