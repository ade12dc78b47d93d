#pragma once

#include <csv.h>

#include <cstdint>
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

  [[nodiscard]] bool is_quoted(Index record, Index column) const {
    return cells_[records_[record].first_cell + column].is_quoted;
  }

 private:
  struct Record {
    Index first_cell = 0;
    Index cells = 0;
    Index filled = 0;
    Index line = 1;
  };

  struct Cell {
    std::size_t start;
    std::uint32_t size;
    bool is_quoted;
  };

  void parse_quoted(std::string_view text);
  void parse_plain(std::string_view lines);
  void add_cell(std::size_t start, std::size_t end);
  void end_record(int terminator);
  static void on_cell(void* data, std::size_t size, void* self);
  static void on_record(int terminator, void* self);

  csv_parser parser_{};
  std::string text_;
  std::vector<Cell> cells_;
  std::vector<Record> records_;
  Record open_;
  Index line_ = 1;
  int last_terminator_ = 0;
  bool is_quoted_ = false;  ///< the unfinished cell
  std::size_t open_bytes_ = 0;
  std::size_t ended_ = 0;  ///< records so far, empty ones too
};

}  // namespace hetra::io
