#include "mixed/reading/regression_reader.hpp"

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

constexpr const char* kNoWeight = "every row has the weight 0, or no trials";

}  // namespace

RegressionReader::RegressionReader(const Context& context, const Design& design, const diffs::Terms& terms)
    : context_(context),
      design_(design),
      keeps_rows_(has_outcomes(design)),
      groups_(design.formula.empty() ? std::vector{design.domain} : design.groups),
      domain_parts_(design.formula.empty() ? 1 : formula_of(design).groupings[0].size()),
      data_{diffs::Summaries(terms)},
      summariser_(context, data_.summaries) {
  if (keeps_rows_) buffer_ = std::make_unique<RowBuffer>(response(), std::ssize(groups_));
}

RegressionReader::RegressionReader(const Context& context, const Design& design, const diffs::Model& model)
    : RegressionReader(context, design, model.terms) {
  model_ = &model;
  family_ = model.family;
  spellings_.know(design, model);
}

RegressionReader::RegressionReader(const Context& context, DesignBuilder& builder,
                                   const RegressionColumns& columns)
    : RegressionReader(
          context, builder.design(),
          has_outcomes(builder.design()) ? diffs::Terms{{}, {kInterceptName}} : builder.all_terms()) {
  builder_ = &builder;
  subgroup_ = columns.subgroup;
  keeps_ = columns.keeps;
  if (!design_.formula.empty() && formula_of(design_).has_bases) dropped_.resize(design_.variables.size());
  family_ = columns.distribution();
  stores_sparsely_ = columns.stores_sparsely && !columns.keeps_references && !columns.has_visits;
  keeps_references_ = columns.keeps_references;
  if (keeps_references_ && has_cells(design_)) domain_parts_ = groups_.size();
  // Ranks read on their own, and so could not all start to keep rows.
  may_keep_ = !keeps_rows_ && stores_sparsely_ && context.ranks().size() == 1;
  builder.allow_sparse((keeps_rows_ || may_keep_) && !columns.has_visits);
}

void RegressionReader::read(TableReader& reader) {
  header_ = reader.columns();
  columns_ = columns_of(design_, reader);
  name_columns_.clear();
  for (const std::string& group : groups_) name_columns_.push_back(reader.find(group));
  if (reads_response()) columns_.push_back(reader.find(design_.response));
  if (reads_weights()) columns_.push_back(reader.find(design_.weights));
  if (!subgroup_.empty()) name_columns_.push_back(reader.find(subgroup_));
  spellings_.join(reader, named_columns(design_, groups_));
  if (!subgroup_.empty()) spellings_.join(reader, {&subgroup_, 1});
  if (design_.reads_fractions) reader.read_fractions();
  if (!buffer_) adopt_terms();
  reader.watch([&context = context_] { context.pulse("reading"); });
  if (const auto batch = reader.next_batch()) read(*batch);
  reader.for_each_batch(context_.threads(), [&](const Batch& batch) { read(batch); });
  for (const Index column : name_columns_) assumed_.add(reader, column, ColumnUse::Domains);
  for (const Index column : outcome_columns()) assumed_.add(reader, column, ColumnUse::Values);
  add_notes(assumed_, design_, reader, columns_);
}

void RegressionReader::read(const Batch& batch) {
  const Index top = std::exchange(data_.read_rows, data_.read_rows + batch.rows());
  const Index first = builder_ != nullptr && !builder_->has_kinds() ? decide_kinds(batch) : 0;
  if (first == batch.rows()) return;
  Rows rows{batch, Variables(batch, design_, columns_, context_.threads())};
  std::vector<char> is_named(batch.rows(), 1);
  for (const Index column : name_columns_) {
    const Labels& labels = rows.names.emplace_back(batch.labels(column));
    const auto is_name = are_names(labels);
    if (std::ranges::count(is_name, false) == 0) continue;
    for (Index row = first; row < batch.rows(); ++row)
      is_named[row] = static_cast<char>(is_named[row] != 0 && is_name[labels.codes[row]]);
  }
  for (Index row = first; row < batch.rows(); ++row) {
    if ((!rows.variables.is_plain(row) || is_named[row] == 0) && !admit(rows, row)) continue;
    if (!has_weight(rows, row)) continue;
    if (!subgroup_.empty()) note_subgroup(rows, row);
    rows.complete.push_back(row);
    if (keeps_ != Keeps::Summaries) data_.row_of.push_back(top + row);
    if (buffer_ && !keeps_rows_ && std::ssize(rows.complete) == buffer_->room()) summarise(rows);
  }
  summarise(rows);
  // Summaries of no rows cost nothing, and know the limits on terms.
  if (std::exchange(has_new_levels_, false) && !keeps_rows_)
    std::ignore = diffs::Summaries(builder_->all_terms());
}

Index RegressionReader::decide_kinds(const Batch& batch) {
  const auto variables = std::span(columns_).first(response());
  for (Index row = 0; row < batch.rows(); ++row) {
    if (!has_names_and_response(batch, row)) continue;
    const auto gap =
        std::ranges::find_if(variables, [&](Index column) { return batch.is_missing(row, column); });
    if (gap != variables.end()) {
      drop(batch, row, *gap);
      continue;
    }
    builder_->decide_kinds(batch, row, variables);
    if (keeps_rows_) return row;
    adopt_terms();
    if (std::ranges::any_of(design_.variables, [](const auto& variable) { return !variable.levels.empty(); }))
      buffer_ = std::make_unique<RowBuffer>(std::ssize(columns_), 1);
    return row;
  }
  return batch.rows();
}

bool RegressionReader::admit(Rows& rows, Index row) {
  if (!has_names_and_response(rows.batch, row)) return false;
  while (true) {
    const auto [missing, unknown] = rows.variables.inspect(row);
    if (missing >= 0) {
      drop(rows.batch, row, columns_[missing]);
      return false;
    }
    if (unknown < 0) break;
    if (builder_ == nullptr) rows.variables.reject_unknown_level(row, unknown);
    builder_->add_level(rows.batch, row, unknown, columns_[unknown]);
    has_new_levels_ = true;
    rows.variables.learn_level(unknown);
  }
  for (const Index column : outcome_columns()) std::ignore = rows.batch.number(row, column);
  return true;
}

bool RegressionReader::has_weight(const Rows& rows, Index row) {
  if (!reads_weights()) return true;
  const double weight = rows.variables.cells().back()[row];
  if (weight < 0) rows.batch.reject(row, columns_.back(), "a weight cannot be negative");
  unweighted_rows_ += static_cast<Index>(weight == 0);
  return weight > 0;
}

bool RegressionReader::has_names_and_response(const Batch& batch, Index row) {
  for (const Index column : name_columns_) {
    if (!batch.text(row, column).empty() && batch.presence(row, column) != Presence::Missing) continue;
    drop(batch, row, column);
    return false;
  }
  const auto columns = outcome_columns();
  const auto gap = std::ranges::find_if(columns, [&](Index column) { return batch.is_missing(row, column); });
  if (gap != columns.end()) drop(batch, row, *gap);
  return gap == columns.end();
}

void RegressionReader::drop(const Batch& batch, Index row, Index column) {
  for (std::size_t v = 0; v < dropped_.size(); ++v)
    dropped_[v].push_back(batch.number_or_nan(row, columns_[v]));
  ++data_.dropped_rows;
  note_incomplete(header_[column]);
}

void RegressionReader::note_incomplete(const std::string& column) {
  if (std::ranges::count(data_.incomplete_columns, column) == 0) data_.incomplete_columns.push_back(column);
}

void RegressionReader::note_subgroup(const Rows& rows, Index row) {
  std::vector<std::string_view> parts;
  parts.reserve(rows.names.size());
  for (const Labels& labels : rows.names) parts.emplace_back(labels.levels[labels.codes[row]]);
  const std::string domain = combined_name(std::span(parts).first(domain_parts_));
  const std::string subgroup(parts.back());
  const std::string& earlier = subgroup_of_.try_emplace(domain, subgroup).first->second;
  if (earlier != subgroup)
    rows.batch.reject(row, name_columns_.back(), in_two_subgroups(domain, earlier, subgroup));
}

void RegressionReader::summarise(Rows& rows) {
  const auto cells = rows.variables.cells();
  is_whole_ = is_whole_ && reads_response() && std::ranges::all_of(rows.complete, [&](Index row) {
                const double y = cells[response()][row];
                whole_sums_ = {whole_sums_[0] + y, whole_sums_[1] + 1};
                return y == std::floor(y);
              });
  if (buffer_) {
    buffer_->add(cells, rows.names, rows.complete);
    consider_keeping();
    if (!keeps_rows_ && buffer_->room() == 0) empty_buffer();
  } else {
    summarise(cells, rows.names[0], rows.complete);
  }
  rows.complete.clear();
}

void RegressionReader::consider_keeping() {
  const auto is_large = [&](const Design::Variable& variable) {
    return !variable.varying &&
           is_smaller_sparse(std::ssize(variable.levels), std::ssize(buffer_->names(0).levels));
  };
  keeps_rows_ = keeps_rows_ || (may_keep_ && std::ranges::any_of(design_.variables, is_large));
  if (!keeps_rows_) return;
  // A growing list may have twice the room that it uses.
  context_.require_memory(
      2.0 * sizeof(double) *
          static_cast<double>(buffer_->size() * std::ssize(columns_) + buffer_->size() * std::ssize(groups_)),
      fmt::format("keeping {} rows", buffer_->size()), "use fewer rows or columns");
}

void RegressionReader::summarise(std::span<const Cells> cells, const Labels& domains,
                                 std::span<const Index> rows) {
  summariser_.add(cells, domains, rows, design_.time.empty() ? Cells() : cells[response() - 1],
                  reads_weights() ? cells.back() : Cells());
}

void RegressionReader::empty_buffer() {
  if (!buffer_) return;
  const RowBuffer waiting = std::exchange(*buffer_, RowBuffer(std::ssize(columns_), 1));
  builder_->allow_sparse(may_keep_ = false);
  diffs::Summaries(builder_->all_terms())
      .require_room(context_, std::max(data_.summaries.domains(), std::ssize(waiting.names(0).levels)));
  adopt_terms();
  summarise(waiting.cells(), waiting.names(0), waiting.rows());
}

void RegressionReader::adopt_terms() {
  summariser_.flush();
  if (builder_ != nullptr) data_.summaries.set_terms(builder_->all_terms());
  auto terms = factors_of(design_, data_.summaries.terms());
  terms.push_back({{response()}});
  summariser_.use(std::move(terms));
}

void RegressionReader::finish_kept(Communicator& ranks) {
  if (builder_ != nullptr) {
    const auto unsorted = design_.variables;
    builder_->settle(ranks);
    for (Index v = 0; v < std::ssize(unsorted); ++v)
      buffer_->renumber(v, unsorted[v].levels, design_.variables[v].levels);
  }
  data_.design = design_;
  if (reads_response()) data_.design.variables.push_back({design_.response, false, {}, "", true});
  if (reads_weights()) data_.design.variables.push_back({design_.weights, false, {}, "", true});
  auto cells = buffer_->cells();
  // The time goes behind those two.
  if (!design_.time.empty())
    std::rotate(cells.begin() + response() - 1, cells.begin() + response(), cells.end());
  for (std::size_t v = 0; v < dropped_.size(); ++v) {
    if (!design_.variables[v].levels.empty()) std::ranges::fill(dropped_[v], NAN);
  }
  if (!dropped_.empty()) fit_bases(ranks, data_.design, cells, std::move(dropped_), buffer_->size());
  KeptRows kept(context_, *buffer_, std::move(cells), data_, family_, builder_ != nullptr ? &ranks : nullptr,
                keeps_references_);
  unweighted_rows_ += kept.unused();
  if (ranks.total(buffer_->size() - kept.unused()) == 0) throw DataError(kNoWeight);
  model_ != nullptr ? kept.summarise_for(*model_) : kept.summarise_for_fit(stores_sparsely_, keeps_);
}

RegressionData RegressionReader::finish(Communicator& ranks, const std::string& source,
                                        const TableOptions& options) {
  if (ranks.size() > 1) spellings_.require_agreement(ranks, named_columns(design_, groups_), options);
  if (!keeps_rows_) empty_buffer();
  summariser_.flush();
  data_.notes = assumed_.joined(ranks);
  data_.dropped_rows = ranks.total(data_.dropped_rows);
  for (const std::string& column : joined(ranks, std::exchange(data_.incomplete_columns, {})))
    note_incomplete(column);
  if (ranks.total(keeps_rows_ ? buffer_->size() : data_.summaries.domains()) == 0) {
    if (ranks.total(unweighted_rows_) > 0) throw DataError(kNoWeight);
    if (data_.dropped_rows == 0) throw DataError(source + ": there are no rows below the header");
    throw DataError(fmt::format("{}: every row has a missing value in '{}'", source,
                                fmt::join(data_.incomplete_columns, "' or '")));
  }
  if (keeps_rows_) {
    finish_kept(ranks);
    buffer_.reset();
  } else {
    if (builder_ != nullptr) {
      builder_->settle(ranks);
      data_.summaries.set_terms(keeps_references_ ? builder_->all_terms() : builder_->final_terms());
      describe_response(ranks);
    }
    data_.design = design_;
    find_offsets(ranks);
  }
  if (builder_ != nullptr && &ranks == &context_.ranks()) data_.summaries.share_out(context_);
  require_distinct_times();
  if (const Index unused = ranks.total(unweighted_rows_); unused > 0) {
    data_.notes.add(NoteKind::DroppedRows,
                    fmt::format("left out {} with the weight 0, or with no trials",
                                unused == 1 ? "1 row" : fmt::format("{} rows", unused)));
  }
  if (!subgroup_.empty()) data_.subgroups = share_out_subgroups(ranks, subgroup_of_, data_.summaries.names());
  return std::move(data_);
}

ValueRange RegressionReader::range_of(Communicator& ranks, Index variable) {
  ValueRange range;
  for (const ValueRange& part : all_values(ranks, summariser_.range(variable))) range.add(part);
  return range;
}

void RegressionReader::describe_response(Communicator& ranks) {
  const auto [low, high] = range_of(ranks, response());
  if (low == high && !keeps_references_ && ranks.total(data_.summaries.total_rows()) > 1)
    throw DataError(diffs::kConstantResponse);
  if (ranks.total(static_cast<Index>(!is_whole_)) > 0) return;
  ranks.sum(whole_sums_);
  data_.whole_response = WholeNumbers{low, high, whole_sums_[0] / whole_sums_[1]};
}

void RegressionReader::require_distinct_times() const {
  const auto repeat = data_.summaries.repeated_time();
  if (!repeat || design_.time.empty()) return;
  throw DataError(fmt::format(
      "domain '{}' has two rows at the same time, {} {}. Serial correlation needs one row for each time: "
      "average such rows, or give a finer time",
      repeat->domain, design_.time,
      design_.dates.empty() ? fmt::to_string(repeat->time)
      : design_.has_months  ? date_text((repeat->time + 15) * kSecondsInDay).substr(0, 7)
                            : date_text(repeat->time * kSecondsInDay)));
}

void RegressionReader::find_offsets(Communicator& ranks) {
  for (Index v = 0; v < std::ssize(design_.variables); ++v) {
    const ValueRange range = range_of(ranks, v);
    if (range.low < range.high && range.high - range.low < 1e-3 * std::abs(range.low))
      data_.offsets[design_.variables[v].column] = range.low;
  }
}

}  // namespace hetra::io
