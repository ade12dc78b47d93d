#include "hetra/io/features.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>
#include <unordered_map>

#include "core/names.hpp"
#include "io/numbers.hpp"

namespace hetra::io {
namespace {

constexpr std::size_t kMostNumberedClasses = 30;
constexpr std::size_t kMostLevels = 200;
constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// Reads one column's cells as numbers, or as the numbers of their levels.
class Column {
 public:
  Column(const TableReader& reader, Index place, const FeatureOptions& options)
      : name_(reader.columns()[place]),
        place_(place),
        options_(&options),
        is_declared_(std::count(options.categorical.begin(), options.categorical.end(), place) > 0),
        is_text_(is_declared_) {}

  double read(const TableReader& reader) {
    const auto number = is_declared_ ? std::nullopt : reader.try_number(place_);
    if (!number && reader.is_missing(place_)) return kMissing;
    if (first_line_ == 0) {
      first_line_ = reader.line();
      is_text_ = is_declared_ || (!number && !options_->levels && has_letter(reader.text(place_)));
    }
    if (!is_text_) return number ? *number : reader.number(place_);
    const std::string text(reader.text(place_));
    if (number) reader.reject(place_, number_among_words(text, levels_[0].name, first_line_));
    const auto [entry, is_new] = numbers_.try_emplace(lower_case(text), std::ssize(levels_));
    if (is_new) levels_.push_back({text, 0});
    Level& level = levels_[entry->second];
    level.name = std::min(level.name, text);
    ++level.rows;
    return static_cast<double>(entry->second);
  }

  /// Appends its columns' names, and gives each level that is kept its place among them.
  void lay_out(Features& features) {
    auto& names = features.table.columns;
    begin_ = end_ = std::ssize(names);
    if (first_line_ == 0) {
      features.notes.push_back(fmt::format("the column '{}' is empty, and is left out", name_));
      return;
    }
    if (!is_text_) names.push_back(name_);
    if (is_text_) features.table.categories.push_back(name_);
    const auto kept = kept_levels();
    for (const Index level : kept) {
      levels_[level].column = std::ssize(names);
      names.push_back(column_name(level));
    }
    end_ = std::ssize(names);
    if (kept.size() < levels_.size()) {
      features.notes.push_back(fmt::format(
          "{} of the {} levels of '{}' are {}, and count as none of the others", levels_.size() - kept.size(),
          levels_.size(), name_, options_->levels ? "new to the learnwares" : "too rare for a column"));
    }
  }

  void write(double cell, std::span<double> row) const {
    if (!is_text_ || std::isnan(cell)) {
      std::fill(row.begin() + begin_, row.begin() + end_, cell);
    } else if (const Index column = levels_[static_cast<Index>(cell)].column; column >= 0) {
      row[column] = 1;
    }
  }

 private:
  struct Level {
    std::string name;
    Index rows = 0;
    Index column = -1;
  };

  [[nodiscard]] std::string column_name(Index level) const { return name_ + "=" + levels_[level].name; }

  [[nodiscard]] std::vector<Index> kept_levels() const {
    std::vector<Index> kept(levels_.size());
    std::iota(kept.begin(), kept.end(), 0);
    const auto by_name = [&](Index a, Index b) { return levels_[a].name < levels_[b].name; };
    if (options_->levels) {
      std::set<std::string> wanted;
      for (const std::string& name : *options_->levels) wanted.insert(lower_case(name));
      std::erase_if(kept, [&](Index level) { return !wanted.contains(lower_case(column_name(level))); });
    } else {
      std::erase_if(kept, [&](Index level) { return levels_[level].rows < options_->least_level_rows; });
      std::sort(kept.begin(), kept.end(), by_name);
      std::stable_sort(kept.begin(), kept.end(),
                       [&](Index a, Index b) { return levels_[a].rows > levels_[b].rows; });
      kept.resize(std::min(kept.size(), kMostLevels));
    }
    std::sort(kept.begin(), kept.end(), by_name);
    return kept;
  }

  std::string name_;
  Index place_;
  const FeatureOptions* options_;
  bool is_declared_, is_text_;
  Index first_line_ = 0;  ///< with a value
  std::vector<Level> levels_;
  std::unordered_map<std::string, Index> numbers_;
  Index begin_ = 0, end_ = 0;
};

/// Reads the rows on which `accept()` holds.
template <class Accept>
Features read_accepted(TableReader& reader, std::span<const Index> places, const FeatureOptions& options,
                       const Accept& accept) {
  std::vector<Column> columns;
  for (const Index place : places) columns.emplace_back(reader, place, options);
  Matrix cells(0, std::ssize(columns));
  std::vector<double> row(columns.size());
  while (reader.next()) {
    if (!accept()) continue;
    for (std::size_t j = 0; j < row.size(); ++j) row[j] = columns[j].read(reader);
    cells.append_row(row);
  }
  if (cells.rows() == 0) throw DataError(reader.name() + ": there are no rows below the header");

  Features features;
  for (Column& column : columns) column.lay_out(features);
  Table& table = features.table;
  if (table.categories.empty() && table.columns.size() == columns.size()) {
    table.values = std::move(cells);
    return features;
  }
  table.values = Matrix(cells.rows(), std::ssize(table.columns));
  for (Index i = 0; i < cells.rows(); ++i) {
    for (Index j = 0; j < cells.columns(); ++j) columns[j].write(cells(i, j), table.values.row(i));
  }
  return features;
}

bool are_class_numbers(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value == std::floor(value); }) &&
         std::set(values.begin(), values.end()).size() <= kMostNumberedClasses;
}

}  // namespace

Features read_features(TableReader& reader, std::span<const Index> columns, const FeatureOptions& options) {
  return read_accepted(reader, columns, options, [] { return true; });
}

TrainingData read_training(TableReader& reader, std::span<const Index> inputs, Index target, Task task,
                           const FeatureOptions& options) {
  if (std::find(inputs.begin(), inputs.end(), target) != inputs.end()) {
    throw InvalidArgument(fmt::format("the target '{}' cannot also be an input", reader.columns()[target]));
  }
  TrainingData data;
  const auto read_target = [&] {
    if (reader.is_missing(target)) {
      ++data.dropped_rows;
      return false;
    }
    data.labels.emplace_back(reader.text(target));
    const auto value = task == Task::Regression ? reader.number(target) : reader.try_number(target);
    if (value) data.values.push_back(*value);
    if (task == Task::Auto && !data.values.empty() && data.values.size() != data.labels.size()) {
      reader.reject(
          target,
          "the target mixes numbers and text; if they are all labels, set the task to classification");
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
  return data;
}

}  // namespace hetra::io
