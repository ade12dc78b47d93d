#include "hetra/io/table_reader.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <unordered_map>
#include <utility>

#include "support/names.hpp"
#include "tables/parsing/typed_source.hpp"

namespace hetra::io {
namespace {

constexpr std::string_view kChanged = "the file has changed since it was opened";

/// An index has no name when R or pandas writes it, and one of the others once they have read it back.
bool is_index(const std::string& name) {
  return name.empty() || name.starts_with("Unnamed: ") || name == "...1" ||
         name.starts_with("__index_level_");
}

}  // namespace

struct TableReader::State {
  std::string name = "the table";
  TableOptions options;
  std::optional<InputFile> file;
  std::function<std::unique_ptr<BatchSource>()> open;
  std::function<void()> on_batch;
  std::unique_ptr<TypedSource> source;
  std::vector<std::string> header;                          ///< as the file has it
  std::vector<std::string> columns;                         ///< after any renaming
  std::unordered_map<std::string_view, Index> place_of;     ///< -1 for a name that is repeated
  mutable std::multimap<std::string, Index> folded_places;  ///< made when a name first has no exact match

  [[noreturn]] void fail(std::string_view problem) const {
    throw DataError(fmt::format("{}: {}", name, problem));
  }

  void start() {
    source.reset();
    auto opened = open();
    if (!header.empty() && opened->columns != header) fail(kChanged);
    source = std::make_unique<TypedSource>(std::move(opened), name, options);
  }

  void read_header() {
    start();
    columns = header = source->raw().columns;
    index_columns();
  }

  void index_columns() {
    place_of.clear();
    folded_places.clear();
    for (Index c = 0; c < std::ssize(columns); ++c) {
      if (!place_of.try_emplace(columns[c], c).second) place_of[columns[c]] = -1;
    }
  }

  [[nodiscard]] Index match(const std::string& column) const {
    const auto exact = place_of.find(column);
    if (exact != place_of.end() && exact->second >= 0) return exact->second;
    // Only names that fold alike can match, so a wide table's others are not looked at for each.
    for (Index c = std::ssize(folded_places); c < std::ssize(columns); ++c)
      folded_places.emplace(folded(columns[c]), c);
    std::vector<Index> places;
    std::vector<std::string> alike;
    for (auto [at, end] = folded_places.equal_range(folded(column)); at != end; ++at)
      alike.push_back(columns[places.emplace_back(at->second)]);
    const Index found = match_columns({&column, 1}, alike)[0];
    return found < 0 ? found : places[found];
  }

  /// A repeated name is harmless until it is used.
  [[nodiscard]] Index unambiguous(Index column) const {
    if (place_of.at(columns[column]) < 0)
      fail(fmt::format("the header has '{:.60}' more than once", columns[column]));
    return column;
  }
};

TableReader::TableReader(const std::string& path, const TableOptions& options)
    : state_(std::make_unique<State>()) {
  state_->name = file_name(path);
  state_->options = options;
  if (std::error_code unknown; path != "-" && std::filesystem::is_directory(path, unknown)) {
    state_->open = [path] { return folder_source(path); };
  } else {
    state_->open = [&file = state_->file.emplace(path, options.keeps_stream), &own = state_->options] {
      return file_source(file, own);
    };
  }
  state_->read_header();
}

TableReader::TableReader(const Frame& frame, Index first, Index end, const TableOptions& options)
    : state_(std::make_unique<State>()) {
  state_->options = options;
  state_->open = [&frame, first, end] { return frame_source(frame, first, end); };
  state_->read_header();
}

TableReader::TableReader(TableReader&&) noexcept = default;
TableReader& TableReader::operator=(TableReader&&) noexcept = default;
TableReader::~TableReader() = default;

const std::string& TableReader::name() const { return state_->name; }
const std::vector<std::string>& TableReader::columns() const { return state_->columns; }
Index TableReader::declared_rows() const { return state_->source ? state_->source->raw().declared_rows : 0; }

Index TableReader::find(const std::string& column) const {
  const Index place = state_->match(column);
  if (place >= 0) return state_->unambiguous(place);
  if (const BatchSource* raw = state_->source ? &state_->source->raw() : nullptr;
      raw != nullptr && match_columns({&column, 1}, raw->second_header)[0] >= 0)
    state_->fail(
        fmt::format("there is no column '{}', but {} {} has that name; if the names stand there, delete what "
                    "is above them",
                    column, raw->line_word, raw->second_header_line));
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

void TableReader::rename(const std::map<Index, std::string>& names) {
  std::vector<std::string> renamed = columns();
  for (const auto& [place, name] : names) renamed.at(place) = name;
  for (const auto& [place, name] : names) {
    if (std::ranges::count(renamed, folded(name), folded) > 1)
      state_->fail(fmt::format("'{}' cannot be renamed to '{}', since another column has that name",
                               columns()[place], name));
  }
  state_->columns = std::move(renamed);
  state_->index_columns();
}

const TableOptions& TableReader::options() const { return state_->options; }
void TableReader::keep_totals() { state_->options.keeps_totals = true; }
void TableReader::read_fractions() { state_->options.reads_fractions = true; }

void TableReader::join_spellings(Index column, std::shared_ptr<Spellings> spellings) {
  if (state_->source && options().spellings != SpellingRule::Keep)
    state_->source->join_spellings(column, std::move(spellings));
}

std::optional<Batch> TableReader::next_batch() {
  if (!state_->source) state_->fail(kChanged);
  if (state_->on_batch) state_->on_batch();
  const Index rows = state_->source->next();
  return rows > 0 ? std::optional(Batch(*state_->source, rows)) : std::nullopt;
}

void TableReader::for_each_batch(int threads, const std::function<void(const Batch&)>& use) {
  // A short table needs no other thread, and its first batch shows which columns are wanted as numbers.
  for (int alone = 0; alone < 2 || threads == 1 || !state_->source->work_ahead(threads); ++alone) {
    const auto batch = next_batch();
    if (!batch) return;
    use(*batch);
  }
  try {
    while (const auto batch = next_batch()) use(*batch);
  } catch (...) {
    state_->source->work_ahead(1);
    throw;
  }
  state_->source->work_ahead(1);
}

void TableReader::rewind_last() {
  rewind();
  if (state_->file) state_->file->stop_keeping();
}

void TableReader::rewind() {
  if (state_->file) state_->file->rewind();
  state_->start();
}

void TableReader::watch(std::function<void()> on_batch) { state_->on_batch = std::move(on_batch); }

void TableReader::add_notes(Index column, ColumnUse use, Notes& notes) const {
  if (state_->source) state_->source->add_notes(column, columns().at(column), use, notes);
}

Table read_table(TableReader& reader, std::span<const Index> columns) {
  Table table{{}, Matrix(0, std::ssize(columns))};
  for (const Index column : columns) table.columns.push_back(reader.columns()[column]);
  Matrix& values = table.values;
  while (const auto batch = reader.next_batch()) {
    const Index top = values.rows();
    values.resize_rows(top + batch->rows());
    for (Index j = 0; j < values.columns(); ++j) {
      const auto numbers = batch->numbers(columns[j]);
      for (Index i = 0; i < batch->rows(); ++i) values(top + i, j) = numbers[i];
    }
    for (Index i = 0; i < batch->rows(); ++i) {
      for (Index j = 0; j < values.columns(); ++j) {
        if (std::isnan(values(top + i, j))) values(top + i, j) = batch->number(i, columns[j]);
      }
    }
  }
  if (table.values.rows() == 0) throw DataError(reader.name() + ": there are no rows below the header");
  return table;
}

}  // namespace hetra::io
