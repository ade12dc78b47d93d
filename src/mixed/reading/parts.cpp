#include "hetra/io/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "files/numbers.hpp"
#include "hetra/spelling.hpp"
#include "mixed/formula/design_builder.hpp"
#include "mixed/formula/model_terms.hpp"
#include "support/given_subgroups.hpp"
#include "support/names.hpp"
#include "tables/parsing/notation.hpp"
#include "tables/parsing/spellings.hpp"

namespace hetra::io {
namespace {

/// The model, as it would be given to a fit.
std::string model_text(const Design& design) {
  const std::string weights = design.weights.empty() ? "" : ", weighted by " + design.weights;
  if (!design.formula.empty()) return design.formula + weights;
  std::array<std::vector<std::string>, 2> lists;
  for (const Design::Variable& variable : design.variables) {
    if (!variable.is_outcome) lists.at(variable.varying ? 1 : 0).push_back(variable.column);
  }
  constexpr std::array kIntercepts{"a varying", "a global", "no"};
  return fmt::format("{} by {}, with global [{}], varying [{}] and {} intercept{}", design.response,
                     design.domain, fmt::join(lists[0], ", "), fmt::join(lists[1], ", "),
                     kIntercepts.at(static_cast<std::size_t>(design.intercept)), weights);
}

/// Each of the first's variables among the second's, or -1. Patterns follow the order of each table's own
/// columns.
std::vector<Index> places_in(const Design& one, const Design& other) {
  std::vector<Index> places(one.variables.size());
  std::iota(places.begin(), places.end(), 0);
  if (!one.formula.empty()) return places;
  std::array<std::vector<std::string>, 2> names;
  for (const Design::Variable& variable : one.variables) names[0].push_back(variable.column);
  for (const Design::Variable& variable : other.variables) names[1].push_back(variable.column);
  return match_columns(names[0], names[1]);
}

bool is_same_model(const Design& one, const Design& other) {
  const auto key = [](const Design& design) {
    return std::tuple(folded(design.formula), folded(design.domain), folded(design.response),
                      folded(design.weights), design.intercept, design.variables.size());
  };
  if (key(one) != key(other)) return false;
  const auto places = places_in(one, other);
  for (std::size_t v = 0; v < places.size(); ++v) {
    if (places[v] < 0 || one.variables[v].varying != other.variables[places[v]].varying) return false;
  }
  return true;
}

std::vector<std::string> term_names(const diffs::Terms& terms) {
  auto names = terms.global;
  names.insert(names.end(), terms.varying.begin(), terms.varying.end());
  return names;
}

/// Gives the part's terms the names that they have under another spelling of its columns.
void respell(RegressionData& part, const Design& spelling) {
  Design design = part.design;
  design.formula = spelling.formula;
  design.groups = spelling.groups;
  const auto places = places_in(design, spelling);
  for (std::size_t v = 0; v < places.size(); ++v)
    design.variables[v].column = spelling.variables[places[v]].column;
  diffs::Summaries renamed(all_terms(design));
  const diffs::Centring centring = part.summaries.mean_centring();
  for (Index i = 0; i < part.summaries.domains(); ++i)
    renamed.add(part.summaries.sums_of(i, centring), centring);
  part.summaries = std::move(renamed);
}

void join_variable(Design::Variable& own, const Design::Variable& other, bool sorts_by_value,
                   const std::string& source) {
  if (own.levels.empty() != other.levels.empty()) {
    throw DataError(fmt::format("{}: {}", source,
                                files_disagree(own.column, (own.levels.empty() ? other : own).levels[0])));
  }
  if (const std::string problem = unit_conflict(own.unit, other.unit); !problem.empty())
    throw DataError(fmt::format("{}: column '{}': {}", source, own.column, problem));
  if (own.unit.empty()) own.unit = other.unit;
  own.levels.insert(own.levels.end(), other.levels.begin(), other.levels.end());
  own.order.insert(own.order.end(), other.order.begin(), other.order.end());
  sort_levels(own, sorts_by_value);
}

void join_subgroups(RegressionData& pooled, const RegressionData& part, const std::string& source) {
  if (pooled.subgroups.empty() != part.subgroups.empty())
    throw DataError(
        fmt::format("{}: either all parts and tables give their domains' subgroups, or none does", source));
  if (part.subgroups.empty()) return;
  GivenSubgroups known;
  for (Index i = 0; i < pooled.summaries.domains(); ++i)
    known.emplace(pooled.summaries.names()[i], pooled.subgroups[i]);
  for (Index i = 0; i < part.summaries.domains(); ++i) {
    const auto [entry, is_new] = known.try_emplace(part.summaries.names()[i], part.subgroups[i]);
    if (is_new) pooled.subgroups.push_back(part.subgroups[i]);
    if (entry->second != part.subgroups[i])
      throw DataError(
          fmt::format("{}: {}", source, in_two_subgroups(entry->first, entry->second, part.subgroups[i])));
  }
}

/// The summaries of the cells' domains, and the subgroups likewise.
void join_cells(const Context& context, RegressionData& part, ModelTerms::Layout layout) {
  const Formula formula = parse_formula(part.design.formula);
  std::vector<diffs::Levels> all(formula.groupings.size());
  std::vector<std::unordered_map<std::string, Index>> level_of(all.size());
  for (const std::string& cell : part.summaries.names()) {
    const auto names = parts_of_name(cell, formula.groups.size());
    for (std::size_t t = 0; t < all.size(); ++t) {
      std::vector<std::string_view> own;
      for (const Index column : formula.groupings[t]) own.emplace_back(names[column]);
      const auto [entry, is_new] = level_of[t].try_emplace(combined_name(own), std::ssize(all[t].names));
      if (is_new) all[t].names.push_back(entry->first);
      all[t].of_row.push_back(entry->second);
    }
  }
  const auto of_cells = std::exchange(part.subgroups, {});
  for (std::size_t cell = 0; cell < of_cells.size(); ++cell) {
    const Index domain = all[0].of_row[cell];
    if (domain == std::ssize(part.subgroups)) part.subgroups.push_back(of_cells[cell]);
    if (part.subgroups[domain] != of_cells[cell])
      throw DataError(in_two_subgroups(all[0].names[domain], part.subgroups[domain], of_cells[cell]));
  }
  for (std::size_t t = 1; t < all.size(); ++t) {
    all[t].name = layout.factors[t - 1].levels.name;
    layout.factors[t - 1].levels = std::move(all[t]);
  }
  part.summaries =
      diffs::from_cells(context, part.summaries, layout.terms, std::move(all[0]), std::move(layout.factors));
}

}  // namespace

void require_same_model(const RegressionColumns& columns, const Design& design) {
  std::vector<std::string> names =
      design.formula.empty() ? std::vector{design.domain, design.response} : design.groups;
  for (const Design::Variable& variable : design.variables) names.push_back(variable.column);
  // The columns are looked up as in a table of no rows, so that patterns and letter case work alike.
  Frame header;
  for (const std::string& name : names) {
    if (std::ranges::count(header.columns, name, &Frame::Column::name) == 0)
      header.columns.push_back({name, MatrixView{nullptr, 0, 1}});
  }
  bool is_same = false;
  try {
    Communicator alone;
    const TableReader reader(header);
    is_same = is_same_model(DesignBuilder(alone, &reader, columns).design(), design);
  } catch (const DataError&) {
    is_same = false;
  }
  if (!is_same)
    throw InvalidArgument("the columns are not those of the summaries, which need none and hold " +
                          model_text(design));
}

RegressionColumns columns_for(const Design& design) {
  RegressionColumns columns{.intercept = design.intercept,
                            .formula = design.formula,
                            .weights = design.weights,
                            .keeps_references = true};
  for (const Design::Variable& variable : design.variables) {
    if (design.formula.empty() && !variable.is_outcome)
      (variable.varying ? columns.varying : columns.global).push_back(variable.column);
    const auto is_number = [&](const Design::Variable& other) {
      return other.column == variable.column && other.levels.empty();
    };
    if (std::ranges::none_of(design.variables, is_number)) columns.categorical.push_back(variable.column);
  }
  if (!design.formula.empty() && !formula_of(design).has_effects) columns.domain = design.domain;
  if (!design.formula.empty()) return columns;
  columns.domain = design.domain;
  columns.response = design.response;
  return columns;
}

void pool(const Context& context, RegressionData& pooled, RegressionData part, const std::string& source) {
  Design& design = pooled.design;
  if (!is_same_model(design, part.design)) {
    throw DataError(fmt::format("{} summarises another model: {}, where the first has {}", source,
                                model_text(part.design), model_text(design)));
  }
  if (model_text(design) != model_text(part.design)) respell(part, design);
  if (design.logical.size() != part.design.logical.size())
    throw DataError(source +
                    " takes a column as TRUE and FALSE that the first takes as numbers, or the reverse; "
                    "summarise both again from tables that spell it alike");
  const auto places = places_in(design, part.design);
  for (std::size_t v = 0; v < places.size(); ++v)
    join_variable(design.variables[v], part.design.variables[places[v]], !design.formula.empty(), source);
  join_subgroups(pooled, part, source);
  const diffs::Terms terms = all_terms(design);
  diffs::Summaries(terms).require_room(context, pooled.summaries.domains() + part.summaries.domains());
  pooled.summaries.set_terms(terms);
  part.summaries.set_terms(terms);
  const diffs::Centring centring = part.summaries.mean_centring();
  for (Index i = 0; i < part.summaries.domains(); ++i)
    pooled.summaries.add(part.summaries.sums_of(i, centring), centring);

  pooled.dropped_rows += part.dropped_rows;
  for (const std::string& column : part.incomplete_columns) {
    if (std::ranges::count(pooled.incomplete_columns, column) == 0)
      pooled.incomplete_columns.push_back(column);
  }
  pooled.notes.add(part.notes);
  pooled.whole_response.reset();
  pooled.unweighted.reset();
  pooled.has_pooled_products = pooled.has_pooled_products || part.has_pooled_products;
}

void require_one_spelling(const RegressionData& pooled, const TableOptions& options) {
  Communicator alone;
  require_one_spelling(alone, pooled.summaries.names(), pooled.design.domain, options);
  for (const Design::Variable& variable : pooled.design.variables)
    require_one_spelling(alone, variable.levels, variable.column, options);
}

void prepare_fit(const Context& context, RegressionData& part) {
  ModelTerms::Layout layout = ModelTerms(part.design).layout();
  const auto known = term_names(part.summaries.terms());
  for (const std::string& term : term_names(layout.terms)) {
    if (std::ranges::count(known, term) == 0)
      throw DataError(fmt::format("the summaries lack the term '{}'", term));
  }
  part.summaries.set_structure(layout.structure);
  layout.factors.empty() ? part.summaries.set_terms(layout.terms)
                         : join_cells(context, part, std::move(layout));
}

}  // namespace hetra::io
