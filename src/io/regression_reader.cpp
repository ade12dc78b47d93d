#include "io/regression_reader.hpp"

#include <fmt/format.h>

#include "core/packet.hpp"

namespace hetra::io {
namespace {

// Rows are summarised in batches of this many values.
constexpr Index kBatchValues = Index{1} << 17;

std::string in_two_subgroups(std::string_view domain, std::string_view first, std::string_view second) {
  return fmt::format("domain '{}' is in both '{}' and '{}'", domain, first, second);
}

}  // namespace

void RegressionReader::read(const Frame& frame, const TableReader& header) {
  const Index most = 1 + kBatchValues / (data_.summaries.terms().size() + 1);
  for (Index first = 0; first < frame.rows; first += most) {
    if (read_in_bulk(frame, header, first, std::min(most, frame.rows - first))) continue;
    TableReader part(frame, first, first + most);
    read(part);
    flush();
  }
}

bool RegressionReader::read_in_bulk(const Frame& frame, const TableReader& header, Index first, Index count) {
  const auto* domains = std::get_if<Frame::Text>(&frame.columns[header.find(design_.domain)].cells);
  if (!builder_->has_kinds() || !subgroup_.empty() || domains == nullptr) return false;
  const Index width = std::ssize(row_) + 1;
  // What no variable fills is the intercept.
  std::vector<const Frame::Column*> sources(width);
  sources.back() = &frame.columns[header.find(design_.response)];
  for (std::size_t v = 0; v < design_.variables.size(); ++v) {
    if (encoder_->places()[v] < 0) return false;
    sources[encoder_->places()[v]] = &frame.columns[encoder_->columns()[v]];
  }
  bulk_.resize(count * width);
  const auto ranges = gather_columns(sources, first, count, bulk_.data(), context_.threads());
  if (!ranges) return false;

  std::vector<Index> starts;
  std::vector<std::string> names;
  const auto codes = domains->codes.subspan(first, count);
  for (Index i = 0; i < count; ++i) {
    if (i > 0 && codes[i] == codes[i - 1]) continue;
    if (codes[i] < 0 || domains->levels.at(codes[i]).empty()) return false;
    starts.push_back(i);
    names.push_back(domains->levels[codes[i]]);
  }
  starts.push_back(count);
  widen_ranges(*ranges);
  const auto rows = MatrixView::row_major(bulk_.data(), count, width);
  if (std::ssize(names) == count) {
    data_.summaries.add(context_, rows, names);
  } else {
    data_.summaries.add(context_, rows, starts, names);
  }
  return true;
}

void RegressionReader::read(TableReader& reader) {
  adopt_terms(reader);
  const Index domain = reader.find(design_.domain);
  const Index response = reader.find(design_.response);
  const Index subgroup = subgroup_.empty() ? domain : reader.find(subgroup_);
  while (reader.next()) {
    // Only an empty name is missing: NA is also Namibia.
    if (!is_present(reader, domain, reader.text(domain).empty()) ||
        !is_present(reader, subgroup, reader.text(subgroup).empty()))
      continue;
    const auto value = reader.try_number(response);
    if (!is_present(reader, response, !value && reader.is_missing(response)) || !encode(reader)) continue;
    values_.insert(values_.end(), row_.begin(), row_.end());
    values_.push_back(value ? *value : reader.number(response));
    domains_.emplace_back(reader.text(domain));
    if (!subgroup_.empty()) note_subgroup(reader, subgroup);
    if (std::ssize(values_) >= kBatchValues) flush();
  }
}

RegressionData RegressionReader::finish(Communicator& ranks, const std::string& source) {
  flush();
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
  if (!subgroup_.empty()) share_out_subgroups(ranks);
  return std::move(data_);
}

bool RegressionReader::encode(const TableReader& reader) {
  if (builder_ != nullptr && !builder_->has_kinds()) {
    for (const Index column : encoder_->columns()) {
      if (!is_present(reader, column, reader.is_missing(column))) return false;
    }
    builder_->decide_kinds(reader, encoder_->columns());
    adopt_terms(reader);
  }
  while (true) {
    const auto [missing, unknown] = encoder_->encode(reader, row_);
    if (missing >= 0) return is_present(reader, encoder_->columns()[missing], true);
    if (unknown < 0) return true;
    if (builder_ == nullptr) reject_unknown_level(reader, encoder_->columns()[unknown]);
    builder_->add_level(reader, unknown, encoder_->columns()[unknown]);
    adopt_terms(reader);
  }
}

void RegressionReader::adopt_terms(const TableReader& reader) {
  flush();
  if (builder_ != nullptr) data_.summaries.set_terms(builder_->all_terms());
  encoder_ = std::make_unique<RowEncoder>(design_, data_.summaries.terms(), reader);
  row_.resize(data_.summaries.terms().size());
}

bool RegressionReader::is_present(const TableReader& reader, Index column, bool is_missing) {
  if (!is_missing) return true;
  ++data_.dropped_rows;
  note_incomplete(reader.columns()[column]);
  return false;
}

void RegressionReader::note_incomplete(const std::string& column) {
  if (std::ranges::count(data_.incomplete_columns, column) == 0) data_.incomplete_columns.push_back(column);
}

void RegressionReader::share_out_subgroups(Communicator& ranks) {
  std::vector<std::string> parts(ranks.size());
  for (const auto& [domain, subgroup] : std::exchange(subgroup_of_, {}))
    pack_all(parts[ranks.owner(domain)], domain, subgroup);
  for (const std::string& part : ranks.exchange(std::move(parts))) {
    for (Unpacker from(part); from.has_more();) {
      const auto domain = from.take<std::string>();
      const auto subgroup = from.take<std::string>();
      const std::string& earlier = subgroup_of_.try_emplace(domain, subgroup).first->second;
      if (earlier != subgroup) throw DataError(in_two_subgroups(domain, earlier, subgroup));
    }
  }
  for (const std::string& domain : data_.summaries.names())
    data_.subgroups.push_back(subgroup_of_.at(domain));
}

void RegressionReader::note_subgroup(const TableReader& reader, Index column) {
  const std::string& earlier = subgroup_of_.try_emplace(domains_.back(), reader.text(column)).first->second;
  if (earlier == reader.text(column)) return;
  reader.reject(column, in_two_subgroups(domains_.back(), earlier, reader.text(column)));
}

void RegressionReader::widen_ranges(std::span<const ValueRange> of_terms) {
  const diffs::Terms& terms = data_.summaries.terms();
  for (std::size_t k = 0; k < row_.size(); ++k)
    ranges_[k < terms.global.size() ? terms.global[k] : terms.varying[k - terms.global.size()]].add(
        of_terms[k]);
}

void RegressionReader::find_offsets(Communicator& ranks) {
  for (const auto& variable : design_.variables) {
    ValueRange range;
    for (const ValueRange& part : all_values(ranks, ranges_[variable.column])) range.add(part);
    if (range.low < range.high && range.high - range.low < 1e-3 * std::abs(range.low))
      data_.offsets[variable.column] = range.low;
  }
}

void RegressionReader::flush() {
  if (domains_.empty()) return;
  std::vector<ValueRange> ranges(row_.size());
  for (std::size_t at = 0; at < values_.size(); at += row_.size() + 1) {
    for (std::size_t k = 0; k < row_.size(); ++k) ranges[k].add({values_[at + k], values_[at + k]});
  }
  widen_ranges(ranges);
  data_.summaries.add(
      context_, MatrixView::row_major(values_.data(), std::ssize(domains_), std::ssize(row_) + 1), domains_);
  values_.clear();
  domains_.clear();
}

}  // namespace hetra::io
