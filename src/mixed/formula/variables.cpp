#include "mixed/formula/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "files/dates.hpp"
#include "hetra/threads.hpp"
#include "support/unicode.hpp"
#include "tables/parsing/notation.hpp"

namespace hetra::io {
namespace {

/// A sum has no early exit, and so runs in vector registers.
bool are_finite(Cells values) {
  const double* cells = values.data();
  double zero = 0;
#pragma omp simd reduction(+ : zero)
  for (std::size_t i = 0; i < values.size(); ++i) zero += 0 * cells[i];
  return zero == 0;
}

}  // namespace

std::string level_term(const std::string& column, const std::string& level) {
  return fmt::format("{}[{}]", column, level);
}

std::vector<Term> factors_of(const Design& design, const diffs::Terms& terms) {
  std::map<std::string, Term> known;
  if (design.intercept != Intercept::None) known.emplace(kInterceptName, Term{});
  for (Index v = 0; v < std::ssize(design.variables); ++v) {
    const std::string& column = design.variables[v].column;
    const auto& levels = design.variables[v].levels;
    if (levels.empty()) known.emplace(column, Term{{v}});
    for (Index k = 0; k < std::ssize(levels); ++k) known.emplace(level_term(column, levels[k]), Term{{v, k}});
  }
  std::vector<Term> factors;
  for (const auto* list : {&terms.global, &terms.varying}) {
    for (const std::string& term : *list) {
      if (!known.contains(term))
        throw DataError(fmt::format("the model's term '{}' comes from no column", term));
      factors.push_back(known.at(term));
    }
  }
  return factors;
}

std::vector<Index> columns_of(const Design& design, const TableReader& reader) {
  std::vector<Index> columns;
  columns.reserve(design.variables.size());
  for (const auto& variable : design.variables) columns.push_back(reader.find(variable.column));
  if (!design.time.empty()) columns.push_back(reader.find(design.time));
  return columns;
}

void add_notes(ReadingNotes& notes, const Design& design, const TableReader& reader,
               std::span<const Index> columns) {
  for (std::size_t v = 0; v < design.variables.size(); ++v)
    notes.add(reader, columns[v], design.variables[v].levels.empty() ? ColumnUse::Values : ColumnUse::Levels);
}

Variables::Variables(const Batch& batch, const Design& design, std::span<const Index> columns, int threads)
    : batch_(batch),
      design_(design),
      columns_(columns),
      cells_(columns.size()),
      copies_(columns.size()),
      labels_(columns.size()),
      number_of_(columns.size()),
      is_plain_(batch.rows(), 1) {
  require_same_units();
  const Index count = std::ssize(columns);
  std::vector<char> may_have_gaps(count, 1);
  parallel_for(threads, count, [&](Index v) {
    if (is_category(v) || is_compact_date(v)) return;
    cells_[v] = batch.numbers_in_place(columns[v]);
    const bool is_usable = !cells_[v].empty() && are_finite(cells_[v]);
    if (!is_usable) cells_[v] = copies_[v] = batch.numbers(columns[v]);
    may_have_gaps[v] = static_cast<char>(!is_usable && !are_finite(cells_[v]));
  });
  for (Index v = 0; v < count; ++v) {
    if (may_have_gaps[v] == 0) continue;
    const double least = is_category(v) ? 0 : -HUGE_VAL;
    if (is_category(v)) {
      labels_[v] = batch.labels(columns[v]);
      number_levels(v);
    } else if (is_compact_date(v)) {
      read_dates(v);
    }
    for (Index i = 0; i < batch.rows(); ++i) {
      if (!(cells_[v][i] >= least)) is_plain_[i] = 0;
    }
  }
}

bool Variables::is_category(Index variable) const {
  return variable < std::ssize(design_.variables) && !design_.variables[variable].levels.empty();
}

Index Variables::inputs() const {
  return std::ssize(design_.variables) + static_cast<Index>(!design_.time.empty());
}

bool Variables::is_date(Index variable) const {
  if (design_.dates.empty() || variable >= inputs() || is_category(variable)) return false;
  return design_.dates ==
         (variable < std::ssize(design_.variables) ? design_.variables[variable].column : design_.time);
}

bool Variables::is_compact_date(Index variable) const {
  return is_date(variable) && (design_.has_months || batch_.unit(columns_[variable]) != kDates);
}

void Variables::require_same_units() const {
  for (Index v = 0; v < inputs(); ++v) {
    const auto unit = batch_.unit(columns_[v]);
    if (!unit || is_category(v) || is_date(v)) continue;
    const bool is_time = v == std::ssize(design_.variables);
    if (is_time && *unit != kDates) continue;
    const std::string problem = unit_conflict(is_time ? "" : design_.variables[v].unit, *unit);
    if (!problem.empty()) batch_.reject(0, columns_[v], problem);
    if (!is_time && (*unit == "%") != (design_.variables[v].unit == "%")) require_same_scale(v);
  }
}

// Percentages that have lost their sign may be 4.5 or 0.045, which only their size tells.
void Variables::require_same_scale(Index variable) const {
  const Design::Variable& fitted = design_.variables[variable];
  auto values = batch_.numbers(columns_[variable]);
  std::erase_if(values, [](double value) { return std::isnan(value) || value == 0; });
  double size = 0;
  for (const double value : values) size += std::abs(value) / static_cast<double>(values.size());
  const double usual = std::abs(fitted.mean);
  const bool is_other = fitted.unit == "%" ? size <= 1 && size < usual / 10 : usual <= 1 && size > 10 * usual;
  if (values.empty() || !is_other) return;
  batch_.reject(0, columns_[variable],
                fmt::format("it has values near {:.3g}{}, and the fit had values near {:.3g}{}; write both "
                            "as percentages or both as fractions",
                            size, fitted.unit == "%" ? "" : "%", usual, fitted.unit));
}

void Variables::read_dates(Index variable) {
  const Labels labels = batch_.labels(columns_[variable]);
  std::vector<double> days;
  days.reserve(labels.levels.size());
  for (std::size_t k = 0; k < labels.levels.size(); ++k) {
    const std::string& text = labels.levels[k];
    const double start = design_.has_months ? period_days_or_nan(text) : NAN;
    days.push_back(labels.presence[k] != Presence::Value ? NAN
                   : std::isnan(start)                   ? compact_days_or_nan(text)
                                                         : start);
  }
  copies_[variable].assign(labels.codes.size(), NAN);
  if (batch_.unit(columns_[variable]) == kDates) copies_[variable] = batch_.numbers(columns_[variable]);
  for (std::size_t i = 0; i < labels.codes.size(); ++i) {
    double& time = copies_[variable][i];
    if (std::isnan(time)) time = days[labels.codes[i]];
    if (design_.has_months) time = in_even_months(time);
  }
  cells_[variable] = copies_[variable];
}

void Variables::reject_cell(Index row, Index variable) const {
  const Index column = columns_[variable];
  if (!is_compact_date(variable)) std::ignore = batch_.number(row, column);
  batch_.reject(
      row, column,
      fmt::format("'{:.60}' is not {}", batch_.text(row, column),
                  design_.has_months ? "a month like 202012 or a quarter like 2019Q1, as the other times are"
                                     : "a date like 2020-01-31, with or without a time like 13:45:00"));
}

void Variables::number_levels(Index variable) {
  auto& number_of = number_of_[variable];
  const auto& known = design_.variables[variable].levels;
  // A stored model's levels need not be composed.
  for (std::size_t k = 0; k < known.size(); ++k) number_of.emplace(composed(known[k]), k);
  const Labels& labels = labels_[variable];
  std::vector<double> numbers;
  for (std::size_t k = 0; k < labels.levels.size(); ++k) {
    const auto found = number_of.find(labels.levels[k]);
    numbers.push_back(found != number_of.end() ? found->second : -1);
    if (labels.presence[k] != Presence::Value) numbers.back() = NAN;
  }
  for (const Index code : labels_[variable].codes) copies_[variable].push_back(numbers[code]);
  cells_[variable] = copies_[variable];
}

void Variables::learn_level(Index variable) {
  const auto& known = design_.variables[variable].levels;
  number_of_[variable].emplace(composed(known.back()), known.size() - 1);
}

Variables::Gaps Variables::inspect(Index row) {
  Gaps gaps;
  for (Index v = 0; v < inputs(); ++v) {
    if (is_category(v) && cells_[v][row] < 0) {
      const auto learnt = number_of_[v].find(labels_[v].levels[labels_[v].codes[row]]);
      if (learnt != number_of_[v].end()) copies_[v][row] = learnt->second;
    }
    const double cell = cells_[v][row];
    if (std::isnan(cell)) {
      if (!batch_.is_missing(row, columns_[v])) reject_cell(row, v);
      gaps.missing = v;
    } else if (is_category(v) && cell < 0) {
      std::ignore = batch_.text(row, columns_[v]);
      gaps.unknown = v;
    }
  }
  return gaps;
}

void Variables::reject_unknown_level(Index row, Index variable) const {
  const Index column = columns_[variable];
  batch_.reject(row, column,
                fmt::format("the fit never saw the category '{:.60}'", batch_.text(row, column)));
}

}  // namespace hetra::io
