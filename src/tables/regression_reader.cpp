#include "tables/regression_reader.hpp"

#include <fmt/format.h>

#include "files/utf8.hpp"
#include "support/time_text.hpp"

namespace hetra::io {
namespace {

/// For each level. A doubtful one counts, since NA is also Namibia.
std::vector<bool> are_names(const Labels& labels) {
  std::vector<bool> found;
  found.reserve(labels.levels.size());
  for (std::size_t k = 0; k < labels.levels.size(); ++k)
    found.push_back(labels.presence[k] != Presence::Missing && is_utf8(labels.levels[k]));
  return found;
}

}  // namespace

void RegressionReader::read(TableReader& reader) {
  header_ = reader.columns();
  columns_ = columns_of(design_, reader);
  domain_column_ = reader.find(design_.domain);
  columns_.push_back(reader.find(design_.response));
  subgroup_column_ = subgroup_.empty() ? domain_column_ : reader.find(subgroup_);
  if (!backlog_) adopt_terms();
  reader.watch([&context = context_] { context.pulse("reading"); });
  while (const auto batch = reader.next_batch()) read(*batch);
  for (const Index column : {domain_column_, subgroup_column_})
    assumed_.add(reader, column, ColumnUse::Domains);
  assumed_.add(reader, columns_.back(), ColumnUse::Values);
  add_notes(assumed_, design_, reader, columns_);
}

void RegressionReader::read(const Batch& batch) {
  const Index first = builder_ != nullptr && !builder_->has_kinds() ? decide_kinds(batch) : 0;
  if (first == batch.rows()) return;
  const bool has_subgroups = !subgroup_.empty();
  Rows rows{batch, Variables(batch, design_, columns_, context_.threads()), batch.labels(domain_column_),
            has_subgroups ? batch.labels(subgroup_column_) : Labels()};
  const auto is_domain = are_names(rows.domains);
  const auto is_subgroup = are_names(rows.subgroups);
  for (Index row = first; row < batch.rows(); ++row) {
    const bool is_plain = rows.variables.is_plain(row) && is_domain[rows.domains.codes[row]] &&
                          (!has_subgroups || is_subgroup[rows.subgroups.codes[row]]);
    if (!is_plain && !admit(rows, row)) continue;
    if (has_subgroups) note_subgroup(rows, row);
    rows.complete.push_back(row);
    if (backlog_ && std::ssize(rows.complete) == backlog_->room()) summarise(rows);
  }
  // Summaries of no rows cost nothing, and know the limits on terms.
  if (std::exchange(has_new_levels_, false)) std::ignore = diffs::Summaries(builder_->all_terms());
  summarise(rows);
}

Index RegressionReader::decide_kinds(const Batch& batch) {
  const auto variables = std::span(columns_).first(columns_.size() - 1);
  for (Index row = 0; row < batch.rows(); ++row) {
    if (!has_names_and_response(batch, row)) continue;
    const auto gap =
        std::ranges::find_if(variables, [&](Index column) { return batch.is_missing(row, column); });
    if (gap != variables.end()) {
      drop(*gap);
      continue;
    }
    builder_->decide_kinds(batch, row, variables);
    adopt_terms();
    if (std::ranges::any_of(design_.variables, [](const auto& variable) { return !variable.levels.empty(); }))
      backlog_.emplace(std::ssize(columns_));
    return row;
  }
  return batch.rows();
}

bool RegressionReader::admit(Rows& rows, Index row) {
  if (!has_names_and_response(rows.batch, row)) return false;
  while (true) {
    const auto [missing, unknown] = rows.variables.inspect(row);
    if (missing >= 0) {
      drop(columns_[missing]);
      return false;
    }
    if (unknown < 0) break;
    if (builder_ == nullptr) rows.variables.reject_unknown_level(row, unknown);
    builder_->add_level(rows.batch, row, unknown, columns_[unknown]);
    has_new_levels_ = true;
    rows.variables.number_levels(unknown);
  }
  std::ignore = rows.batch.number(row, columns_.back());
  return true;
}

bool RegressionReader::has_names_and_response(const Batch& batch, Index row) {
  for (const Index column : {domain_column_, subgroup_column_}) {
    if (!batch.text(row, column).empty() && batch.presence(row, column) != Presence::Missing) continue;
    drop(column);
    return false;
  }
  if (!batch.is_missing(row, columns_.back())) return true;
  drop(columns_.back());
  return false;
}

void RegressionReader::drop(Index column) {
  ++data_.dropped_rows;
  note_incomplete(header_[column]);
}

void RegressionReader::note_incomplete(const std::string& column) {
  if (std::ranges::count(data_.incomplete_columns, column) == 0) data_.incomplete_columns.push_back(column);
}

void RegressionReader::note_subgroup(const Rows& rows, Index row) {
  const std::string& domain = rows.domains.levels[rows.domains.codes[row]];
  const std::string& subgroup = rows.subgroups.levels[rows.subgroups.codes[row]];
  const std::string& earlier = subgroup_of_.try_emplace(domain, subgroup).first->second;
  if (earlier != subgroup)
    rows.batch.reject(row, subgroup_column_, in_two_subgroups(domain, earlier, subgroup));
}

void RegressionReader::summarise(Rows& rows) {
  const auto cells = rows.variables.cells();
  const Cells response = cells.back();
  is_whole_ = is_whole_ && std::ranges::all_of(rows.complete, [&](Index row) {
                return response[row] == std::floor(response[row]);
              });
  if (backlog_) {
    backlog_->add(cells, rows.domains, rows.complete);
    if (backlog_->room() == 0) work_off_backlog();
  } else {
    summarise(cells, rows.domains, rows.complete);
  }
  rows.complete.clear();
}

void RegressionReader::summarise(std::span<const Cells> cells, const Labels& domains,
                                 std::span<const Index> rows) {
  summariser_.add(cells, domains, rows, design_.time.empty() ? Cells() : cells[cells.size() - 2]);
}

void RegressionReader::work_off_backlog() {
  if (!backlog_) return;
  const Backlog waiting = std::exchange(*backlog_, Backlog(std::ssize(columns_)));
  diffs::Summaries(builder_->all_terms())
      .require_room(context_, std::max(data_.summaries.domains(), std::ssize(waiting.domains().levels)));
  adopt_terms();
  summarise(waiting.cells(), waiting.domains(), waiting.rows());
}

void RegressionReader::adopt_terms() {
  summariser_.flush();
  if (builder_ != nullptr) data_.summaries.set_terms(builder_->all_terms());
  auto terms = factors_of(design_, data_.summaries.terms());
  terms.push_back({{std::ssize(columns_) - 1}});
  summariser_.use(std::move(terms));
}

RegressionData RegressionReader::finish(Communicator& ranks, const std::string& source) {
  work_off_backlog();
  summariser_.flush();
  data_.notes = assumed_.joined(ranks);
  data_.dropped_rows = ranks.total(data_.dropped_rows);
  for (const std::string& column : joined(ranks, std::exchange(data_.incomplete_columns, {})))
    note_incomplete(column);
  if (ranks.total(data_.summaries.domains()) == 0) {
    if (data_.dropped_rows == 0) throw DataError(source + ": there are no rows below the header");
    throw DataError(fmt::format("{}: every row has a missing value in '{}'", source,
                                fmt::join(data_.incomplete_columns, "' or '")));
  }
  if (builder_ != nullptr) {
    data_.summaries.set_terms(builder_->final_terms(ranks));
    if (&ranks == &context_.ranks()) data_.summaries.share_out(context_);
  }
  data_.design = design_;
  find_offsets(ranks);
  if (builder_ != nullptr) describe_response(ranks);
  require_distinct_times();
  if (!subgroup_.empty()) data_.subgroups = share_out_subgroups(ranks, subgroup_of_, data_.summaries.names());
  return std::move(data_);
}

ValueRange RegressionReader::range_of(Communicator& ranks, Index variable) {
  ValueRange range;
  for (const ValueRange& part : all_values(ranks, summariser_.range(variable))) range.add(part);
  return range;
}

void RegressionReader::describe_response(Communicator& ranks) {
  const auto [low, high] =
      range_of(ranks, std::ssize(design_.variables) + static_cast<Index>(!design_.time.empty()));
  if (ranks.total(static_cast<Index>(!is_whole_)) == 0) data_.whole_response = WholeNumbers{low, high};
}

void RegressionReader::require_distinct_times() const {
  const auto repeat = data_.summaries.repeated_time();
  if (!repeat) return;
  throw DataError(fmt::format(
      "domain '{}' has two rows at the same time, {} {}. Serial correlation needs one row for each time: "
      "average such rows, or give a finer time",
      repeat->domain, design_.time,
      design_.dates.empty() ? fmt::to_string(repeat->time) : date_text(repeat->time * kSecondsInDay)));
}

void RegressionReader::find_offsets(Communicator& ranks) {
  for (Index v = 0; v < std::ssize(design_.variables); ++v) {
    const ValueRange range = range_of(ranks, v);
    if (range.low < range.high && range.high - range.low < 1e-3 * std::abs(range.low))
      data_.offsets[design_.variables[v].column] = range.low;
  }
}

}  // namespace hetra::io
