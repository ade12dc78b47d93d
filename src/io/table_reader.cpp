#include "hetra/io/table_reader.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "io/input_file.hpp"
#include "io/layout.hpp"
#include "io/numbers.hpp"
#include "io/records.hpp"
#include "io/utf8.hpp"

namespace hetra::io {
namespace {

/// Rising numbers can be names: pandas' 0, 1, 2, or wavelengths. Any other row of numbers is data.
bool is_data(const std::vector<std::string>& header, char decimal_mark) {
  std::vector<double> numbers;
  for (const std::string& name : header) {
    const auto number = parse_number(name, decimal_mark);
    if (!number) return false;
    numbers.push_back(*number);
  }
  const auto is_whole = [](double number) { return number == std::floor(number); };
  return std::adjacent_find(numbers.begin(), numbers.end(), std::greater_equal()) != numbers.end() ||
         !std::all_of(numbers.begin(), numbers.end(), is_whole);
}

}  // namespace

struct TableReader::State {
  InputFile file;
  Layout layout;
  std::optional<Records> records;
  Index record = -1;
  bool at_end = false;
  std::vector<std::string> columns;

  explicit State(const std::string& path) : file(path) {
    std::string_view start = file.next_piece();
    if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
    if (start.find('\0') != std::string_view::npos) fail("this is not UTF-8 text; save it as CSV in UTF-8");
    layout = detect_layout(start);
    records.emplace(layout.delimiter).parse(start);
    for (Index skipped = 0; skipped <= layout.title_records; ++skipped) {
      if (!advance()) fail("the file is empty");
    }
    for (Index c = 0; c < records->filled(record); ++c) columns.emplace_back(cell(c));
    if (!std::all_of(columns.begin(), columns.end(), is_utf8))
      fail("the header is not UTF-8 text; save the file as UTF-8");
    if (is_data(columns, layout.decimal_mark))
      fail("the first row has only numbers; a header with the columns' names is needed");
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw DataError(fmt::format("{}: {}", file.name(), problem));
  }

  [[nodiscard]] std::string_view cell(Index column) const { return records->cell(record, column); }

  bool advance() {
    ++record;
    while (record >= records->size() && !at_end) {
      const std::string_view piece = file.next_piece();
      at_end = piece.empty();
      records->parse(piece);
      if (at_end && !records->finish())
        fail(fmt::format("the quote on line {} is never closed", records->open_line()));
      record = 0;
    }
    return record < records->size();
  }

  /// A repeated name is harmless until it is used.
  [[nodiscard]] Index unambiguous(Index column) const {
    if (std::count(columns.begin(), columns.end(), columns[column]) > 1) {
      fail(fmt::format("the header has '{}' more than once", columns[column]));
    }
    return column;
  }
};

TableReader::TableReader(const std::string& path, const TableOptions& /*options*/)
    : state_(std::make_unique<State>(path)) {}
TableReader::TableReader(TableReader&&) noexcept = default;
TableReader& TableReader::operator=(TableReader&&) noexcept = default;
TableReader::~TableReader() = default;

const std::string& TableReader::name() const { return state_->file.name(); }
const std::vector<std::string>& TableReader::columns() const { return state_->columns; }

Index TableReader::find(const std::string& column) const {
  const Index place = match_columns({&column, 1}, columns())[0];
  if (place >= 0) return state_->unambiguous(place);
  const auto shown = std::span(columns()).first(std::min<std::size_t>(columns().size(), 12));
  state_->fail(fmt::format(
      "there is no column '{}'; the header has '{}'{}", column, fmt::join(shown, "', '"),
      shown.size() < columns().size() ? fmt::format(" and {} more", columns().size() - shown.size()) : ""));
}

std::vector<Index> TableReader::select(std::span<const std::string> patterns) const {
  std::vector<Index> places;
  for (const std::string& pattern : patterns) {
    const std::size_t before = places.size();
    const bool is_name = match_columns({&pattern, 1}, columns())[0] >= 0;
    for (Index c = 0; !is_name && c < std::ssize(columns()); ++c) {
      if (!columns()[c].empty() && fnmatch(pattern.c_str(), columns()[c].c_str(), FNM_CASEFOLD) == 0) {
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
    if (columns()[c].empty() || std::find(excluded.begin(), excluded.end(), c) != excluded.end()) continue;
    places.push_back(state_->unambiguous(c));
  }
  return places;
}

bool TableReader::next() {
  if (!state_->advance()) return false;
  const Records& records = *state_->records;
  const Index record = state_->record;
  const Index width = std::ssize(columns());
  if (records.cells(record) < width || records.filled(record) > width) {
    const Index cells = records.cells(record) < width ? records.cells(record) : records.filled(record);
    state_->fail(fmt::format("line {} has {} cell{}, but the header has {}", records.line(record), cells,
                             cells == 1 ? "" : "s", width));
  }
  return true;
}

Index TableReader::line() const { return state_->records->line(state_->record); }

std::string_view TableReader::text(Index column) const {
  if (!is_utf8(state_->cell(column))) reject(column, "the text is not UTF-8; save the file as UTF-8");
  return state_->cell(column);
}

bool TableReader::is_missing(Index column) const { return spells_missing(state_->cell(column)); }

std::optional<double> TableReader::try_number(Index column) const {
  const auto number = parse_number(state_->cell(column), state_->layout.decimal_mark);
  return number ? number : parse_truth(state_->cell(column));
}

double TableReader::number(Index column) const {
  if (const auto value = try_number(column)) return *value;
  const std::string_view cell = text(column);
  if (is_missing(column)) reject(column, "the value is missing");
  const bool uses_points = state_->layout.decimal_mark == '.';
  if (parse_number(cell, uses_points ? ',' : '.')) {
    reject(
        column,
        fmt::format("'{}' is ambiguous where the decimal mark is a {}; use one mark, and none for thousands",
                    cell, uses_points ? "point" : "comma"));
  }
  reject(column, fmt::format("'{:.60}' is not a finite number", cell));
}

void TableReader::reject(Index column, std::string_view problem) const {
  state_->fail(fmt::format("line {}, column '{}': {}", line(), columns()[column], problem));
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
