#pragma once

#include <deque>
#include <span>

#include "tables/sources/prefetch_task.hpp"
#include "tables/sources/records.hpp"

namespace hetra::io {

/// Delimited text as pieces of records, which other threads may split and convert ahead of their use.
///
/// Pieces are cut after a line feed, and each is split as if a record began there. Where the cut turns out to
/// lie inside quotes, that guess is thrown away, and the earlier piece's parser goes on.
class TextPieces {
 public:
  /// `read` gives the text after `start`, and at the end nothing. What it gives is used before its next call.
  TextPieces(char delimiter, std::string_view start, std::function<std::string_view()> read);

  /// So many threads, this one among them, prepare the coming pieces.
  void work_ahead(int threads) { threads_ = threads; }
  /// Moves to the next piece, in which these columns will be wanted as numbers. False if it is the last.
  bool advance(std::span<const char> is_wanted, char decimal_mark);

  [[nodiscard]] Records& records() const { return *current_->records; }
  /// The lines above those that `records` counts.
  [[nodiscard]] Index lines_above() const { return lines_above_; }

 private:
  struct Piece {
    std::string text;
    bool is_last = false;
    std::exception_ptr failure;  ///< in reading it, which must not come before the faults of earlier rows
    std::unique_ptr<Records> records;
    std::unique_ptr<PrefetchTask> preparation;  ///< last, so that it ends before what it uses
  };

  void cut(std::string_view text, Piece& piece);
  void read_piece(std::span<const char> is_wanted, char decimal_mark);

  char delimiter_;
  std::function<std::string_view()> read_;
  std::string unfinished_line_;
  int threads_ = 1;
  bool has_read_all_ = false;
  Index lines_above_ = 0;
  std::unique_ptr<Piece> current_ = std::make_unique<Piece>();
  std::unique_ptr<Piece> spare_;  ///< whose memory is used again
  std::deque<std::unique_ptr<Piece>> coming_;
};

}  // namespace hetra::io
