#include "hetra/io/features.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/packet.hpp"
#include "io/feature_column.hpp"
#include "io/input_file.hpp"

namespace hetra::io {
namespace {

constexpr std::size_t kMostNumberedClasses = 30;

/// Rows from one file or several, whose columns are laid out once all have been seen.
class FeatureRows {
 public:
  FeatureRows(std::span<const std::string> names, std::span<const char> is_category,
              const FeatureOptions& options)
      : cells_(0, std::ssize(names)) {
    columns_.reserve(names.size());
    for (std::size_t j = 0; j < names.size(); ++j)
      columns_.emplace_back(names[j], is_category[j] != 0, options);
  }

  /// Reads the rows on which `accept()` holds.
  template <class Accept>
  void read(TableReader& reader, std::span<const Index> places, const Accept& accept) {
    std::vector<double> row(columns_.size());
    while (reader.next()) {
      if (!accept()) continue;
      for (std::size_t j = 0; j < row.size(); ++j) row[j] = columns_[j].read(reader, places[j]);
      cells_.append_row(row);
    }
  }

  Features finish(Communicator& ranks, const std::string& source) {
    if (ranks.total(cells_.rows()) == 0) throw DataError(source + ": there are no rows below the header");
    Features features;
    for (FeatureColumn& column : columns_) {
      column.merge(ranks);
      column.lay_out(features);
    }
    Table& table = features.table;
    if (table.categories.empty() && table.columns.size() == columns_.size()) {
      table.values = std::move(cells_);
      return features;
    }
    table.values = Matrix(cells_.rows(), std::ssize(table.columns));
    for (Index i = 0; i < cells_.rows(); ++i) {
      for (Index j = 0; j < cells_.columns(); ++j) columns_[j].write(cells_(i, j), table.values.row(i));
    }
    return features;
  }

 private:
  std::vector<FeatureColumn> columns_;
  Matrix cells_;
};

struct Chosen {
  std::vector<std::string> names;
  std::vector<char> is_category;

  Chosen() = default;
  Chosen(const TableReader& reader, std::span<const Index> places, std::span<const Index> categorical) {
    for (const Index place : places) {
      names.push_back(reader.columns()[place]);
      is_category.push_back(static_cast<char>(std::ranges::count(categorical, place) > 0));
    }
  }
};

template <class Accept>
Features read_accepted(TableReader& reader, std::span<const Index> places, const FeatureOptions& options,
                       const Accept& accept) {
  const Chosen chosen(reader, places, options.categorical);
  FeatureRows rows(chosen.names, chosen.is_category, options);
  rows.read(reader, places, accept);
  Communicator alone;
  return rows.finish(alone, reader.name());
}

Features read_share(Communicator& ranks, std::span<const std::string> paths, const ColumnChoice& choice,
                    const FeatureOptions& features, const TableOptions& options) {
  std::optional<TableReader> reader;
  Chosen chosen;
  if (ranks.rank() == 0) {
    const TableReader& first = reader.emplace(paths.front(), options);
    chosen = {first, choice.places(first), first.select(choice.categorical)};
  }
  const auto names = from_first_rank(ranks, chosen.names);
  FeatureRows rows(names, from_first_rank(ranks, chosen.is_category), features);
  for (const std::string& path : ranks.share_of(paths)) {
    if (!reader) reader.emplace(path, options);
    rows.read(*reader, reader->select(names), [] { return true; });
    reader.reset();
  }
  return rows.finish(ranks, file_name(paths.front()));
}

bool are_class_numbers(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value == std::floor(value); }) &&
         std::set(values.begin(), values.end()).size() <= kMostNumberedClasses;
}

}  // namespace

Features read_features(TableReader& reader, std::span<const Index> columns, const FeatureOptions& options) {
  return read_accepted(reader, columns, options, [] { return true; });
}

void ColumnChoice::validate() const {
  if (!columns.empty() && !excluded.empty()) throw InvalidArgument("give --columns or --exclude, not both");
}

std::vector<Index> ColumnChoice::places(const TableReader& reader) const {
  validate();
  return columns.empty() ? reader.all_except(reader.select(excluded)) : reader.select(columns);
}

Features read_features(const Context& context, std::span<const std::string> paths, const ColumnChoice& choice,
                       Index least_level_rows, const TableOptions& options) {
  require_readable_list(context.ranks(), paths);
  return context.ranks().together([&] {
    return read_share(context.ranks(), paths, choice, {.least_level_rows = least_level_rows}, options);
  });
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
