// A fitted model applied to a table.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "mixed/formula/response.hpp"
#include "mixed/formula/variables.hpp"
#include "mixed/reading/column_spellings.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

using Emit = std::function<void(const std::optional<diffs::Prediction>&)>;

/// A row of totals does no harm here.
void read_for_prediction(TableReader& reader, const Design& design) {
  reader.keep_totals();
  if (design.reads_fractions) reader.read_fractions();
}

/// Whether the row has all values. A level that the fit never saw is a DataError.
bool is_complete(Variables& variables, Index row) {
  const auto [missing, unknown] = variables.is_plain(row) ? Variables::Gaps() : variables.inspect(row);
  if (unknown >= 0) variables.reject_unknown_level(row, unknown);
  return missing < 0;
}

/// From these of the table's grouping `columns`; empty if one of them is missing.
std::string group_name(const Batch& batch, Index row, std::span<const Index> columns,
                       std::span<const Index> grouping) {
  std::vector<std::string_view> parts;
  for (const Index group : grouping) {
    if (batch.presence(row, columns[group]) == Presence::Missing) return {};
    parts.push_back(batch.text(row, columns[group]));
  }
  return combined_name(parts);
}

class TablePrediction {
 public:
  TablePrediction(TableReader& reader, const Design& design, diffs::Predictor& predictor, bool by_domain)
      : design_(design),
        predictor_(predictor),
        terms_(design),
        inputs_(design),
        factors_(terms_.factors_of(predictor.model().terms)),
        entries_(predictor.model().factors.size()) {
    std::erase_if(inputs_.variables, [](const Design::Variable& variable) { return variable.is_outcome; });
    if (!by_domain) inputs_.time.clear();
    columns_ = columns_of(inputs_, reader);
    if (!design.weights.empty() && diffs::traits_of(predictor.model().family).has_noise) {
      weights_ = match_columns({&design.weights, 1}, reader.columns())[0];
      lacks_weights_ = weights_ < 0;
    }
    if (by_domain) {
      for (const std::string& group : terms_.formula().groups) groups_.push_back(reader.find(group));
    }
    take_factors();
    ColumnSpellings spellings;
    spellings.know(design, predictor.model());
    spellings.join(reader,
                   named_columns(inputs_, by_domain ? terms_.formula().groups : std::vector<std::string>()));
    read_for_prediction(reader, design);
  }

  void predict(const Batch& batch, const Emit& emit) {
    Variables variables(batch, inputs_, columns_, 1);
    std::vector<Index> rows(batch.rows());
    std::iota(rows.begin(), rows.end(), 0);
    Arithmetic arithmetic(design_, variables.cells(), batch.rows(), inputs_.bases, nullptr);
    const TermValues values = terms_.evaluate(variables.cells(), arithmetic);
    Matrix terms(batch.rows(), std::ssize(factors_));
    evaluate_terms(factors_, values.cells, rows, terms.data(), 1);
    slopes_ = Matrix(batch.rows(), std::ssize(slope_terms_));
    evaluate_terms(slope_terms_, values.cells, rows, slopes_.data(), 1);
    const auto is_estimable = estimable_rows(values, rows);
    for (const Index row : rows) {
      if (!is_complete(variables, row)) {
        emit(std::nullopt);
        continue;
      }
      if (!is_estimable[row]) {
        ++unestimable_rows_;
        emit(diffs::Prediction{NAN, NAN, NAN});
        continue;
      }
      set_entries(batch, values, row);
      emit(predictor_.predict(
          name_in(batch, row, 0), terms.row(row),
          {inputs_.time.empty() ? NAN : variables.cells().back()[row],
           values.offsets.empty() ? 0 : values.offsets[row], weight_of(batch, row), entries_}));
    }
  }

  [[nodiscard]] Notes notes(const TableReader& reader) const {
    ReadingNotes assumed;
    add_notes(assumed, inputs_, reader, columns_);
    for (const Index column : groups_) assumed.add(reader, column, ColumnUse::Domains);
    Communicator alone;
    Notes found = assumed.joined(alone);
    for (std::size_t k = 0; k < new_rows_.size(); ++k) {
      if (new_rows_[k] == 0) continue;
      found.add(NoteKind::NewLevels,
                fmt::format("the effect 0 for {} {} with a new or missing level of '{}'", new_rows_[k],
                            new_rows_[k] == 1 ? "row" : "rows", predictor_.model().factors[k].name));
    }
    if (unestimable_rows_ > 0) {
      found.add(NoteKind::NotEstimable,
                fmt::format("no prediction for {} {}, since the fit has no estimate for {} combination of "
                            "values: no fitted row "
                            "told '{}' from the other terms",
                            unestimable_rows_, unestimable_rows_ == 1 ? "row" : "rows",
                            unestimable_rows_ == 1 ? "its" : "their", broken_alias_));
    }
    if (lacks_weights_) {
      found.add(NoteKind::AssumedWeights,
                fmt::format("a row without a positive '{}' gets the interval of a row of weight 1",
                            design_.weights));
    }
    return found;
  }

 private:
  void take_factors() {
    for (const diffs::LevelEffects& factor : predictor_.model().factors) {
      if (!factor.is_random()) {
        coders_.emplace_back(terms_.factors_of(factor.levels));
        continue;
      }
      std::ranges::move(terms_.factors_of(factor.terms), std::back_inserter(slope_terms_));
      auto& level_of = levels_.emplace_back();
      for (Index k = 0; k < std::ssize(factor.levels); ++k) level_of.emplace(factor.levels[k], k);
      if (!coders_.empty()) levels_.clear();
    }
    if (levels_.size() + 1 != terms_.formula().groupings.size() ||
        levels_.size() + coders_.size() != entries_.size())
      throw DataError("the model's grouping factors are not those of its formula");
    new_rows_.resize(levels_.size());
    sparse_values_.resize(coders_.size());
  }

  std::vector<bool> estimable_rows(const TermValues& values, std::span<const Index> rows) {
    std::vector<bool> found(rows.size(), true);
    for (const diffs::Alias& alias : design_.aliases) {
      std::vector<std::string> names{alias.term};
      for (const auto& [term, weight] : alias.weights) names.push_back(term);
      std::ranges::sort(names);
      Matrix terms(std::ssize(rows), std::ssize(names));
      evaluate_terms(terms_.factors_of(names), values.cells, rows, terms.data(), 1);
      for (const Index row : rows) {
        if (holds(alias, [&](const std::string& term) {
              return terms(row, std::ranges::lower_bound(names, term) - names.begin());
            }))
          continue;
        found[row] = false;
        broken_alias_ = alias.term;
      }
    }
    return found;
  }

  /// Empty if it is missing, or not wanted.
  [[nodiscard]] std::string name_in(const Batch& batch, Index row, std::size_t grouping) const {
    return groups_.empty() ? "" : group_name(batch, row, groups_, terms_.formula().groupings[grouping]);
  }

  void set_entries(const Batch& batch, const TermValues& values, Index row) {
    std::span<const double> slopes = slopes_.row(row);
    for (std::size_t k = 0; k < levels_.size(); ++k) {
      entries_[k].values = slopes.first(predictor_.model().factors[k].terms.size());
      slopes = slopes.subspan(entries_[k].values.size());
      if (predictor_.level() != diffs::Level::Domain) continue;
      const auto found = levels_[k].find(composed(name_in(batch, row, k + 1)));
      entries_[k].level = found == levels_[k].end() ? -1 : found->second;
      new_rows_[k] += entries_[k].level < 0 ? 1 : 0;
    }
    for (std::size_t k = 0; k < coders_.size(); ++k) {
      auto& [level, value] = entries_[levels_.size() + k];
      std::tie(level, sparse_values_[k]) = coders_[k].entry(values.cells, row);
      value = {&sparse_values_[k], 1};
    }
  }

  double weight_of(const Batch& batch, Index row) {
    if (weights_ < 0) return 1;
    const double weight = batch.is_missing(row, weights_) ? 0 : batch.number(row, weights_);
    if (weight < 0) batch.reject(row, weights_, "a weight cannot be negative");
    lacks_weights_ = lacks_weights_ || weight == 0;
    return weight > 0 ? weight : 1;
  }

  const Design& design_;
  diffs::Predictor& predictor_;
  ModelTerms terms_;
  Design inputs_;  ///< without what only a fit reads
  std::vector<Term> factors_;
  std::vector<Index> columns_, groups_;
  Index weights_ = -1;
  bool lacks_weights_ = false;
  std::vector<std::unordered_map<std::string, Index>> levels_;  ///< of each random factor
  std::vector<Term> slope_terms_;                               ///< of all random factors
  Matrix slopes_;                                               ///< their values in the batch
  std::vector<SparseCoder> coders_;
  std::vector<double> sparse_values_;
  std::vector<diffs::RowDetails::Entry> entries_;
  std::vector<Index> new_rows_;
  Index unestimable_rows_ = 0;
  std::string broken_alias_;
};

}  // namespace

Notes predict_table(TableReader reader, const Design& design, diffs::Predictor& predictor, bool by_domain,
                    const Emit& emit) {
  TablePrediction prediction(reader, design, predictor, by_domain);
  while (const auto batch = reader.next_batch()) prediction.predict(*batch, emit);
  return prediction.notes(reader);
}

std::optional<std::set<std::string>> domains_in(TableReader& reader, const Design& design, Index most_rows) {
  const ModelTerms terms(design);
  std::vector<Index> columns;
  for (const std::string& group : terms.formula().groups) columns.push_back(reader.find(group));
  read_for_prediction(reader, design);
  std::set<std::string> names;
  while (const auto batch = reader.next_batch()) {
    most_rows -= batch->rows();
    if (most_rows < 0) return std::nullopt;
    for (Index row = 0; row < batch->rows(); ++row)
      names.insert(group_name(*batch, row, columns, terms.formula().groupings[0]));
  }
  return names;
}

std::vector<double> read_response(TableReader reader, const Design& design, diffs::Family family) {
  read_for_prediction(reader, design);
  std::vector<double> response;
  if (!has_outcomes(design)) {
    const Index column = reader.find(design.response);
    while (const auto batch = reader.next_batch()) {
      const auto numbers = batch->numbers(column);
      response.insert(response.end(), numbers.begin(), numbers.end());
    }
    return response;
  }
  const ModelTerms terms(design);
  Design used = design;
  used.time.clear();
  const auto columns = columns_of(used, reader);
  ColumnSpellings spellings;
  spellings.know(design, {});
  spellings.join(reader, named_columns(design, {}));
  while (const auto batch = reader.next_batch()) {
    Variables variables(*batch, used, columns, 1);
    for (Index row = 0; row < batch->rows(); ++row) is_complete(variables, row);
    Arithmetic arithmetic(design, variables.cells(), batch->rows(), used.bases, nullptr);
    std::ranges::copy(response_of(terms, variables.cells(), arithmetic, family).values,
                      std::back_inserter(response));
  }
  return response;
}

}  // namespace hetra::io
