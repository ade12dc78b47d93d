#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/packet.hpp"
#include "hetra/io/regression.hpp"
#include "io/design_builder.hpp"
#include "io/input_file.hpp"
#include "io/row_encoder.hpp"

namespace hetra::io {
namespace {

// Rows are summarised in batches of this many values.
constexpr Index kBatchValues = Index{1} << 17;

std::string in_two_subgroups(std::string_view domain, std::string_view first, std::string_view second) {
  return fmt::format("domain '{}' is in both '{}' and '{}'", domain, first, second);
}

struct Range {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void add(const Range& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

/// Streams rows into summaries. With a builder the design grows as it must; without one it is fixed.
class RegressionReader {
 public:
  RegressionReader(const Context& context, const Design& design, const diffs::Terms& terms,
                   DesignBuilder* builder, std::string subgroup)
      : context_(context),
        design_(design),
        builder_(builder),
        subgroup_(std::move(subgroup)),
        data_{diffs::Summaries(terms)} {}

  void read(TableReader& reader) {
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

  RegressionData finish(Communicator& ranks, const std::string& source) {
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
      data_.summaries.share_out(context_);
    }
    data_.design = design_;
    find_offsets(ranks);
    if (!subgroup_.empty()) share_out_subgroups(ranks);
    return std::move(data_);
  }

 private:
  /// Fills `row_`, and grows the design if need be. False if a value is missing.
  bool encode(const TableReader& reader) {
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

  void adopt_terms(const TableReader& reader) {
    flush();
    if (builder_ != nullptr) data_.summaries.set_terms(builder_->all_terms());
    encoder_ = std::make_unique<RowEncoder>(design_, data_.summaries.terms(), reader);
    row_.resize(data_.summaries.terms().size());
  }

  /// Counts the row as dropped if the value is missing.
  bool is_present(const TableReader& reader, Index column, bool is_missing) {
    if (!is_missing) return true;
    ++data_.dropped_rows;
    note_incomplete(reader.columns()[column]);
    return false;
  }

  void note_incomplete(const std::string& column) {
    if (std::ranges::count(data_.incomplete_columns, column) == 0) data_.incomplete_columns.push_back(column);
  }

  /// Each domain's subgroup follows its summary to the rank that owns it.
  void share_out_subgroups(Communicator& ranks) {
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

  void note_subgroup(const TableReader& reader, Index column) {
    const std::string& earlier = subgroup_of_.try_emplace(domains_.back(), reader.text(column)).first->second;
    if (earlier == reader.text(column)) return;
    reader.reject(column, in_two_subgroups(domains_.back(), earlier, reader.text(column)));
  }

  void widen_ranges() {
    const diffs::Terms& terms = data_.summaries.terms();
    for (std::size_t k = 0; k < row_.size(); ++k) {
      Range& range =
          ranges_[k < terms.global.size() ? terms.global[k] : terms.varying[k - terms.global.size()]];
      for (std::size_t at = k; at < values_.size(); at += row_.size() + 1)
        range.add({values_[at], values_[at]});
    }
  }

  void find_offsets(Communicator& ranks) {
    for (const auto& variable : design_.variables) {
      Range range;
      for (const Range& part : all_values(ranks, ranges_[variable.column])) range.add(part);
      if (range.low < range.high && range.high - range.low < 1e-3 * std::abs(range.low))
        data_.offsets[variable.column] = range.low;
    }
  }

  void flush() {
    if (domains_.empty()) return;
    widen_ranges();
    data_.summaries.add(context_,
                        MatrixView::row_major(values_.data(), std::ssize(domains_), std::ssize(row_) + 1),
                        domains_);
    values_.clear();
    domains_.clear();
  }

  const Context& context_;
  const Design& design_;
  DesignBuilder* builder_;
  std::string subgroup_;
  RegressionData data_;
  std::unique_ptr<RowEncoder> encoder_;
  std::vector<double> row_, values_;
  std::vector<std::string> domains_;
  std::unordered_map<std::string, std::string> subgroup_of_;
  std::map<std::string, Range> ranges_;
};

}  // namespace

RegressionData read_regression(const Context& context, std::span<const std::string> paths,
                               const RegressionColumns& columns, const TableOptions& options) {
  Communicator& ranks = context.ranks();
  require_readable_list(ranks, paths);
  return ranks.together([&] {
    auto reader = ranks.rank() == 0 ? std::make_unique<TableReader>(paths.front(), options) : nullptr;
    DesignBuilder builder(ranks, reader.get(), columns);
    RegressionReader regression(context, builder.design(), builder.all_terms(), &builder, columns.subgroup);
    for (const std::string& path : ranks.share_of(paths)) {
      if (!reader) reader = std::make_unique<TableReader>(path, options);
      regression.read(*std::exchange(reader, nullptr));
    }
    return regression.finish(ranks, file_name(paths.front()));
  });
}

std::vector<std::string> drop_aliased(const Context& context, RegressionData& data) {
  auto dropped = data.summaries.drop_aliased(context);
  for (const std::string& term : dropped) {
    if (!data.offsets.contains(term)) continue;
    throw DataError(
        fmt::format("the column '{}' has an offset so large that rounding hides how it varies; centre it by "
                    "subtracting {}",
                    term, data.offsets[term]));
  }
  return dropped;
}

RegressionData read_calibration(const Context& context, const std::string& path, const Design& design,
                                const diffs::Terms& terms, const TableOptions& options) {
  TableReader reader(path, options);
  RegressionReader regression(context, design, terms, nullptr, "");
  regression.read(reader);
  Communicator alone;
  return regression.finish(alone, reader.name());
}

void predict_table(const std::string& path, const Design& design, diffs::Predictor& predictor, bool by_domain,
                   const std::function<void(const std::optional<diffs::Prediction>&)>& emit,
                   const TableOptions& options) {
  TableReader reader(path, options);
  const RowEncoder encoder(design, predictor.model().terms, reader);
  const Index domain = by_domain ? reader.find(design.domain) : -1;
  std::vector<double> row(predictor.model().terms.size());
  while (reader.next()) {
    const auto [missing, unknown] = encoder.encode(reader, row);
    if (unknown >= 0) reject_unknown_level(reader, encoder.columns()[unknown]);
    emit(missing >= 0
             ? std::nullopt
             : std::optional(predictor.predict(std::string(by_domain ? reader.text(domain) : ""), row)));
  }
}

}  // namespace hetra::io
