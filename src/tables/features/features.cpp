#include "hetra/io/features.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "files/amounts.hpp"
#include "files/input_file.hpp"
#include "hetra/spelling.hpp"
#include "huge_pages.hpp"
#include "support/names.hpp"
#include "support/packet.hpp"
#include "tables/features/feature_column.hpp"
#include "tables/features/people.hpp"
#include "tables/parsing/reading_notes.hpp"
#include "tables/parsing/spellings.hpp"

namespace hetra::io {
namespace {

// A target with more distinct whole numbers is more likely a count or an age than a set of codes.
constexpr std::size_t kMostNumberedClasses = 30;

/// Rows from one file or several, whose columns are laid out once all have been seen.
class FeatureRows {
 public:
  FeatureRows(std::span<const std::string> names, std::span<const char> is_category,
              const FeatureOptions& options, const TableOptions& reading,
              std::span<const char> is_lenient = {})
      : budget_(options.budget),
        person_(options.person),
        rows_read_(options.rows_read),
        on_batch_(options.on_batch),
        cells_(0, std::ssize(names)) {
    if (options.levels) levels_ = *options.levels;
    columns_.reserve(names.size());
    for (std::size_t j = 0; j < names.size(); ++j)
      columns_.emplace_back(names[j], is_category[j] != 0, !is_lenient.empty() && is_lenient[j] != 0, options,
                            reading);
  }

  /// Reads the rows on which `accept(batch, row)` holds.
  template <class Accept>
  void read(TableReader& reader, std::span<const Index> places, const Accept& accept) {
    expected_ = cells_.rows() + std::min(reader.declared_rows(), Index{1} << 40);
    const Index person = person_.empty() ? -1 : reader.find(person_);
    reader.for_each_batch(budget_ != nullptr ? budget_->threads() : 1, [&](const Batch& batch) {
      // After a fault only the rows above it are read, so the one that is reported is the table's first.
      std::exception_ptr fault;
      std::vector<Index> rows;
      try {
        for (Index row = 0; row < batch.rows(); ++row) {
          if (accept(batch, row)) rows.push_back(row);
        }
      } catch (const DataError&) {
        fault = std::current_exception();
      }
      require_room(reader.name(), cells_.rows() + std::ssize(rows), cells_.columns());
      if (person >= 0) add_people(batch, person, rows, people_);
      add_rows(batch, places, std::move(rows));
      if (fault) std::rethrow_exception(fault);
      if (on_batch_) on_batch_(batch);
    });
    for (std::size_t j = 0; j < columns_.size(); ++j) assumed_.add(reader, places[j], columns_[j].use());
  }

  Features finish(Communicator& ranks, const std::string& source) {
    if (ranks.total(cells_.rows()) == 0) throw DataError(source + ": there are no rows below the header");
    Features features{.notes = assumed_.joined(ranks)};
    if (rows_read_ != nullptr) *rows_read_ = cells_.rows();
    // An id shows most clearly while all its rows are there.
    for (Index j = 0; j < cells_.columns(); ++j) columns_[j].judge_as_id(ranks, cells_, j);
    if (!person_.empty()) keep_one_row_each(ranks);
    for (FeatureColumn& column : columns_) column.merge(ranks);
    auto known = known_levels();
    for (FeatureColumn& column : columns_) column.lay_out(features, known[folded(column.name())]);
    if (features.table.columns.empty() && std::ranges::any_of(columns_, &FeatureColumn::is_id))
      throw DataError(
          fmt::format("{}: its columns look like ids; to use them all the same, name them with {}", source,
                      spelt("columns")));
    Table& table = features.table;
    if (table.categories.empty() && table.columns.size() == columns_.size()) {
      table.values = std::move(cells_);
      return features;
    }
    require_room(source, cells_.rows(), std::ssize(table.columns));
    table.values = Matrix(cells_.rows(), std::ssize(table.columns));
    for (Index i = 0; i < cells_.rows(); ++i) {
      for (Index j = 0; j < cells_.columns(); ++j) columns_[j].write(cells_(i, j), table.values.row(i));
    }
    return features;
  }

 private:
  /// The options' `levels`, by the folded name of their category.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> known_levels() const {
    std::vector<std::string> categories;
    for (const FeatureColumn& column : columns_) {
      if (column.use() == ColumnUse::Levels) categories.push_back(column.name());
    }
    const auto places = match_categories(levels_, categories);
    std::map<std::string, std::vector<std::string>> known;
    for (std::size_t j = 0; j < places.size(); ++j) {
      if (places[j] >= 0) known[folded(categories[places[j]])].push_back(levels_[j]);
    }
    return known;
  }

  void keep_one_row_each(Communicator& ranks) {
    // A sum, so that the order of the columns has no say.
    std::vector<std::uint64_t> keys(people_.size());
    for (Index i = 0; i < cells_.rows(); ++i) {
      for (Index j = 0; j < cells_.columns(); ++j) keys[i] += columns_[j].hashed(cells_(i, j), people_[i]);
    }
    Matrix kept(0, cells_.columns());
    for (const Index row : one_row_each(ranks, people_, keys)) kept.append_row(cells_.row(row));
    cells_ = std::move(kept);
    for (Index j = 0; j < cells_.columns(); ++j) columns_[j].recount(cells_, j);
  }

  void add_rows(const Batch& batch, std::span<const Index> places, std::vector<Index> rows) {
    const Index top = cells_.rows();
    if (top + std::ssize(rows) > room_) grow(top + std::ssize(rows));
    cells_.resize_rows(top + std::ssize(rows));
    std::exception_ptr fault;
    for (Index j = 0; j < cells_.columns() && !rows.empty(); ++j) {
      std::size_t done = 0;
      try {
        columns_[j].read(batch, places[j], rows, &cells_(top, j), cells_.columns(), done);
      } catch (const DataError&) {
        fault = std::current_exception();
        rows.resize(done);
      }
    }
    if (fault) std::rethrow_exception(fault);
  }

  /// Into huge pages, and as seldom as can be.
  void grow(Index rows) {
    // A count that the file declares is approached in steps, in case it is false.
    constexpr Index kStep = 16;
    room_ = rows <= expected_ ? expected_ : std::max(rows, 2 * room_);
    while (room_ / kStep >= rows) room_ /= kStep;
    Matrix larger(0, cells_.columns());
    larger.reserve_rows(room_);
    prefer_huge_pages(larger.data(), room_ * cells_.columns() * sizeof(double));
    for (Index i = 0; i < cells_.rows(); ++i) larger.append_row(cells_.row(i));
    cells_ = std::move(larger);
  }

  void require_room(const std::string& source, Index rows, Index columns) const {
    if (budget_ == nullptr) return;
    budget_->require_memory(2. * sizeof(double) * static_cast<double>(rows) * static_cast<double>(columns),
                            fmt::format("{}: work on {} rows of {} columns", source, rows, columns),
                            "use fewer columns or levels, or fewer rows at a time");
  }

  const Context* budget_;
  std::span<const std::string> levels_;
  std::string person_;
  Index* rows_read_;
  std::function<void(const Batch&)> on_batch_;
  std::vector<std::uint64_t> people_;  ///< for each row, if there is a `person_`
  std::vector<FeatureColumn> columns_;
  Matrix cells_;
  Index expected_ = 0;
  Index room_ = 0;  ///< the rows that `cells_` can hold
  ReadingNotes assumed_;
};

bool any_row(const Batch& /*batch*/, Index /*row*/) { return true; }

/// Some columns, and which of them are in a list, such as that of the categories.
struct Chosen {
  std::vector<std::string> names;
  std::vector<char> is_listed;

  Chosen() = default;
  Chosen(const TableReader& reader, std::span<const Index> places, std::span<const Index> listed) {
    for (const Index place : places) {
      names.push_back(reader.columns()[place]);
      is_listed.push_back(static_cast<char>(std::ranges::count(listed, place) > 0));
    }
  }
};

template <class Accept>
Features read_accepted(TableReader& reader, std::span<const Index> places, const FeatureOptions& options,
                       const Accept& accept) {
  const Chosen chosen(reader, places, options.categorical);
  FeatureRows rows(chosen.names, chosen.is_listed, options, reader.options(),
                   Chosen(reader, places, options.lenient).is_listed);
  rows.read(reader, places, accept);
  Communicator alone;
  return rows.finish(alone, reader.name());
}

Features read_share(const Context& context, std::span<const std::string> paths, const ColumnChoice& choice,
                    const FeatureOptions& features, const TableOptions& options) {
  Communicator& ranks = context.ranks();
  std::optional<TableReader> reader;
  Chosen chosen;
  if (ranks.rank() == 0) {
    const TableReader& first = reader.emplace(paths.front(), options);
    auto places = choice.places(first);
    if (!features.person.empty()) std::erase(places, first.find(features.person));
    chosen = {first, places, first.select(choice.categorical)};
  }
  const auto names = from_first_rank(ranks, chosen.names);
  FeatureRows rows(names, from_first_rank(ranks, chosen.is_listed), features, options);
  for (const std::string& path : ranks.share_of(paths)) {
    if (!reader) reader.emplace(path, options);
    reader->watch([&] { context.pulse("reading"); });
    rows.read(*reader, reader->select(names), any_row);
    reader.reset();
  }
  return rows.finish(ranks, file_name(paths.front()));
}

bool are_class_numbers(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value == std::floor(value); }) &&
         std::set(values.begin(), values.end()).size() <= kMostNumberedClasses;
}

}  // namespace

std::string FeatureOptions::level_name(const std::string& column, std::string level) const {
  for (const auto& [old, name] : level_names) {
    if (folded(old) == folded(fmt::format("{}={}", column, level))) return name;
  }
  return level;
}

Features read_features(TableReader& reader, std::span<const Index> columns, const FeatureOptions& options) {
  std::vector places(columns.begin(), columns.end());
  if (!options.person.empty()) std::erase(places, reader.find(options.person));
  return read_accepted(reader, places, options, any_row);
}

std::vector<std::string> partial_categories(const Context& context, TableView table) {
  const auto category = match_categories(table.columns, table.categories);
  std::vector<std::string> own;
  std::vector<double> totals(table.categories.size());
  std::vector<bool> is_partial(totals.size());
  for (Index i = 0; i < table.values.rows && !totals.empty(); ++i) {
    std::ranges::fill(totals, 0);
    for (Index j = 0; j < table.values.columns; ++j) {
      if (category[j] >= 0) totals[category[j]] += table.values(i, j);
    }
    for (std::size_t c = 0; c < totals.size(); ++c) {
      if (totals[c] == 0 && !is_partial[c]) own.push_back(table.categories[c]);
      if (totals[c] == 0) is_partial[c] = true;
    }
  }
  const auto all = joined(context.ranks(), own);
  const std::set distinct(all.begin(), all.end());
  return {distinct.begin(), distinct.end()};
}

void ColumnChoice::validate() const {
  if (!columns.empty() && !excluded.empty())
    throw InvalidArgument(fmt::format("give {} or {}, not both", spelt("columns"), spelt("exclude")));
}

std::vector<Index> ColumnChoice::places(const TableReader& reader) const {
  validate();
  return columns.empty() ? reader.all_except(reader.select(excluded)) : reader.select(columns);
}

Features read_features(const Context& context, std::span<const std::string> paths, const ColumnChoice& choice,
                       const FeatureOptions& features, const TableOptions& options) {
  require_readable_list(context.ranks(), paths);
  return context.ranks().together([&] { return read_share(context, paths, choice, features, options); });
}

namespace {

/// NaN for the name of a class.
double target_value(const Batch& batch, Index row, Index target, const std::string& label, Task task) {
  const double value = batch.number_or_nan(row, target);
  // An amount or a date that cannot be read has a fault, and is no class.
  const auto unit = task == Task::Auto && std::isnan(value) ? batch.unit(target) : std::nullopt;
  const bool must_be_number = task == Task::Regression || (unit && (!unit->empty() || parse_amount(label)));
  return must_be_number ? batch.number(row, target) : value;
}

void name_classes(const TableReader& reader, Index target, const FeatureOptions& options,
                  TrainingData& data) {
  const std::string& column = reader.columns()[target];
  Spellings spellings;
  for (std::string& label : data.labels) {
    label = options.level_name(column, std::move(label));
    if (reader.options().spellings == SpellingRule::Keep) continue;
    if (const std::string doubt = spellings.respell(label, reader.options()); !doubt.empty())
      throw DataError(fmt::format("{}: column '{}': {}", reader.name(), column, doubt));
  }
  spellings.add_note(column, data.inputs.notes);
}

}  // namespace

TrainingData read_training(TableReader& reader, std::span<const Index> inputs, Index target, Task task,
                           const FeatureOptions& options) {
  if (std::find(inputs.begin(), inputs.end(), target) != inputs.end()) {
    throw InvalidArgument(fmt::format("the target '{}' cannot also be an input", reader.columns()[target]));
  }
  if (task == Task::Auto && std::ranges::count(options.categorical, target) > 0) task = Task::Classification;
  TrainingData data;
  const auto read_target = [&](const Batch& batch, Index row) {
    if (batch.is_missing(row, target)) {
      ++data.dropped_rows;
      return false;
    }
    if (task == Task::Auto && batch.is_category(target)) task = Task::Classification;
    const std::string& label = data.labels.emplace_back(batch.text(row, target));
    const double value = target_value(batch, row, target, label, task);
    if (!std::isnan(value)) data.values.push_back(value);
    if (task == Task::Auto && !data.values.empty() && data.values.size() != data.labels.size()) {
      batch.reject(row, target,
                   fmt::format("the target mixes numbers and text; if they are all labels, set the task to "
                               "classification, and if the text stands for a missing value, give it with {}",
                               spelt("na")));
    }
    return true;
  };
  try {
    data.inputs = read_accepted(reader, inputs, options, read_target);
  } catch (const DataError&) {
    if (data.labels.empty() && data.dropped_rows > 0)
      throw DataError(
          fmt::format("{}: no row has a value for '{}'", reader.name(), reader.columns()[target]));
    throw;
  }
  if (data.values.size() != data.labels.size()) data.values.clear();
  if (task == Task::Regression || (task == Task::Auto && !are_class_numbers(data.values)))
    data.labels.clear();
  name_classes(reader, target, options, data);
  reader.add_notes(target, data.labels.empty() ? ColumnUse::Values : ColumnUse::Levels, data.inputs.notes);
  return data;
}

}  // namespace hetra::io
