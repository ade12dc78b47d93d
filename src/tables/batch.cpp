#include "hetra/io/batch.hpp"

#include "files/numbers.hpp"
#include "tables/parsing/typed_source.hpp"

namespace hetra::io {

std::vector<double> Batch::numbers(Index column) const {
  std::vector<double> values(rows_);
  source_->numbers(column, 0, values);
  return values;
}

std::span<const double> Batch::numbers_in_place(Index column) const {
  const double* cells = source_->doubles(column);
  return cells != nullptr ? std::span(cells, rows_) : std::span<const double>();
}

Labels Batch::labels(Index column) const { return source_->labels(column, rows_); }

std::vector<std::string> Batch::declared_levels(Index column) const {
  return source_->declared_levels(column);
}

bool Batch::is_category(Index column) const { return source_->is_category(column); }

bool Batch::is_unordered(Index column) const { return source_->raw().is_unordered(column); }

bool Batch::is_coded(Index column) const { return source_->raw().is_coded(column); }

std::optional<std::string_view> Batch::unit(Index column) const {
  if (!source_->has_values(column)) return std::nullopt;
  return source_->notation(column).unit();
}

bool Batch::is_level(Index row, Index column) const {
  return is_category(column) || (!source_->has_values(column) && std::isnan(number_or_nan(row, column)) &&
                                 is_word(text(row, column)));
}

Index Batch::line(Index row) const { return source_->raw().line(row); }

std::string_view Batch::text(Index row, Index column) const { return source_->text(row, column); }

Presence Batch::presence(Index row, Index column) const { return source_->presence(row, column); }

bool Batch::is_missing(Index row, Index column) const { return presence(row, column) != Presence::Value; }

double Batch::number_or_nan(Index row, Index column) const {
  double value = 0;
  source_->numbers(column, row, {&value, 1});
  return value;
}

double Batch::number(Index row, Index column) const {
  if (const double value = number_or_nan(row, column); !std::isnan(value)) return value;
  if (is_missing(row, column)) reject(row, column, "the value is missing");
  reject(row, column, source_->complaint(row, column));
}

void Batch::reject(Index row, Index column, std::string_view problem) const {
  source_->reject(row, column, problem);
}

}  // namespace hetra::io
