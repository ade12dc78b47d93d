#include "mixed/formula/design_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "files/dates.hpp"
#include "files/limits.hpp"
#include "files/numbers.hpp"
#include "hetra/spelling.hpp"
#include "mixed/formula/model_terms.hpp"
#include "mixed/formula/variables.hpp"
#include "support/names.hpp"
#include "support/packet.hpp"
#include "tables/parsing/notation.hpp"

namespace hetra::io {
namespace {

std::string too_many_levels(const Design::Variable& variable, bool varies, std::size_t most) {
  if (variable.is_outcome)
    return "a response or a weight must be a number, one of two words, or one of a few ordered categories";
  const bool could_be_sparse = !varies && most < kMostSparseLevels;
  return fmt::format(
      "a category may have at most {} levels; join the rare ones, or make this column the domain{}", most,
      could_be_sparse ? fmt::format(". With {} a global one may have {}", spelt("formula"), kMostSparseLevels)
                      : "");
}

void agree_on_unit(Communicator& ranks, Design::Variable& variable, bool has_numbers) {
  const auto units = joined(ranks, has_numbers ? std::vector{variable.unit} : std::vector<std::string>());
  for (const std::string& unit : units) {
    const std::string problem = unit_conflict(variable.unit = units[0], unit);
    if (!problem.empty()) throw DataError(fmt::format("column '{}': {}", variable.column, problem));
  }
}

/// Whether a column of times has only months or quarters. Weeks such as 202053 are a DataError, since as
/// numbers they would leave a gap at each new year.
bool are_months(const Batch& batch, Index row, Index column) {
  const auto is_period = [](std::string_view text) { return !std::isnan(period_days_or_nan(text)); };
  const auto is_week = [&](std::string_view text) {
    return text.size() == 6 && text.substr(4) >= "01" && text.substr(4) <= "53" &&
           is_period(std::string(text.substr(0, 4)) + "01");
  };
  if (const std::string_view first = batch.text(row, column); !is_period(first) && !is_week(first))
    return false;
  const Labels labels = batch.labels(column);
  std::vector<std::string> times;
  for (std::size_t k = 0; k < labels.levels.size(); ++k) {
    if (labels.presence[k] == Presence::Value) times.push_back(labels.levels[k]);
  }
  const auto [first, last] = std::ranges::minmax(times);
  const bool spans_years = first.substr(0, 4) != last.substr(0, 4);
  // 20191 could as well be a count of days.
  if (std::ranges::all_of(times, is_period))
    return spans_years || first.size() != 5 || std::isnan(number_in(first));
  if (spans_years && std::ranges::all_of(times, is_week))
    batch.reject(row, column,
                 "the times look like a year and a week, or a month that does not exist; write them as "
                 "dates, or count the weeks");
  return false;
}

/// Those that stand before a bar as they are, or as factors.
std::set<std::string> columns_in_bars(const Formula& formula) {
  std::set<Index> atoms;
  for (const auto& blocks : formula.blocks) {
    for (const Formula::Terms& block : blocks) {
      for (const Formula::Product& product : block.products) atoms.insert(product.begin(), product.end());
    }
  }
  std::set<std::string> columns;
  for (const Index atom : atoms) {
    if (const Expression& value = *category_call(formula.atoms[atom]).value; value.input >= 0)
      columns.insert(value.text);
  }
  return columns;
}

diffs::Terms terms_of(const Design& design, bool with_references) {
  diffs::Terms terms;
  if (design.intercept != Intercept::None)
    (design.intercept == Intercept::Global ? terms.global : terms.varying).emplace_back(kInterceptName);
  bool has_constant = design.intercept != Intercept::None;
  for (const auto& variable : design.variables) {
    if (variable.is_outcome) break;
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

void sort_levels(Design::Variable& variable, bool by_value) {
  auto& levels = variable.levels;
  if (by_value &&
      std::ranges::none_of(levels, [](const std::string& level) { return std::isnan(number_in(level)); })) {
    sort_labels(levels);
  } else {
    std::ranges::sort(levels, [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
  }
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  const auto sorted = levels;
  std::ranges::transform(level_order(sorted, variable.order, ""), levels.begin(),
                         [&](Index k) { return sorted[k]; });
}

DesignBuilder::DesignBuilder(Communicator& ranks, const TableReader* first, const RegressionColumns& columns)
    : design_{.intercept = columns.intercept},
      keeps_references_(columns.keeps_references),
      family_(columns.distribution()) {
  if (first != nullptr) {
    design_.reads_fractions = first->options().reads_fractions;
    if (!columns.time.empty())
      (columns.has_visits ? design_.visits : design_.time) = first->columns()[first->find(columns.time)];
    if (!columns.weights.empty()) design_.weights = first->columns()[first->find(columns.weights)];
    columns.formula.empty() ? choose_variables(*first, columns) : take_formula(*first, columns);
    const std::string& time = columns.has_visits ? design_.visits : design_.time;
    if (!time.empty() && design_.domain.empty())
      throw InvalidArgument(
          fmt::format("{} needs {}, to say whose noise is correlated", spelt("time"), spelt("domain")));
    if (!time.empty() && (time == design_.response || time == design_.domain))
      throw InvalidArgument(fmt::format("the time '{}' cannot also be the response or the domain", time));
    if (!design_.weights.empty() && has_outcomes(design_)) add_outcome(design_.weights);
    take_orders(*first, columns);
  }
  std::string own;
  pack_all(own, design_.domain, design_.response, design_.time, design_.weights, design_.formula,
           design_.groups, asked_, design_.reads_fractions, design_.dispersion, design_.zero, design_.visits);
  for (std::size_t v = 0; v < declared_.size(); ++v)
    pack_all(own, design_.variables[v].column, design_.variables[v].varying, design_.variables[v].is_outcome,
             design_.variables[v].order, bool{declared_[v]});
  const std::string chosen = from_first_rank(ranks, own);
  if (first == nullptr) take_chosen(chosen);
  if (!design_.formula.empty()) in_bars_ = columns_in_bars(formula_of(design_));
}

void DesignBuilder::take_chosen(std::string_view chosen) {
  Unpacker from(chosen);
  design_.domain = from.take<std::string>();
  design_.response = from.take<std::string>();
  design_.time = from.take<std::string>();
  design_.weights = from.take<std::string>();
  design_.formula = from.take<std::string>();
  design_.groups = from.take<std::vector<std::string>>();
  asked_ = from.take<std::vector<std::string>>();
  design_.reads_fractions = from.take<bool>();
  for (std::string* part : {&design_.dispersion, &design_.zero, &design_.visits})
    *part = from.take<std::string>();
  while (from.has_more()) {
    design_.variables.push_back({from.take<std::string>(),
                                 from.take<bool>(),
                                 {},
                                 "",
                                 from.take<bool>(),
                                 from.take<std::vector<std::string>>()});
    declared_.push_back(from.take<bool>());
  }
}

void DesignBuilder::choose_variables(const TableReader& first, const RegressionColumns& columns) {
  if (!columns.dispersion.empty() || !columns.zero.empty() || columns.has_visits)
    throw InvalidArgument(fmt::format("{} needs {}",
                                      columns.has_visits
                                          ? spelt("errors", "unstructured")
                                          : spelt(columns.zero.empty() ? "dispersion" : "zero"),
                                      spelt("formula")));
  design_.domain = first.columns()[first.find(columns.domain)];
  design_.response = first.columns()[first.find(columns.response)];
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
  // Those need all rows at once. A part's guard against rare values needs them without their weights too.
  if (!diffs::traits_of(family_).has_noise || columns.keeps != Keeps::Summaries ||
      (!columns.weights.empty() && columns.keeps_references))
    add_outcome(design_.response);
  if (diffs::traits_of(family_).is_ordinal) declared_.back() = true;
}

void DesignBuilder::take_formula(const TableReader& first, const RegressionColumns& columns) {
  const Header header{{first.columns().begin(), first.columns().end()},
                      [&](const std::string& name) { return first.columns()[first.find(name)]; }};
  const Formula formula = parse_formula(columns.formula, &header,
                                        {columns.dispersion, columns.zero, columns.domain, design_.visits});
  if ((!columns.domain.empty() && formula.has_effects) || !columns.response.empty() ||
      !columns.global.empty() || !columns.varying.empty() || columns.intercept != Intercept::Varying)
    throw InvalidArgument(
        "a formula stands in place of the domain, the response, the terms and the intercept");
  if (!formula.has_effects && !columns.subgroup.empty())
    throw InvalidArgument("a model without random effects has no subgroups");
  if (formula.groups.empty() && keeps_references_)
    throw InvalidArgument(
        fmt::format("summaries are those of domains, so a formula without a bar needs {}", spelt("domain")));
  design_.dispersion = formula.dispersion_text;
  design_.zero = formula.zero_text;
  design_.formula = formula.text;
  design_.groups = formula.groups;
  std::vector<std::string_view> parts;
  for (const Index group : formula.groupings[0]) parts.emplace_back(formula.groups[group]);
  design_.domain = combined_name(parts);
  design_.response = formula.response.input >= 0 ? formula.response.text : to_text(formula.response);
  std::set<std::string> categorical;
  for (const Index column : first.select(columns.categorical)) categorical.insert(first.columns()[column]);
  for (const auto& [column, is_factor, is_outcome, is_number] : formula.inputs) {
    design_.variables.push_back({column, false, {}, "", is_outcome});
    declared_.push_back(is_factor || categorical.contains(column));
  }
  if (diffs::traits_of(family_).is_ordinal) {
    const Index input = category_call(formula.response).value->input;
    if (input < 0 || !(formula.inputs[input].is_outcome || formula.inputs[input].is_factor))
      throw InvalidArgument("an ordinal response is a column of its own, without arithmetic");
    declared_[input] = true;
  }
  for (const Design::Variable& variable : design_.variables) categorical.erase(variable.column);
  for (const std::string& group : formula.groups) categorical.erase(group);
  if (!categorical.empty())
    throw InvalidArgument(
        fmt::format("the categorical column '{}' is not in the formula", *categorical.begin()));
}

void DesignBuilder::take_orders(const TableReader& first, const RegressionColumns& columns) {
  for (const auto& [name, levels] : columns.levels) {
    const std::string& column = asked_.emplace_back(first.columns()[first.find(name)]);
    const auto is_own = [&](const Design::Variable& variable) { return variable.column == column; };
    if (std::ranges::none_of(design_.variables, is_own))
      throw InvalidArgument(
          fmt::format("{} names '{}', which is no term of the model", spelt("levels"), column));
    // A column that a formula takes both as it is and as a factor keeps its numbers.
    const bool is_twice =
        std::ranges::count_if(design_.variables, is_own) > (column == design_.visits ? 2 : 1);
    for (std::size_t v = 0; v < declared_.size(); ++v) {
      if (!is_own(design_.variables[v]) || (is_twice && !declared_[v])) continue;
      design_.variables[v].order = levels;
      declared_[v] = true;
    }
  }
}

bool DesignBuilder::is_ranked(const Design::Variable& variable) const {
  return variable.is_outcome && variable.column != design_.weights && diffs::traits_of(family_).is_ordinal;
}

// Words in the order of the alphabet have most likely never been put into their own.
void DesignBuilder::require_ranking(const Design::Variable& response) const {
  const auto& levels = response.levels;
  const bool is_asked = std::ranges::count(asked_, response.column) > 0;
  std::size_t listed = is_asked || !std::ranges::is_sorted(levels) ? response.order.size() : 0;
  if (!design_.formula.empty())
    listed = std::max(listed, category_call(formula_of(design_).response).first_levels.size());
  if (listed + 1 >= levels.size() ||
      std::ranges::none_of(levels, [](const std::string& level) { return std::isnan(number_in(level)); }))
    return;
  throw DataError(fmt::format(
      "the categories of '{}' have no known order; list all {} from the lowest to the highest, with {}",
      response.column, levels.size(), spelt("levels")));
}

void DesignBuilder::find_logical(Communicator& ranks) {
  const auto columns = joined(ranks, logical_);
  if (design_.formula.empty()) return;
  for (const Expression& atom : formula_of(design_).atoms) {
    const bool is_column = atom.input >= 0;
    if (is_column ? std::ranges::count(columns, atom.text) > 0 : is_condition(*category_call(atom).value))
      design_.logical.insert(is_column ? atom.text : to_text(atom));
  }
}

void DesignBuilder::add_outcome(const std::string& column) {
  design_.variables.push_back({column, false, {}, "", true});
  declared_.push_back(false);
}

bool DesignBuilder::varies(const Design::Variable& variable) const {
  return variable.varying || in_bars_.contains(variable.column);
}

std::size_t DesignBuilder::most_levels(const Design::Variable& variable) const {
  return allows_sparse_ && !varies(variable) && !variable.is_outcome ? kMostSparseLevels : kMostLevels;
}

void DesignBuilder::decide_time(const Batch& batch, Index row, Index column) {
  design_.has_months = are_months(batch, row, column);
  // A time that is no number is taken for a date, so that the complaint about it says how to write one.
  if (design_.has_months || batch.unit(column).value_or(kDates) == kDates ||
      !std::isnan(compact_days_or_nan(batch.text(row, column))))
    design_.dates = design_.time;
}

bool DesignBuilder::needs_number(Index variable) const {
  const Design::Variable& own = design_.variables[variable];
  // Two labels are a failure and a success, whatever their codes.
  if (is_ranked(own)) return false;
  if (own.is_outcome) return own.column != design_.response || !diffs::traits_of(family_).has_trials;
  return !design_.formula.empty() && formula_of(design_).inputs[variable].is_number;
}

void DesignBuilder::decide_kinds(const Batch& batch, Index row, std::span<const Index> columns) {
  first_line_ = batch.line(row);
  if (!design_.time.empty()) decide_time(batch, row, columns.back());
  for (Index v = 0; v < std::ssize(design_.variables); ++v) {
    Design::Variable& variable = design_.variables[v];
    const bool is_date = variable.column == design_.dates;
    const bool is_number = is_date || (batch.is_coded(columns[v]) && needs_number(v));
    declared_[v] = declared_[v] || (!is_number && batch.is_category(columns[v]));
    if (declared_[v] || (!is_number && batch.is_level(row, columns[v]))) {
      add_level(batch, row, v, columns[v]);
      if (variable.order.empty() && !(is_ranked(variable) && batch.is_unordered(columns[v])))
        variable.order = batch.declared_levels(columns[v]);
    } else {
      if (const std::string word = lower_case(std::string(batch.text(row, columns[v])));
          (word == "true" || word == "false") && std::ranges::all_of(batch.numbers(columns[v]), is_truth))
        logical_.push_back(variable.column);
      variable.unit = is_date ? kDates : batch.unit(columns[v]).value_or("");
    }
  }
}

void DesignBuilder::add_level(const Batch& batch, Index row, Index variable, Index column) {
  auto& levels = design_.variables[variable].levels;
  if (!declared_[variable] && !batch.is_category(column) && !std::isnan(batch.number_or_nan(row, column)))
    batch.reject(row, column, number_among_words(batch.text(row, column), levels[0], first_line_));
  if (const std::size_t most = most_levels(design_.variables[variable]); levels.size() >= most)
    batch.reject(row, column,
                 too_many_levels(design_.variables[variable], varies(design_.variables[variable]), most));
  levels.emplace_back(batch.text(row, column));
}

diffs::Terms DesignBuilder::all_terms() const { return terms_of(design_, true); }

void DesignBuilder::settle_dates(Communicator& ranks) {
  if (ranks.total(static_cast<Index>(!design_.dates.empty())) == 0) return;
  if (ranks.total(static_cast<Index>(has_kinds() && design_.dates.empty())) > 0)
    throw DataError(fmt::format("column '{}' holds dates in one file and numbers in another", design_.time));
  design_.dates = design_.time;
  const Index monthly = ranks.total(static_cast<Index>(design_.has_months));
  if (monthly > 0 && monthly < ranks.total(static_cast<Index>(has_kinds())))
    throw DataError(fmt::format("column '{}' holds months in one file and days in another", design_.time));
  design_.has_months = monthly > 0;
}

void DesignBuilder::settle(Communicator& ranks) {
  settle_dates(ranks);
  for (auto& variable : design_.variables) {
    const bool has_numbers = ranks.total(static_cast<Index>(has_kinds() && variable.levels.empty())) > 0;
    agree_on_unit(ranks, variable, has_kinds() && variable.levels.empty());
    variable.levels = joined(ranks, variable.levels);
    if (has_numbers && !variable.levels.empty())
      throw DataError(files_disagree(variable.column, variable.levels[0]));
    variable.order = joined(ranks, variable.order);
    // Numbers go by their values, however a frame lists them.
    const bool is_asked = std::ranges::count(asked_, variable.column) > 0 && !variable.levels.empty();
    const auto is_number = [](const std::string& level) { return !std::isnan(number_in(level)); };
    if (is_ranked(variable) && !is_asked && std::ranges::all_of(variable.levels, is_number))
      variable.order.clear();
    sort_levels(variable, !design_.formula.empty() || is_ranked(variable));
    if (is_ranked(variable)) require_ranking(variable);
    if (is_asked && !keeps_references_)
      std::ignore = level_order(variable.levels, variable.order, "column '" + variable.column + "'");
    // A declared level that no row has might tell of rows elsewhere.
    if (!is_asked && !variable.order.empty()) variable.order = variable.levels;
    if (const std::size_t most = most_levels(variable); variable.levels.size() > most)
      throw DataError(
          fmt::format("column '{}': {}", variable.column, too_many_levels(variable, varies(variable), most)));
  }
  find_logical(ranks);
}

diffs::Terms DesignBuilder::final_terms() const {
  diffs::Terms terms = terms_of(design_, false);
  if (terms.varying.empty())
    throw DataError("the varying categories have one level each, so no varying term is left");
  return terms;
}

}  // namespace hetra::io
