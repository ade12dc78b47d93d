#pragma once

#include "tables/parsing/notation.hpp"
#include "tables/parsing/spellings.hpp"
#include "tables/parsing/totals.hpp"
#include "tables/sources/source.hpp"

namespace hetra::io {

/// Gives a source's cells their meaning, which is the same for every format: which are missing, and what
/// value the others have. `Batch` documents the functions. The options must outlive it.
class TypedSource {
 public:
  TypedSource(std::unique_ptr<BatchSource> source, std::string name, const TableOptions& options);

  [[nodiscard]] const BatchSource& raw() const { return *source_; }
  /// As `BatchSource::next`. A column's notation is settled by the first batch in which it has a value.
  Index next();
  bool work_ahead(int threads) { return source_->work_ahead(threads); }

  void join_spellings(Index column, std::shared_ptr<Spellings> spellings) {
    columns_[column].spellings = std::move(spellings);
  }

  void numbers(Index column, Index first, std::span<double> out) const;
  [[nodiscard]] const double* doubles(Index column) const;
  [[nodiscard]] Labels labels(Index column, Index rows) const;
  [[nodiscard]] Presence presence(Index row, Index column) const;
  [[nodiscard]] std::string_view text(Index row, Index column) const;
  [[nodiscard]] const Notation& notation(Index column) const { return columns_[column].notation; }
  [[nodiscard]] bool is_category(Index column) const;
  [[nodiscard]] std::vector<std::string> declared_levels(Index column) const;
  [[nodiscard]] bool has_values(Index column) const { return columns_[column].has_values; }
  /// Why a cell that is not missing has no value.
  [[nodiscard]] std::string complaint(Index row, Index column) const;
  /// With the file, the line and the column.
  [[nodiscard]] std::string complaint_at(Index row, Index column, std::string_view problem) const;
  [[noreturn]] void reject(Index row, Index column, std::string_view problem) const;

  /// As `TableReader::add_notes`.
  void add_notes(Index column, const std::string& name, ColumnUse use, Notes& notes) const;

 private:
  struct Column {
    Notation notation;
    bool has_text = false;      ///< rather than values, or nothing so far
    bool quotes_names = false;  ///< all of them
    bool has_values = false;
    mutable std::string doubted;  ///< a word such as NA that has been met, and could be either
    mutable bool is_doubted_quoted = false;
    mutable std::string spelling;  ///< the last that `text` has respelt
    std::shared_ptr<Spellings> spellings;
  };

  /// Whether the column has a value in this batch.
  bool infer(Index column, Index rows);
  [[nodiscard]] bool may_be_missing(std::string_view cell) const;
  [[nodiscard]] Presence presence(std::string_view cell, bool is_quoted, Index column) const;
  [[nodiscard]] std::string respelt(std::string_view name) const;
  /// Replaces a name by the one that it stands for. Returns what speaks against that, if anything does.
  [[nodiscard]] std::string join_spelling(std::string& name, Index column) const;
  void require_readable(Index row, Index column) const;

  std::unique_ptr<BatchSource> source_;
  std::string name_;
  const TableOptions& options_;
  std::vector<double> missing_numbers_;  ///< such as -999, which -999.0 also spells
  std::vector<Column> columns_;
  std::vector<Index> unsettled_;
  TotalsWatch totals_;
};

}  // namespace hetra::io
