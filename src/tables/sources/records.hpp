#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

/// Splits text into records of cells, as it arrives in pieces that may end anywhere. Records of empty cells
/// are left out, and so are the blanks around a cell's text.
///
/// It reads RFC 4180 with any delimiter and line ending, and forgives stray quotes. Only a quote at the start
/// of a cell opens it, and only one before a delimiter or a line break closes it. Between these, two quotes
/// stand for one. Any other quote is text.
class Records {
 public:
  explicit Records(char delimiter) : delimiter_(delimiter) {}

  /// Replaces the records by those that end in this piece.
  void parse(std::string_view piece);
  /// Starts a new text. The last must have ended with a whole line.
  void restart() { open_.line = line_ = 1; }
  /// From now on these columns' plain numbers are converted as they are split, which is faster than
  /// afterwards.
  void convert(std::span<const char> is_wanted, char decimal_mark);
  /// Whether the text so far ends with the line feed of a record.
  [[nodiscard]] bool is_closed() const { return ending_ == '\n'; }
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

  void drop_finished();
  /// Adds the cells of `text_` from `start_` on, up to one that it does not finish.
  void split();
  /// Adds the cells from `start` on for as long as they are wanted and are plain numbers. Returns the next
  /// start. Here and below, `line` is `text_` up to the next line break.
  std::size_t add_numbers(std::string_view line, std::size_t start);
  /// These two add one cell, and return the place of the delimiter or line break after it. If the text stops
  /// short of that, they add nothing and return its size.
  std::size_t add_bare(std::string_view line, std::size_t start);
  std::size_t add_quoted(std::string_view line, std::size_t opening);
  /// Halves the pairs of quotes in this part of `text_`, and counts its lines.
  std::string_view unescape(std::size_t start, std::size_t end);
  [[nodiscard]] std::size_t skip_blanks(std::size_t place) const;
  void add_cell(std::string_view cell, bool is_quoted);
  void end_record();

  char delimiter_;
  std::string text_;
  std::vector<Cell> cells_;
  std::vector<Record> records_;
  std::vector<char> is_wanted_;
  char decimal_mark_ = '.';
  Record open_;
  Index line_ = 1;
  std::size_t start_ = 0;     ///< of the unfinished cell
  std::size_t searched_ = 0;  ///< its end is not before this, so that a long cell is searched only once
  char ending_ = '\n';        ///< the last byte so far if it ends a record, and otherwise 0
  std::size_t open_bytes_ = 0;
};

}  // namespace hetra::io
