#include "mixed/reading/kept_rows.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "files/limits.hpp"
#include "mixed/reading/summariser.hpp"

namespace hetra::io {
namespace {

// Fewer terms than this cost little in a dense row.
constexpr Index kFewLevels = 32;
// Of the part of all domains' summaries that a category takes: 16 MiB.
constexpr Index kMostDenseCells = Index{1} << 21;

}  // namespace

bool is_smaller_sparse(Index levels, Index domains) {
  return levels > Index{kMostLevels} || (levels > kFewLevels && levels * levels * domains > kMostDenseCells);
}

KeptRows::KeptRows(const Context& context, const RowBuffer& rows, RegressionData& data, diffs::Family family,
                   Communicator* ranks, bool with_references)
    : context_(context),
      rows_(rows),
      data_(data),
      family_(family),
      ranks_(ranks),
      terms_(data.design, with_references),
      variables_(rows.cells()) {
  Arithmetic arithmetic(data.design, variables_, rows.size(), data.design.bases, ranks);
  response_ = response_of(terms_, variables_, arithmetic, family);
  values_ = terms_.evaluate(variables_, arithmetic);
  for (Index row = 0; row < rows.size(); ++row) {
    if ((response_.weights.empty() || response_.weights[row] > 0) &&
        (response_.trials.empty() || response_.trials[row] > 0))
      used_.push_back(row);
  }
  const Index unused = rows.size() - std::ssize(used_);
  if (unused == 0) return;
  if (used_.empty()) throw DataError("every row has the weight 0, or no trials");
  data.notes.add(NoteKind::DroppedRows, fmt::format("left out {} with the weight 0, or with no trials",
                                                    unused == 1 ? "1 row" : fmt::format("{} rows", unused)));
}

std::vector<double> KeptRows::picked(const std::vector<double>& values) const {
  std::vector<double> chosen;
  if (values.empty()) return chosen;
  chosen.reserve(used_.size());
  for (const Index row : used_) chosen.push_back(values[row]);
  return chosen;
}

diffs::Levels KeptRows::levels_of(std::size_t grouping) const {
  const auto& columns = terms_.formula().groupings[grouping];
  std::vector<std::string_view> parts;
  for (const Index column : columns) parts.emplace_back(terms_.formula().groups[column]);
  diffs::Levels levels{combined_name(parts), {}, std::vector<Index>(used_.size())};
  // Each column refines the levels of those before it.
  std::vector<Index> first_rows;
  for (const Index column : columns) {
    const Labels& labels = rows_.names(column);
    std::unordered_map<Index, Index> level_of;
    first_rows.clear();
    for (std::size_t k = 0; k < used_.size(); ++k) {
      const auto [entry, is_new] = level_of.try_emplace(
          levels.of_row[k] * std::ssize(labels.levels) + labels.codes[used_[k]], std::ssize(first_rows));
      if (is_new) first_rows.push_back(used_[k]);
      levels.of_row[k] = entry->second;
    }
  }
  for (const Index row : first_rows) {
    for (std::size_t k = 0; k < columns.size(); ++k)
      parts[k] = rows_.names(columns[k]).levels[rows_.names(columns[k]).codes[row]];
    levels.names.push_back(combined_name(parts));
  }
  return levels;
}

diffs::Observations KeptRows::observations(const diffs::Terms& terms,
                                           std::vector<diffs::SparseTerms> sparse) const {
  const Index count = std::ssize(used_);
  // A fit holds the rows as they are, sorted, reweighted and as a working model, with a dozen numbers beside.
  context_.require_memory(
      static_cast<double>(count) * static_cast<double>(4 * terms.size() + 20) * sizeof(double),
      fmt::format("a fit that keeps {} rows of {} terms", count, terms.size()), "use fewer rows or terms");
  diffs::Observations found{terms,
                            Matrix(count, terms.size() + 1),
                            levels_of(0),
                            {},
                            std::move(sparse),
                            picked(response_.weights),
                            picked(response_.trials),
                            picked(values_.offsets)};
  auto cells = values_.cells;
  auto factors = terms_.factors_of(terms);
  factors.push_back({{std::ssize(cells)}});
  cells.emplace_back(response_.values);
  evaluate_terms(factors, cells, used_, found.rows.data(), context_.threads());
  for (std::size_t k = 1; k < terms_.formula().groupings.size(); ++k) found.factors.push_back(levels_of(k));
  for (diffs::SparseTerms& set : found.sparse) {
    const SparseCoder coder(terms_.factors_of(set.terms.names));
    for (const Index row : used_) {
      const auto [level, value] = coder.entry(cells, row);
      set.terms.of_row.push_back(level);
      if (coder.has_values()) set.values.push_back(value);
    }
  }
  return found;
}

diffs::Observations KeptRows::observations(const diffs::Model& model) const {
  std::vector<diffs::SparseTerms> sparse;
  for (const diffs::Model::Factor& factor : model.factors) {
    if (!factor.variance) sparse.push_back({{factor.name, factor.levels}});
  }
  return observations(model.terms, std::move(sparse));
}

void KeptRows::summarise(const diffs::Terms& terms) {
  data_.summaries = diffs::Summaries(terms);
  diffs::Levels domains = levels_of(0);
  data_.summaries.require_room(context_, std::ssize(domains.names));
  auto response = response_.values;
  for (std::size_t i = 0; i < values_.offsets.size(); ++i) response[i] -= values_.offsets[i];
  auto cells = values_.cells;
  auto factors = terms_.factors_of(terms);
  factors.push_back({{std::ssize(cells)}});
  cells.emplace_back(response);
  Summariser summariser(context_, data_.summaries);
  summariser.use(std::move(factors));
  // Without weights and trials, all rows are used.
  summariser.add(cells, {std::move(domains.of_row), std::move(domains.names)}, used_,
                 data_.design.time.empty() ? Cells() : variables_.back());
  summariser.flush();
}

void KeptRows::describe_response() {
  note_success(terms_, data_.notes);
  if (family_ != diffs::Family::Gaussian) return;
  ValueRange own;
  for (const double y : response_.values)
    own.add(y == std::floor(y) ? ValueRange{y, y} : ValueRange{-HUGE_VAL, HUGE_VAL});
  ValueRange range;
  for (const ValueRange& part : all_values(*ranks_, own)) range.add(part);
  if (std::isfinite(range.high)) data_.whole_response = WholeNumbers{range.low, range.high};
}

void KeptRows::prepare_fit(KeepRows wish) {
  describe_response();
  auto [terms, options, covariance, need] = terms_.layout();
  options.family = family_;
  data_.covariance = covariance;
  if (family_ != diffs::Family::Gaussian) need = "a binomial or Poisson response";
  const std::unordered_set<std::string> fixed(terms.global.begin(), terms.global.end());
  terms.global.clear();

  std::vector<diffs::SparseTerms> sparse;
  const bool keeps_anyway = !need.empty() || wish == KeepRows::Always;
  for (const ModelTerms::Group& group : terms_.fixed()) {
    std::vector<std::string> global;
    std::ranges::copy_if(group.terms, std::back_inserter(global),
                         [&](const std::string& term) { return fixed.contains(term); });
    const Index levels = std::ssize(global);
    const bool is_large = keeps_anyway ? levels > kFewLevels
                                       : wish == KeepRows::IfSmaller &&
                                             is_smaller_sparse(levels + 1, std::ssize(rows_.names(0).levels));
    if (is_large && SparseCoder::suits(terms_.factors_of(global))) {
      sparse.push_back({{group.name, std::move(global)}, {}, std::ssize(terms.global)});
    } else {
      terms.global.insert(terms.global.end(), global.begin(), global.end());
    }
  }
  if (!keeps_anyway && sparse.empty()) return summarise(terms);
  data_.summaries = diffs::Summaries(terms);
  data_.rows = RegressionRows{observations(terms, std::move(sparse)), std::move(options), std::move(need)};
}

}  // namespace hetra::io
