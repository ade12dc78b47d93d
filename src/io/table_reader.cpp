#include "hetra/io/table_reader.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/names.hpp"
#include "io/numbers.hpp"
#include "io/row_source.hpp"
#include "io/utf8.hpp"

namespace hetra::io {
namespace {

/// An index has no name when R or pandas writes it, and one of the others once they have read it back.
bool is_index(const std::string& name) {
  return name.empty() || name.starts_with("Unnamed: ") || name == "...1";
}

}  // namespace

struct TableReader::State {
  std::string name = "the table";
  std::optional<InputFile> file;
  std::unique_ptr<RowSource> rows;
  std::unordered_map<std::string_view, Index> place_of;  ///< -1 for a name that is repeated

  [[noreturn]] void fail(std::string_view problem) const {
    throw DataError(fmt::format("{}: {}", name, problem));
  }

  void adopt(std::unique_ptr<RowSource> source) {
    rows = std::move(source);
    for (Index c = 0; c < std::ssize(rows->columns); ++c) {
      if (!place_of.try_emplace(rows->columns[c], c).second) place_of[rows->columns[c]] = -1;
    }
  }

  [[nodiscard]] Index match(const std::string& column) const {
    const auto exact = place_of.find(column);
    return exact != place_of.end() && exact->second >= 0 ? exact->second
                                                         : match_columns({&column, 1}, rows->columns)[0];
  }

  /// A repeated name is harmless until it is used.
  [[nodiscard]] Index unambiguous(Index column) const {
    if (place_of.at(rows->columns[column]) < 0)
      fail(fmt::format("the header has '{:.60}' more than once", rows->columns[column]));
    return column;
  }
};

TableReader::TableReader(const std::string& path, const TableOptions& options)
    : state_(std::make_unique<State>()) {
  state_->name = file_name(path);
  InputFile& file = state_->file.emplace(path);
  const std::string_view start = file.next_piece();
  state_->adopt(start.starts_with(kNpyMagic) ? npy_rows(file, start)
                                             : delimited_rows(file, start, options.encoding));
}

TableReader::TableReader(const Frame& frame, Index first, Index end) : state_(std::make_unique<State>()) {
  state_->adopt(frame_rows(frame, first, end));
}

TableReader::TableReader(TableReader&&) noexcept = default;
TableReader& TableReader::operator=(TableReader&&) noexcept = default;
TableReader::~TableReader() = default;

const std::string& TableReader::name() const { return state_->name; }
const std::vector<std::string>& TableReader::columns() const { return state_->rows->columns; }

Index TableReader::find(const std::string& column) const {
  const Index place = state_->match(column);
  if (place >= 0) return state_->unambiguous(place);
  if (const std::string* nearest = nearest_name(column, columns()))
    state_->fail(fmt::format("there is no column '{}'; the nearest name is '{}'", column, *nearest));
  const auto shown = std::span(columns()).first(std::min<std::size_t>(columns().size(), 12));
  state_->fail(fmt::format(
      "there is no column '{}'; the header has '{:.60}'{}", column, fmt::join(shown, "', '"),
      shown.size() < columns().size() ? fmt::format(" and {} more", columns().size() - shown.size()) : ""));
}

std::vector<Index> TableReader::select(std::span<const std::string> patterns) const {
  std::vector<Index> places;
  for (const std::string& pattern : patterns) {
    const std::size_t before = places.size();
    const bool is_name = state_->match(pattern) >= 0;
    for (Index c = 0; !is_name && c < std::ssize(columns()); ++c) {
      if (!is_index(columns()[c]) && fnmatch(pattern.c_str(), columns()[c].c_str(), FNM_CASEFOLD) == 0) {
        places.push_back(state_->unambiguous(c));
      }
    }
    if (places.size() == before) places.push_back(find(pattern));
  }
  return places;
}

std::vector<Index> TableReader::all_except(std::span<const Index> excluded) const {
  std::vector<Index> places;
  for (Index c = 0; c < std::ssize(columns()); ++c) {
    if (is_index(columns()[c]) || std::find(excluded.begin(), excluded.end(), c) != excluded.end()) continue;
    places.push_back(state_->unambiguous(c));
  }
  return places;
}

bool TableReader::next() { return state_->rows->next(); }

Index TableReader::line() const { return state_->rows->line(); }

std::string_view TableReader::text(Index column) const {
  const std::string_view cell = state_->rows->cell(column);
  if (!is_utf8(cell)) reject(column, fmt::format("the text is {}", kNotUtf8));
  return cell;
}

bool TableReader::is_missing(Index column) const { return spells_missing(state_->rows->cell(column)); }

double TableReader::number_or_nan(Index column) const {
  const double number = state_->rows->number(column);
  return std::isnan(number) ? parse_truth(state_->rows->cell(column)).value_or(number) : number;
}

double TableReader::number(Index column) const {
  if (const auto value = try_number(column)) return *value;
  const std::string_view cell = text(column);
  if (is_missing(column)) reject(column, "the value is missing");
  const bool uses_points = state_->rows->decimal_mark == '.';
  if (parse_number(cell, uses_points ? ',' : '.')) {
    reject(column,
           fmt::format(
               "'{:.60}' is ambiguous where the decimal mark is a {}; use one mark, and none for thousands",
               cell, uses_points ? "point" : "comma"));
  }
  reject(column, fmt::format("'{:.60}' is not a finite number", cell));
}

void TableReader::reject(Index column, std::string_view problem) const {
  state_->fail(fmt::format("{} {}, column '{:.200}': {}", state_->rows->line_word, line(), columns()[column],
                           problem));
}

Table read_table(TableReader& reader, std::span<const Index> columns) {
  Table table{{}, Matrix(0, std::ssize(columns))};
  for (const Index column : columns) table.columns.push_back(reader.columns()[column]);
  std::vector<double> row(columns.size());
  while (reader.next()) {
    for (std::size_t j = 0; j < row.size(); ++j) row[j] = reader.number(columns[j]);
    table.values.append_row(row);
  }
  if (table.values.rows() == 0) throw DataError(reader.name() + ": there are no rows below the header");
  return table;
}

}  // namespace hetra::io
