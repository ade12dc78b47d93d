#include "tables/design_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "files/dates.hpp"
#include "files/limits.hpp"
#include "files/numbers.hpp"
#include "support/packet.hpp"
#include "tables/notation.hpp"
#include "tables/variables.hpp"

namespace hetra::io {
namespace {

std::string too_many_levels() {
  return fmt::format(
      "a category may have at most {} levels; join the rare ones, or make this column the domain",
      kMostLevels);
}

void agree_on_unit(Communicator& ranks, Design::Variable& variable, bool has_numbers) {
  const auto units = joined(ranks, has_numbers ? std::vector{variable.unit} : std::vector<std::string>());
  for (const std::string& unit : units) {
    const std::string problem = unit_conflict(variable.unit = units[0], unit);
    if (!problem.empty()) throw DataError(fmt::format("column '{}': {}", variable.column, problem));
  }
}

diffs::Terms terms_of(const Design& design, bool with_references) {
  diffs::Terms terms;
  if (design.intercept != Intercept::None)
    (design.intercept == Intercept::Global ? terms.global : terms.varying).emplace_back(kInterceptName);
  bool has_constant = design.intercept != Intercept::None;
  for (const auto& variable : design.variables) {
    auto& list = variable.varying ? terms.varying : terms.global;
    if (variable.levels.empty()) {
      list.push_back(variable.column);
      continue;
    }
    for (std::size_t k = has_constant && !with_references ? 1 : 0; k < variable.levels.size(); ++k) {
      list.push_back(level_term(variable.column, variable.levels[k]));
    }
    has_constant = true;
  }
  return terms;
}

}  // namespace

DesignBuilder::DesignBuilder(Communicator& ranks, const TableReader* first, const RegressionColumns& columns)
    : design_{.intercept = columns.intercept} {
  if (first != nullptr) choose_variables(*first, columns);
  std::string own;
  pack_all(own, design_.domain, design_.response, design_.time);
  for (std::size_t v = 0; v < declared_.size(); ++v)
    pack_all(own, design_.variables[v].column, design_.variables[v].varying, bool{declared_[v]});
  const std::string chosen = from_first_rank(ranks, own);
  if (first != nullptr) return;
  Unpacker from(chosen);
  design_.domain = from.take<std::string>();
  design_.response = from.take<std::string>();
  design_.time = from.take<std::string>();
  while (from.has_more()) {
    design_.variables.push_back({from.take<std::string>(), from.take<bool>(), {}});
    declared_.push_back(from.take<bool>());
  }
}

void DesignBuilder::choose_variables(const TableReader& first, const RegressionColumns& columns) {
  design_.domain = first.columns()[first.find(columns.domain)];
  design_.response = first.columns()[first.find(columns.response)];
  if (!columns.time.empty()) design_.time = first.columns()[first.find(columns.time)];
  if (!columns.time.empty() && (design_.time == design_.response || design_.time == design_.domain))
    throw InvalidArgument(
        fmt::format("the time '{}' cannot also be the response or the domain", design_.time));
  auto categorical = first.select(columns.categorical);
  std::vector<Index> used;
  // Varying columns come first, so that without an intercept it is one of theirs that keeps all its levels.
  for (const bool varying : {true, false}) {
    for (const Index column : first.select(varying ? columns.varying : columns.global)) {
      const std::string& name = first.columns()[column];
      if (name == design_.response)
        throw InvalidArgument(fmt::format("the response '{}' cannot also be a term", name));
      if (std::count(used.begin(), used.end(), column) > 0)
        throw InvalidArgument(fmt::format("the term '{}' is given twice", name));
      used.push_back(column);
      design_.variables.push_back({name, varying, {}});
      declared_.push_back(std::erase(categorical, column) > 0);
    }
  }
  if (!categorical.empty()) {
    throw InvalidArgument(fmt::format("the categorical column '{}' is neither global nor varying",
                                      first.columns()[categorical[0]]));
  }
}

void DesignBuilder::decide_kinds(const Batch& batch, Index row, std::span<const Index> columns) {
  first_line_ = batch.line(row);
  if (!design_.time.empty()) {
    // A time that is no number is taken for a date, so that the complaint about it says how to write one.
    const Index time = columns.back();
    if (batch.unit(time).value_or(kDates) == kDates ||
        !std::isnan(compact_days_or_nan(batch.text(row, time))))
      design_.dates = design_.time;
  }
  for (Index v = 0; v < std::ssize(design_.variables); ++v) {
    Design::Variable& variable = design_.variables[v];
    const bool is_date = variable.column == design_.dates;
    declared_[v] = declared_[v] || (!is_date && batch.is_category(columns[v]));
    if (declared_[v] || (!is_date && batch.is_level(row, columns[v]))) {
      add_level(batch, row, v, columns[v]);
    } else {
      variable.unit = is_date ? kDates : batch.unit(columns[v]).value_or("");
    }
  }
}

void DesignBuilder::add_level(const Batch& batch, Index row, Index variable, Index column) {
  auto& levels = design_.variables[variable].levels;
  if (!declared_[variable] && !batch.is_category(column) && !std::isnan(batch.number_or_nan(row, column)))
    batch.reject(row, column, number_among_words(batch.text(row, column), levels[0], first_line_));
  if (levels.size() == kMostLevels) batch.reject(row, column, too_many_levels());
  levels.emplace_back(batch.text(row, column));
}

diffs::Terms DesignBuilder::all_terms() const { return terms_of(design_, true); }

diffs::Terms DesignBuilder::final_terms(Communicator& ranks) {
  if (ranks.total(static_cast<Index>(!design_.dates.empty())) > 0) {
    if (ranks.total(static_cast<Index>(has_kinds() && design_.dates.empty())) > 0)
      throw DataError(
          fmt::format("column '{}' holds dates in one file and numbers in another", design_.time));
    design_.dates = design_.time;
  }
  for (auto& variable : design_.variables) {
    const bool has_numbers = ranks.total(static_cast<Index>(has_kinds() && variable.levels.empty())) > 0;
    agree_on_unit(ranks, variable, has_kinds() && variable.levels.empty());
    variable.levels = joined(ranks, variable.levels);
    if (has_numbers && !variable.levels.empty())
      throw DataError(files_disagree(variable.column, variable.levels[0]));
    std::sort(variable.levels.begin(), variable.levels.end(), [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
    variable.levels.erase(std::unique(variable.levels.begin(), variable.levels.end()), variable.levels.end());
    if (variable.levels.size() > kMostLevels)
      throw DataError(fmt::format("column '{}': {}", variable.column, too_many_levels()));
  }
  diffs::Terms terms = terms_of(design_, false);
  if (terms.varying.empty())
    throw DataError("the varying categories have one level each, so no varying term is left");
  return terms;
}

}  // namespace hetra::io
