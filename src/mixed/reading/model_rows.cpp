#include "mixed/reading/model_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "mixed/reading/column_spellings.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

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

Matrix evaluated(const std::vector<Term>& terms, const TermValues& values, std::span<const Index> rows) {
  Matrix found(std::ssize(rows), std::ssize(terms));
  evaluate_terms(terms, values.cells, rows, found.data(), 1);
  return found;
}

/// A binomial row's weight is its number of trials, unless the response gives that.
std::pair<double, double> weight_and_trials(const Response& response, const diffs::FamilyTraits& family,
                                            Index row) {
  const double weight = response.weights.empty() ? 1 : response.weights[row];
  if (!response.trials.empty()) return {weight, response.trials[row]};
  return family.has_trials ? std::pair(1.0, weight) : std::pair(weight, 1.0);
}

}  // namespace

ModelRows::ModelRows(TableReader& reader, const Design& design, const diffs::Model& model, Wanted wanted)
    : reader_(reader),
      design_(design),
      model_(model),
      wanted_(wanted),
      terms_(design),
      inputs_(design),
      factors_(terms_.factors_of(model.terms)),
      nuisance_terms_(terms_.factors_of(model.nuisance.dispersion.terms)),
      entries_(model.factors.size()) {
  std::ranges::move(terms_.factors_of(model.nuisance.zero.terms), std::back_inserter(nuisance_terms_));
  std::erase_if(inputs_.variables, [](const Design::Variable& variable) { return variable.is_outcome; });
  if (!wanted.names) inputs_.time.clear();
  columns_ = columns_of(inputs_, reader);
  if (!design.weights.empty() && diffs::traits_of(model.family).has_noise) {
    weights_ = match_columns({&design.weights, 1}, reader.columns())[0];
    lacks_weights_ = weights_ < 0;
  }
  const auto groups = wanted.names ? terms_.formula().groups : std::vector<std::string>();
  for (const std::string& group : groups) groups_.push_back(reader.find(group));
  take_factors();
  ColumnSpellings spellings;
  spellings.know(design, model);
  spellings.join(reader, named_columns(wanted.response && has_outcomes(design) ? design : inputs_, groups));
  read_for_prediction(reader, design);
}

Notes ModelRows::read(const Use& use) {
  while (const auto batch = reader_.next_batch()) read(*batch, use);
  return notes();
}

Response ModelRows::responses(const Batch& batch) const {
  if (!wanted_.response) return {};
  if (!has_outcomes(design_)) return {batch.numbers(reader_.find(design_.response))};
  Design used = design_;
  used.time.clear();
  const auto columns = columns_of(used, reader_);
  Variables variables(batch, used, columns, 1);
  for (Index row = 0; row < batch.rows(); ++row) is_complete(variables, row);
  Arithmetic arithmetic(design_, variables.cells(), batch.rows(), used.bases, nullptr);
  return response_of(terms_, variables.cells(), arithmetic, model_.family);
}

void ModelRows::read(const Batch& batch, const Use& use) {
  Variables variables(batch, inputs_, columns_, 1);
  std::vector<Index> rows(batch.rows());
  std::iota(rows.begin(), rows.end(), 0);
  Arithmetic arithmetic(design_, variables.cells(), batch.rows(), inputs_.bases, nullptr);
  const TermValues values = terms_.evaluate(variables.cells(), arithmetic);
  const Matrix terms = evaluated(factors_, values, rows);
  const Matrix nuisance = evaluated(nuisance_terms_, values, rows);
  slopes_ = evaluated(slope_terms_, values, rows);
  const auto is_estimable = estimable_rows(values, rows);
  const Response response = responses(batch);
  const Index visit = terms_.formula().visit;
  const Cells times = visit >= 0             ? variables.cells()[visit]
                      : inputs_.time.empty() ? Cells()
                                             : variables.cells().back();
  const diffs::FamilyTraits& family = diffs::traits_of(model_.family);
  for (const Index row : rows) {
    const auto [weight, trials] =
        family.has_noise ? std::pair(weight_of(batch, row), 1.0) : weight_and_trials(response, family, row);
    if (const bool counts = weight > 0 && trials > 0; !is_complete(variables, row) || !counts) {
      use({ModelRow::Status::Incomplete});
    } else if (!is_estimable[row]) {
      ++unestimable_rows_;
      use({ModelRow::Status::NotEstimable});
    } else {
      set_entries(batch, values, row);
      const diffs::RowDetails details{times.empty() ? NAN : times[row],
                                      values.offsets.empty() ? 0 : values.offsets[row],
                                      weight,
                                      entries_,
                                      nuisance.row(row),
                                      trials};
      ModelRow found{ModelRow::Status::Complete,
                     name_in(batch, row, 0),
                     terms.row(row),
                     details,
                     details,
                     wanted_.response ? response.values[row] : NAN};
      found.numbered.factors = numbered_;
      use(found);
    }
  }
}

Notes ModelRows::notes() const {
  ReadingNotes assumed;
  add_notes(assumed, inputs_, reader_, columns_);
  for (const Index column : groups_) assumed.add(reader_, column, ColumnUse::Domains);
  Communicator alone;
  Notes found = assumed.joined(alone);
  for (std::size_t k = 0; k < new_rows_.size(); ++k) {
    if (new_rows_[k] == 0) continue;
    found.add(NoteKind::NewLevels,
              fmt::format("the effect 0 for {} {} with a new or missing level of '{}'", new_rows_[k],
                          new_rows_[k] == 1 ? "row" : "rows", model_.factors[k].name));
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
    found.add(
        NoteKind::AssumedWeights,
        fmt::format("a row without a positive '{}' gets the interval of a row of weight 1", design_.weights));
  }
  return found;
}

void ModelRows::take_factors() {
  for (const diffs::LevelEffects& factor : model_.factors) {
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
  numbered_ = entries_;
  sparse_values_.resize(coders_.size());
}

std::vector<bool> ModelRows::estimable_rows(const TermValues& values, std::span<const Index> rows) {
  std::vector<bool> found(rows.size(), true);
  for (const diffs::Alias& alias : design_.aliases) {
    std::vector<std::string> names{alias.term};
    for (const auto& [term, weight] : alias.weights) names.push_back(term);
    std::ranges::sort(names);
    const Matrix terms = evaluated(terms_.factors_of(names), values, rows);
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

std::string ModelRows::name_in(const Batch& batch, Index row, std::size_t grouping) const {
  return groups_.empty() ? "" : group_name(batch, row, groups_, terms_.formula().groupings[grouping]);
}

void ModelRows::set_entries(const Batch& batch, const TermValues& values, Index row) {
  std::span<const double> slopes = slopes_.row(row);
  for (std::size_t k = 0; k < levels_.size(); ++k) {
    entries_[k].values = slopes.first(model_.factors[k].terms.size());
    slopes = slopes.subspan(entries_[k].values.size());
    numbered_[k] = {-1, entries_[k].values};
    if (const std::string name = composed(name_in(batch, row, k + 1)); !name.empty())
      numbered_[k].level = levels_[k].try_emplace(name, std::ssize(levels_[k])).first->second;
    if (!wanted_.effects) continue;
    entries_[k].level = numbered_[k].level < std::ssize(model_.factors[k].levels) ? numbered_[k].level : -1;
    new_rows_[k] += entries_[k].level < 0 ? 1 : 0;
  }
  for (std::size_t k = 0; k < coders_.size(); ++k) {
    auto& [level, value] = entries_[levels_.size() + k];
    std::tie(level, sparse_values_[k]) = coders_[k].entry(values.cells, row);
    value = {&sparse_values_[k], 1};
    numbered_[levels_.size() + k] = entries_[levels_.size() + k];
  }
}

double ModelRows::weight_of(const Batch& batch, Index row) {
  if (weights_ < 0) return 1;
  const double weight = batch.is_missing(row, weights_) ? 0 : batch.number(row, weights_);
  if (weight < 0) batch.reject(row, weights_, "a weight cannot be negative");
  lacks_weights_ = lacks_weights_ || weight == 0;
  return weight > 0 ? weight : 1;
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

Notes predict_table(TableReader reader, const Design& design, diffs::Predictor& predictor, bool by_domain,
                    const std::function<void(const std::optional<diffs::Prediction>&)>& emit) {
  const ModelRows::Wanted wanted{by_domain, predictor.level() == diffs::Level::Domain};
  return ModelRows(reader, design, predictor.model(), wanted).read([&](const ModelRow& row) {
    if (row.status == ModelRow::Status::Incomplete) return emit(std::nullopt);
    emit(row.status == ModelRow::Status::Complete ? predictor.predict(row.domain, row.terms, row.details)
                                                  : diffs::Prediction{NAN, NAN, NAN});
  });
}

}  // namespace hetra::io
