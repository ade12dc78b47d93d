#include "mixed/reading/kept_rows.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>
#include <unordered_set>

#include "files/limits.hpp"
#include "mixed/reading/summariser.hpp"
#include "support/grouped_rows.hpp"
#include "support/hash.hpp"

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

void fit_bases(Communicator& ranks, Design& design, std::span<const Cells> kept,
               std::vector<std::vector<double>> dropped, Index rows) {
  if (ranks.total(std::ssize(dropped[0])) == 0) return;
  for (std::size_t v = 0; v < dropped.size(); ++v)
    dropped[v].insert(dropped[v].begin(), kept[v].begin(), kept[v].end());
  const std::vector<Cells> all(dropped.begin(), dropped.end());
  Arithmetic arithmetic(design, all, std::ssize(all[0]), design.bases, &ranks, rows);
  const ModelTerms terms(design, true);
  std::ignore = terms.evaluate(all, arithmetic);
  const Expression& response = terms.formula().response;
  if (response.input < 0 && !response.calls("cbind") && !is_category_call(response))
    std::ignore = arithmetic.values(response);
}

KeptRows::KeptRows(const Context& context, const RowBuffer& rows, std::vector<Cells> variables,
                   RegressionData& data, diffs::Distribution family, Communicator* ranks, bool is_part)
    : context_(context),
      rows_(rows),
      data_(data),
      family_(family),
      ranks_(ranks),
      is_part_(is_part),
      terms_(data.design, is_part),
      variables_(std::move(variables)) {
  Arithmetic arithmetic(data.design, variables_, rows.size(), data.design.bases, ranks);
  response_ = response_of(terms_, variables_, arithmetic, family);
  values_ = terms_.evaluate(variables_, arithmetic);
  used_.reserve(rows.size());
  for (Index row = 0; row < rows.size(); ++row) {
    if ((response_.weights.empty() || response_.weights[row] > 0) &&
        (response_.trials.empty() || response_.trials[row] > 0))
      used_.push_back(row);
  }
}

std::vector<double> KeptRows::picked(Cells values) const {
  std::vector<double> chosen;
  if (values.empty()) return chosen;
  chosen.reserve(used_.size());
  for (const Index row : used_) chosen.push_back(values[row]);
  return chosen;
}

diffs::Levels KeptRows::levels_of(std::span<const Index> columns) const {
  std::vector<std::string_view> parts;
  for (const Index column : columns) parts.emplace_back(terms_.formula().groups[column]);
  diffs::Levels levels{combined_name(parts), {}, std::vector<Index>(used_.size())};
  // Each column refines the levels of those before it. Most of a column's codes keep to one of those.
  std::vector<Index> first_rows;
  for (const Index& column : columns) {
    const bool is_first = &column == columns.data();
    const Labels& labels = rows_.names(column);
    std::unordered_map<Index, Index> level_of;
    std::vector<std::pair<Index, Index>> latest(labels.levels.size(), {-1, -1});  // a level before, and after
    first_rows.clear();
    for (std::size_t k = 0; k < used_.size(); ++k) {
      const Index code = labels.codes[used_[k]];
      if (const Index before = levels.of_row[k]; latest[code].first != before) {
        const Index next = std::ssize(first_rows);
        const Index level =
            is_first ? next
                     : level_of.try_emplace(before * std::ssize(labels.levels) + code, next).first->second;
        if (level == next) first_rows.push_back(used_[k]);
        latest[code] = {before, level};
      }
      levels.of_row[k] = latest[code].second;
    }
  }
  for (const Index row : first_rows) {
    for (std::size_t k = 0; k < columns.size(); ++k)
      parts[k] = rows_.names(columns[k]).levels[rows_.names(columns[k]).codes[row]];
    levels.names.push_back(combined_name(parts));
  }
  return levels;
}

diffs::Levels KeptRows::domains() const {
  // A thread's work, or a warp's.
  constexpr Index kBlock = 512;
  const auto& columns = terms_.formula().groupings[0];
  if (!columns.empty()) return levels_of(columns);
  diffs::Levels blocks;
  for (Index k = 0; k < std::ssize(used_); ++k) {
    if (k % kBlock == 0)
      blocks.names.push_back(fmt::format("block {}.{}", context_.ranks().rank(), k / kBlock));
    blocks.of_row.push_back(k / kBlock);
  }
  return blocks;
}

Matrix KeptRows::values_of(std::vector<Term> terms, Cells response) const {
  auto cells = values_.cells;
  cells.push_back(response);
  Matrix values(std::ssize(used_), std::ssize(terms));
  evaluate_terms(terms, cells, used_, values.data(), context_.threads());
  return values;
}

void KeptRows::fill(diffs::Factor& factor, std::size_t grouping) const {
  if (factor.is_random()) {
    factor.levels = levels_of(terms_.formula().groupings.at(grouping));
    if (factor.width() > 1 || factor.terms[0] != diffs::kInterceptName)
      factor.values = values_of(terms_.factors_of(factor.terms));
    return;
  }
  const SparseCoder coder(terms_.factors_of(factor.levels.names));
  factor.values = Matrix(0, coder.has_values() ? 1 : 0);
  for (const Index row : used_) {
    const auto [level, value] = coder.entry(values_.cells, row);
    factor.levels.of_row.push_back(level);
    if (coder.has_values()) factor.values.append_row({&value, 1});
  }
}

diffs::Summaries KeptRows::summed(const diffs::Terms& terms, const diffs::Structure& structure,
                                  const diffs::Levels& domains, Cells weights) const {
  diffs::Summaries summaries(terms, structure);
  summaries.require_room(context_, std::ssize(domains.names));
  auto shifted = values_.offsets;
  for (std::size_t i = 0; i < shifted.size(); ++i) shifted[i] = response_.values[i] - shifted[i];
  auto cells = values_.cells;
  auto factors = terms_.factors_of(terms);
  factors.push_back({{std::ssize(cells)}});
  cells.emplace_back(shifted.empty() ? response_.values : shifted);
  Labels labels{std::vector<Index>(rows_.size()), domains.names};
  for (std::size_t k = 0; k < used_.size(); ++k) labels.codes[used_[k]] = domains.of_row[k];
  Summariser summariser(context_, summaries);
  summariser.use(std::move(factors));
  // A domain's rows are then summed together, however the table has shuffled them.
  summariser.add(cells, labels,
                 diffs::picked(used_, diffs::GroupedRows(domains.of_row, std::ssize(domains.names)).order),
                 {}, weights);
  summariser.flush();
  return summaries;
}

void KeptRows::summarise(ModelTerms::Layout layout, Keeps keeps) {
  auto& [terms, structure, factors] = layout;
  structure.family = family_;
  if (diffs::traits_of(family_).is_ordinal) structure.categories = response_levels(terms_);
  const Index visit = terms_.formula().visit;
  const Cells times = visit >= 0                  ? variables_[visit]
                      : data_.design.time.empty() ? Cells()
                                                  : variables_.back();
  const bool is_summed =
      !structure.plan(visit >= 0 || !data_.design.time.empty(), !factors.empty()).keeps_rows();
  data_.summaries = is_summed && keeps != Keeps::Frame
                        ? summed(terms, structure, domains(), response_.weights)
                        : diffs::Summaries(terms, structure);
  if (is_summed && keeps == Keeps::Summaries) return;
  // A fit holds the rows as they are, sorted and reweighted, with about twenty numbers beside.
  context_.require_memory(
      static_cast<double>(used_.size()) * static_cast<double>(3 * terms.size() + 20) * sizeof(double),
      fmt::format("a fit that keeps {} rows of {} terms", used_.size(), terms.size()),
      "use fewer rows or terms");
  for (std::size_t k = 0; k < factors.size(); ++k) fill(factors[k], k + 1);
  auto columns = terms_.factors_of(terms);
  columns.push_back({{std::ssize(values_.cells)}});
  auto nuisance = data_.summaries.structure().dispersion;
  std::ranges::copy(data_.summaries.structure().zero, std::back_inserter(nuisance));
  diffs::Observations rows{values_of(std::move(columns), response_.values),
                           domains(),
                           std::move(factors),
                           picked(response_.weights),
                           picked(response_.trials),
                           picked(values_.offsets),
                           picked(times),
                           nuisance.empty() ? Matrix() : values_of(terms_.factors_of(nuisance))};
  if (keeps != Keeps::Summaries) {
    data_.frame = {terms, structure, rows};
    for (std::size_t k = 0; k < used_.size(); ++k) data_.row_of[k] = data_.row_of[used_[k]];
    data_.row_of.resize(used_.size());
  }
  if (!is_summed && keeps != Keeps::Frame) data_.summaries.add(context_, std::move(rows));
}

void KeptRows::summarise_for(const diffs::Model& model) {
  ModelTerms::Layout layout{model.terms,
                            {.has_effects = model.has_effects,
                             .dispersion = model.nuisance.dispersion.terms,
                             .zero = model.nuisance.zero.terms,
                             .visits = model.nuisance.visits}};
  for (const diffs::LevelEffects& factor : model.factors)
    layout.factors.push_back({{factor.name, factor.levels}, factor.terms});
  if (std::ranges::count_if(model.factors, &diffs::LevelEffects::is_random) + 1 !=
      std::ssize(terms_.formula().groupings))
    throw DataError("the model's grouping factors are not those of its formula");
  summarise(std::move(layout));
}

void KeptRows::summarise_part() {
  std::vector<Index> columns = terms_.formula().groupings[0];
  if (has_cells(data_.design)) {
    columns.resize(terms_.formula().groups.size());
    std::iota(columns.begin(), columns.end(), 0);
  }
  const diffs::Levels cells = levels_of(columns);
  const diffs::Terms terms = all_terms(data_.design);
  data_.summaries = summed(terms, {}, cells, response_.weights);
  if (response_.weights.empty()) return;
  data_.unweighted = summed(terms, {}, cells, {});
  // A sum is then within a quarter of a standard deviation of that row.
  constexpr double kDominant = 0.8;
  std::vector<std::pair<double, double>> weights(cells.names.size());  // the largest, and their sum
  for (std::size_t k = 0; k < used_.size(); ++k) {
    auto& [largest, sum] = weights[cells.of_row[k]];
    largest = std::max(largest, response_.weights[used_[k]]);
    sum += response_.weights[used_[k]];
  }
  for (std::size_t d = 0; d < weights.size(); ++d) {
    if (weights[d].first > kDominant * weights[d].second) data_.dominated.insert(cells.names[d]);
  }
}

void KeptRows::describe_response() {
  if (diffs::traits_of(family_).has_trials) note_success(terms_, data_.notes);
  if (!diffs::traits_of(family_).has_noise) return;
  ValueRange own;
  for (const double y : response_.values) own.add({y, y});
  ValueRange range;
  for (const ValueRange& part : all_values(*ranks_, own)) range.add(part);
  if (range.low == range.high && !is_part_ && terms_.formula().offsets.empty())
    throw DataError(diffs::kConstantResponse);
  if (ranks_->total(std::ranges::count_if(response_.values, [](double y) { return y != std::floor(y); })) > 0)
    return;
  std::array sums{std::reduce(response_.values.begin(), response_.values.end()),
                  static_cast<double>(response_.values.size())};
  ranks_->sum(sums);
  data_.whole_response = WholeNumbers{range.low, range.high, sums[0] / sums[1]};
}

void KeptRows::describe_variables() {
  Design& design = data_.design;
  // In single precision, so that a table gives the same sum from text as from a frame.
  const auto bits = [](double value) {
    const auto bytes = std::bit_cast<std::array<char, 4>>(static_cast<float>(value + 0.0));
    return stable_hash({bytes.data(), bytes.size()});
  };
  // Each row adds the product of its response's hash and the column's, so the order of the rows does not
  // matter.
  std::vector<std::uint64_t> of_response(used_.size());
  for (std::size_t k = 0; k < used_.size(); ++k) of_response[k] = bits(response_.values[used_[k]]) | 1;
  const auto add_checksum = [&](const std::string& name, const auto& hash_of_row) {
    std::uint64_t sum = 0;
    for (std::size_t k = 0; k < used_.size(); ++k) sum += hash_of_row(used_[k]) * of_response[k];
    const auto all = all_values(*ranks_, sum);
    design.checksums[name] =
        static_cast<std::uint32_t>(std::accumulate(all.begin(), all.end(), std::uint64_t{0}) >> 32);
  };
  for (Index g = 0; g < std::ssize(design.groups); ++g) {
    const Labels& labels = rows_.names(g);
    std::vector<std::uint64_t> hashes(labels.levels.size());
    std::ranges::transform(labels.levels, hashes.begin(), stable_hash);
    add_checksum("group " + design.groups[g], [&](Index row) { return hashes[labels.codes[row]]; });
  }
  for (std::size_t v = 0; v < design.variables.size(); ++v) {
    Design::Variable& variable = design.variables[v];
    if (!variable.levels.empty() || variable.is_outcome) continue;
    add_checksum("column " + variable.column, [&](Index row) { return bits(variables_[v][row]); });
    std::array sums{0.0, static_cast<double>(used_.size())};
    for (const Index row : used_) sums[0] += variables_[v][row];
    ranks_->sum(sums);
    variable.mean = sums[0] / sums[1];
  }
}

void KeptRows::summarise_for_fit(bool stores_sparsely, Keeps keeps) {
  if (keeps != Keeps::Frame) describe_response();
  if (is_part_) return summarise_part();
  describe_variables();
  ModelTerms::Layout layout = terms_.layout();
  // Summaries of no rows cost nothing, and know the limit on a factor's terms.
  for (const diffs::Factor& factor : layout.factors)
    std::ignore = diffs::Summaries(diffs::Terms{{}, factor.terms});
  const std::unordered_set<std::string> fixed(layout.terms.global.begin(), layout.terms.global.end());
  layout.terms.global.clear();
  layout.structure.family = family_;
  const bool keeps_anyway =
      layout.structure.plan(!data_.design.time.empty(), !layout.factors.empty()).keeps_rows();
  const Index domain_count = ranks_->total(
      terms_.formula().groups.empty() ? std::ssize(domains().names) : std::ssize(rows_.names(0).levels));
  for (const ModelTerms::Group& group : terms_.fixed()) {
    std::vector<std::string> global;
    std::ranges::copy_if(group.terms, std::back_inserter(global),
                         [&](const std::string& term) { return fixed.contains(term); });
    const Index levels = std::ssize(global);
    const bool is_large = keeps_anyway ? levels > kFewLevels : is_smaller_sparse(levels + 1, domain_count);
    if (stores_sparsely && is_large && SparseCoder::suits(terms_.factors_of(global))) {
      layout.factors.push_back(
          {.levels = {group.name, std::move(global)}, .terms = {}, .place = std::ssize(layout.terms.global)});
    } else {
      layout.terms.global.insert(layout.terms.global.end(), global.begin(), global.end());
    }
  }
  summarise(std::move(layout), keeps);
}

}  // namespace hetra::io
