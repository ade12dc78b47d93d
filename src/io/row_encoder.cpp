#include "io/row_encoder.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetra::io {

std::string level_term(const std::string& column, const std::string& level) {
  return fmt::format("{}[{}]", column, level);
}

RowEncoder::RowEncoder(const Design& design, const diffs::Terms& terms, const TableReader& reader) {
  std::map<std::string, Index> place_of;
  for (const auto* list : {&terms.global, &terms.varying}) {
    for (const std::string& term : *list) place_of.emplace(term, std::ssize(place_of));
  }
  const auto take = [&](const std::string& term) {
    const auto entry = place_of.extract(term);
    return entry.empty() ? -1 : entry.mapped();
  };
  if (design.intercept != Intercept::None) intercept_ = take(kInterceptName);
  for (const auto& variable : design.variables) {
    columns_.push_back(reader.find(variable.column));
    places_.push_back(variable.levels.empty() ? take(variable.column) : -1);
    auto& levels = levels_.emplace_back();
    for (const std::string& level : variable.levels)
      levels.emplace(level, take(level_term(variable.column, level)));
  }
  if (!place_of.empty())
    throw DataError(fmt::format("the model's term '{}' comes from no column", place_of.begin()->first));
}

RowEncoder::Outcome RowEncoder::encode(const TableReader& reader, std::span<double> row) const {
  Outcome outcome;
  std::fill(row.begin(), row.end(), 0.0);
  const auto put = [&](Index place, double value) {
    if (place >= 0) row[place] = value;
  };
  put(intercept_, 1);
  for (Index v = 0; v < std::ssize(columns_); ++v) {
    const Index column = columns_[v];
    const double number = levels_[v].empty() ? reader.number_or_nan(column) : NAN;
    if (!std::isnan(number)) {
      put(places_[v], number);
    } else if (reader.is_missing(column)) {
      outcome.missing = v;
    } else if (levels_[v].empty()) {
      put(places_[v], reader.number(column));
    } else if (const auto level = levels_[v].find(reader.text(column)); level != levels_[v].end()) {
      put(level->second, 1);
    } else {
      outcome.unknown = v;
    }
  }
  return outcome;
}

void reject_unknown_level(const TableReader& reader, Index column) {
  reader.reject(column, fmt::format("the fit never saw the category '{:.60}'", reader.text(column)));
}

}  // namespace hetra::io
