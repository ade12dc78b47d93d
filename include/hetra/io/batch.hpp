#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

class TypedSource;

enum class Presence {
  Value,
  Missing,
  Doubtful,  ///< such as a bare NA among bare names. It is a domain's name, and anywhere else it is missing.
};

/// A column as text, with each spelling stored once.
struct Labels {
  std::vector<Index> codes;  ///< for each row a place in `levels`
  /// As they first appear, in Unicode's composed form. They need not be UTF-8, and two spellings may give one
  /// text.
  std::vector<std::string> levels;
  std::vector<Presence> presence = {};  ///< of each level  NOLINT(readability-redundant-member-init)
};

/// What a column is read as.
enum class ColumnUse { Values, Levels, Domains };

/// Consecutive rows of a table, from which whole columns are taken as numbers or as labels. It is valid until
/// its reader moves on. Rows count from its own first.
class HETRA_API Batch {
 public:
  Batch(const TypedSource& source, Index rows) : source_(&source), rows_(rows) {}

  [[nodiscard]] Index rows() const { return rows_; }
  /// NaN where a cell is not a finite number. TRUE and FALSE are 1 and 0, dates are days since 1970-01-01,
  /// and durations are seconds. Several threads may call this at once, each for other columns.
  [[nodiscard]] std::vector<double> numbers(Index column) const;
  /// The column where it lies, if the table holds it as consecutive doubles, which may then be infinite.
  /// Otherwise it is empty.
  [[nodiscard]] std::span<const double> numbers_in_place(Index column) const;
  [[nodiscard]] Labels labels(Index column) const;
  /// Whether the file declares it a category, or its cells are bands such as 18-24.
  [[nodiscard]] bool is_category(Index column) const;
  /// Whether the table says that the order of its declared levels means nothing.
  [[nodiscard]] bool is_unordered(Index column) const;
  /// Whether its levels label numbers, which are then read where a number is needed.
  [[nodiscard]] bool is_coded(Index column) const;
  /// The order of its levels, if the file or the frame declares one.
  [[nodiscard]] std::vector<std::string> declared_levels(Index column) const;
  /// None unless most of its cells are values. Then it is "dates", "durations", the unit that stands in the
  /// cells, or empty.
  [[nodiscard]] std::optional<std::string_view> unit(Index column) const;
  /// Whether a column that starts with this value is a category.
  [[nodiscard]] bool is_level(Index row, Index column) const;

  // Single cells, for the rows that need a closer look.

  /// The line on which the row starts.
  [[nodiscard]] Index line(Index row) const;
  /// Without surrounding spaces. It is valid until the next call for this column.
  [[nodiscard]] std::string_view text(Index row, Index column) const;
  [[nodiscard]] Presence presence(Index row, Index column) const;
  /// Whether the cell is empty, or a word for a missing number such as NA.
  [[nodiscard]] bool is_missing(Index row, Index column) const;
  [[nodiscard]] double number_or_nan(Index row, Index column) const;
  /// A cell without a finite value is a DataError.
  [[nodiscard]] double number(Index row, Index column) const;
  /// Throws a DataError about the cell.
  [[noreturn]] void reject(Index row, Index column, std::string_view problem) const;

 private:
  const TypedSource* source_;
  Index rows_;
};

}  // namespace hetra::io
