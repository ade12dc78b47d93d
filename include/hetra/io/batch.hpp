#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

class BatchSource;

/// A column as text, with each spelling stored once.
struct Labels {
  std::vector<Index> codes;         ///< for each row a place in `levels`
  std::vector<std::string> levels;  ///< as they first appear; they need not be UTF-8
};

/// Consecutive rows of a table, from which whole columns are taken as numbers or as labels. It is valid until
/// its reader moves on. Rows count from its own first.
class HETRA_API Batch {
 public:
  Batch(const BatchSource& source, Index first, Index rows) : source_(&source), first_(first), rows_(rows) {}

  [[nodiscard]] Index rows() const { return rows_; }
  /// NaN where a cell is not a finite number. TRUE and FALSE are 1 and 0. Several threads may call this at
  /// once.
  [[nodiscard]] std::vector<double> numbers(Index column) const;
  /// The column where it lies, if the table holds it as consecutive doubles, which may then be infinite.
  /// Otherwise it is empty.
  [[nodiscard]] std::span<const double> numbers_in_place(Index column) const;
  [[nodiscard]] Labels labels(Index column) const;

  // Single cells, for the rows that need a closer look. `TableReader` documents them.
  [[nodiscard]] Index line(Index row) const;
  [[nodiscard]] std::string_view text(Index row, Index column) const;
  [[nodiscard]] bool is_missing(Index row, Index column) const;
  [[nodiscard]] double number_or_nan(Index row, Index column) const;
  [[nodiscard]] double number(Index row, Index column) const;
  [[noreturn]] void reject(Index row, Index column, std::string_view problem) const;

 private:
  const BatchSource* source_;
  Index first_, rows_;
};

}  // namespace hetra::io
