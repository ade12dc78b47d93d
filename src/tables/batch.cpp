#include "hetra/io/batch.hpp"

#include <fmt/core.h>

#include "files/numbers.hpp"
#include "files/utf8.hpp"
#include "tables/sources/source.hpp"

namespace hetra::io {

std::vector<double> Batch::numbers(Index column) const {
  std::vector<double> values(rows_);
  source_->numbers(column, first_, values);
  return values;
}

std::span<const double> Batch::numbers_in_place(Index column) const {
  const double* cells = source_->doubles(column);
  return cells != nullptr ? std::span(cells + first_, rows_) : std::span<const double>();
}

Labels Batch::labels(Index column) const { return source_->labels(column, first_, rows_); }

Index Batch::line(Index row) const { return source_->line(first_ + row); }

std::string_view Batch::text(Index row, Index column) const {
  const std::string_view cell = source_->cell(first_ + row, column);
  if (!is_utf8(cell)) reject(row, column, "the text is " + not_utf8());
  return cell;
}

bool Batch::is_missing(Index row, Index column) const {
  return spells_missing(source_->cell(first_ + row, column));
}

double Batch::number_or_nan(Index row, Index column) const {
  double value = 0;
  source_->numbers(column, first_ + row, {&value, 1});
  return value;
}

double Batch::number(Index row, Index column) const {
  if (const double value = number_or_nan(row, column); !std::isnan(value)) return value;
  if (is_missing(row, column)) reject(row, column, "the value is missing");
  const std::string_view cell = text(row, column);
  const bool uses_points = source_->decimal_mark == '.';
  if (parse_number(cell, uses_points ? ',' : '.')) {
    reject(row, column,
           fmt::format(
               "'{:.60}' is ambiguous where the decimal mark is a {}; use one mark, and none for thousands",
               cell, uses_points ? "point" : "comma"));
  }
  reject(row, column, fmt::format("'{:.60}' is not a finite number", cell));
}

void Batch::reject(Index row, Index column, std::string_view problem) const {
  throw DataError(fmt::format("{}: {} {}, column '{:.200}': {}", source_->name, source_->line_word, line(row),
                              source_->columns[column], problem));
}

}  // namespace hetra::io
