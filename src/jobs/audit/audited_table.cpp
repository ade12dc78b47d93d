#include "jobs/audit/audited_table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "support/identifiers.hpp"

namespace hetra::jobs {
namespace {

io::TableOptions for_rereading(io::TableOptions options) {
  options.keeps_stream = true;
  return options;
}

/// The column without blanks that has the most different values, or -1.
Index best_key(const Matrix& table, const Matrix& sought) {
  const auto has_blank = [](const Matrix& rows, Index j) {
    for (Index i = 0; i < rows.rows(); ++i) {
      if (std::isnan(rows(i, j))) return true;
    }
    return false;
  };
  std::pair<std::size_t, Index> best(0, -1);
  for (Index j = 0; j < table.columns(); ++j) {
    if (has_blank(table, j) || has_blank(sought, j)) continue;
    std::set<double> values;
    for (Index i = 0; i < std::min<Index>(table.rows(), 1000); ++i) values.insert(table(i, j));
    best = std::max(best, {values.size(), j});
  }
  return best.second;
}

}  // namespace

AuditedTable::AuditedTable(const Context& context, const Input& table, io::TableOptions options)
    : context_(context), reader_(table.open(context, for_rereading(std::move(options)))) {}

Index AuditedTable::source_of(const std::string& column) const {
  const Index place = match_columns({&column, 1}, header())[0];
  return place >= 0 ? place : match_categories({&column, 1}, header())[0];
}

AuditedTable::Reading AuditedTable::start_reading(std::span<const std::string> columns) {
  Reading reading{.options = {.levels = std::vector(columns.begin(), columns.end()),
                              .keeps_empty_columns = true,
                              .budget = &context_}};
  for (const std::string& column : columns) {
    const Index place = source_of(column);
    if (place < 0 || std::ranges::count(reading.places, place) > 0) continue;
    reading.places.push_back(place);
    if (match_columns({&column, 1}, header())[0] < 0) reading.options.categorical.push_back(place);
  }
  reader_.rewind();
  return reading;
}

Table AuditedTable::rows_in(std::span<const std::string> columns) {
  const auto [places, options] = start_reading(columns);
  if (places.empty()) return {};
  const Table read = io::read_features(reader_, places, options).table;
  Table found{.categories = read.categories};
  std::ranges::copy_if(columns, std::back_inserter(found.columns),
                       [&](const std::string& name) { return source_of(name) >= 0; });
  found.values = align_columns(read, found.columns);
  return found;
}

io::TrainingData AuditedTable::rows_with(std::span<const std::string> columns, const std::string& target,
                                         io::Task task) {
  const auto [places, options] = start_reading(columns);
  auto data = io::read_training(reader_, places, reader_.find(target), task, options);
  Table& table = data.inputs.table;
  table.values = align_columns(table, columns);
  table.columns.assign(columns.begin(), columns.end());
  return data;
}

Table AuditedTable::all_but(std::span<const std::string> columns) {
  reader_.rewind();
  return io::read_features(reader_, reader_.all_except(reader_.select(columns)),
                           {.least_level_rows = kLeastLevelRows, .budget = &context_, .leaves_out_ids = true})
      .table;
}

std::vector<std::string> AuditedTable::texts(const std::string& column) {
  const Index place = reader_.find(column);
  std::vector<std::string> found;
  reader_.rewind();
  while (const auto batch = reader_.next_batch()) {
    for (Index row = 0; row < batch->rows(); ++row)
      found.push_back(batch->is_missing(row, place) ? "" : folded(std::string(batch->text(row, place))));
  }
  return found;
}

std::vector<std::string> AuditedTable::numbered_ids(std::span<const std::string> columns) {
  const auto places = match_columns(columns, header());
  std::vector<std::vector<double>> values(columns.size());
  reader_.rewind();
  for (std::size_t left = columns.empty() ? 0 : kNumbersToJudge; left > 0;) {
    const auto batch = reader_.next_batch();
    if (!batch) break;
    for (Index row = 0; row < batch->rows() && left > 0; ++row, --left) {
      for (std::size_t j = 0; j < columns.size(); ++j) {
        const double value = number_in(std::string(batch->text(row, places[j])));
        if (!std::isnan(value)) values[j].push_back(value);
      }
    }
  }
  std::vector<std::string> found;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (numbers_look_like_ids(columns[j], values[j])) found.push_back(columns[j]);
  }
  return found;
}

std::vector<Index> AuditedTable::find(const Table& rows) {
  if (rows.values.rows() == 0) return {};
  const Table own = rows_in(rows.columns);
  const Matrix& table = own.values;
  const Matrix sought = align_columns(rows, own.columns);
  // Far above the rounding of sums and scales, and far below any noise.
  std::vector<double> slack(table.columns(), 1e-300);
  for (Index i = 0; i < table.rows(); ++i) {
    for (Index j = 0; j < table.columns(); ++j)
      slack[j] = std::fmax(slack[j], 1e-9 * (1 + std::abs(table(i, j))));
  }
  const Index key = best_key(table, sought);
  const auto key_of = [&](Index row) { return key < 0 ? 0 : table(row, key); };
  std::vector<Index> order(table.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key_of);
  const auto is_same = [&](Index i, Index row) {
    Index compared = 0;
    for (Index j = 0; j < table.columns(); ++j) {
      const double gap = std::abs(sought(i, j) - table(row, j));
      if (gap > slack[j]) return false;
      compared += static_cast<Index>(!std::isnan(gap));
    }
    return 2 * compared > table.columns();
  };
  std::set<Index> found;
  for (Index i = 0; i < sought.rows(); ++i) {
    const double wanted = key < 0 ? 0 : sought(i, key);
    const double reach = key < 0 ? 0 : slack[key];
    auto next = std::ranges::lower_bound(order, wanted - reach, {}, key_of);
    for (; next != order.end() && key_of(*next) <= wanted + reach; ++next) {
      if (is_same(i, *next) && found.insert(*next).second) break;
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace hetra::jobs
