#include "mixed/formula/model_terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "mixed/formula/bases.hpp"
#include "mixed/formula/variables.hpp"

namespace hetra::io {
namespace {

std::string name_of(const Expression& atom) {
  return atom.kind == Expression::Kind::Name ? atom.text : to_text(atom);
}

void add_inputs(const Expression& expression, std::set<Index>& inputs) {
  if (expression.input >= 0) inputs.insert(expression.input);
  for (const Expression& operand : expression.operands) add_inputs(operand, inputs);
}

std::vector<Index> cells_of(const Term& term, bool of_levels) {
  std::vector<Index> variables;
  for (const auto [variable, level] : term) {
    if ((level >= 0) == of_levels) variables.push_back(variable);
  }
  return variables;
}

}  // namespace

Formula formula_of(const Design& design) {
  Header header;
  for (const Design::Variable& variable : design.variables) header.columns.push_back(variable.column);
  return parse_formula(design.formula, &header,
                       {design.dispersion, design.zero, design.domain, design.visits});
}

ModelTerms::ModelTerms(const Design& design, bool with_references)
    : design_(design), with_references_(with_references) {
  if (design.formula.empty()) {
    from_variables();
  } else {
    from_formula();
  }
}

void ModelTerms::add_term(Group& group, std::string name, Term factors) {
  const auto& known = known_.try_emplace(name, factors).first->second;
  if (known != factors)
    throw DataError(fmt::format("two different terms have the name '{}'; rename a column", name));
  group.terms.push_back(std::move(name));
}

void ModelTerms::from_variables() {
  formula_.groups = {design_.domain};
  formula_.groupings = {{0}};
  bool has_constant = design_.intercept != Intercept::None;
  if (has_constant) add_term(fixed_.emplace_back(Group{kInterceptName}), kInterceptName, {});
  random_.resize(1);
  if (design_.intercept == Intercept::Varying) random_[0] = fixed_;
  for (Index v = 0; v < std::ssize(design_.variables); ++v) {
    const Design::Variable& variable = design_.variables[v];
    if (variable.is_outcome) {
      formula_.response = {.text = variable.column, .input = v};
      break;
    }
    Group& group = fixed_.emplace_back(Group{.name = variable.column, .atoms = {v}});
    if (variable.levels.empty()) group.numbers = {v};
    if (variable.levels.empty()) add_term(group, variable.column, {{v}});
    for (Index k = has_constant && !with_references_ ? 1 : 0; k < std::ssize(variable.levels); ++k)
      add_term(group, level_term(variable.column, variable.levels[k]), {{v, k}});
    has_constant = has_constant || !variable.levels.empty();
    if (variable.varying) random_[0].push_back(group);
  }
}

void ModelTerms::from_formula() {
  formula_ = formula_of(design_);
  const auto is_input = [](const Formula::Input& input, const Design::Variable& variable) {
    return input.column == variable.column && input.is_outcome == variable.is_outcome;
  };
  const std::size_t inputs = formula_.inputs.size();
  if (design_.variables.size() != inputs + (design_.weights.empty() ? 0 : 1) ||
      design_.groups != formula_.groups ||
      !std::ranges::equal(formula_.inputs, std::span(design_.variables).first(inputs), is_input))
    throw DataError("the model's columns are not those of its formula");
  Index next = std::ssize(design_.variables);
  for (const Expression& atom : formula_.atoms) atoms_.push_back(atom_of(atom, next));
  add_groups(formula_.fixed, 0, fixed_);
  for (const auto& blocks : formula_.blocks) {
    auto& groups = random_.emplace_back();
    for (Index block = 0; block < std::ssize(blocks); ++block) add_groups(blocks[block], block, groups);
  }
  if (formula_.dispersion) add_groups(*formula_.dispersion, 0, dispersion_);
  if (formula_.zero) add_groups(*formula_.zero, 0, zero_);
}

ModelTerms::Atom ModelTerms::atom_of(const Expression& expression, Index& next) const {
  const CategoryCall call = category_call(expression);
  Atom atom{name_of(expression), call.value->input};
  if (Basis::suits(expression)) atom.columns = Basis(expression).columns();
  if (expression.calls("cbind")) atom.columns = std::ssize(expression.operands);
  if (atom.cell < 0) atom.cell = std::exchange(next, next + atom.columns);
  if (call.value->input >= 0) atom.levels = design_.variables[atom.cell].levels;
  if (atom.levels.empty() && design_.logical.contains(atom.name)) atom.levels = {"FALSE", "TRUE"};
  if (atom.levels.empty()) return atom;
  // A part may lack levels that others have. R passes over a listed level that no row has.
  const bool is_strict = !with_references_ && !call.lists_all;
  atom.order = level_order(atom.levels, call.first_levels, is_strict ? to_text(*call.value) : "");
  if (call.lists_all) std::ignore = level_order(call.first_levels, atom.levels, "the list in " + atom.name);
  if (call.contrasts == Contrasts::Treatment) return atom;
  atom.contrasts = contrast_columns(call, std::ssize(atom.levels));
  for (ContrastColumn& column : atom.contrasts) {
    const auto in_order = column.values;
    for (std::size_t k = 0; k < in_order.size(); ++k) column.values[atom.order[k]] = in_order[k];
  }
  atom.first_contrast = std::exchange(next, next + std::ssize(atom.contrasts));
  return atom;
}

std::vector<ModelTerms::Choice> ModelTerms::choices_of(const Atom& atom, bool has_reference) const {
  std::vector<Choice> choices;
  has_reference = has_reference && !with_references_;
  if (atom.levels.empty()) {
    for (Index k = 0; k < atom.columns; ++k)
      choices.push_back({atom.columns > 1 ? atom.name + std::to_string(k + 1) : atom.name, {atom.cell + k}});
  } else if (has_reference && !atom.contrasts.empty()) {
    for (Index k = 0; k < std::ssize(atom.contrasts); ++k)
      choices.push_back({atom.name + atom.contrasts[k].suffix, {atom.first_contrast + k}});
  } else {
    for (const Index level : std::span(atom.order).subspan(has_reference ? 1 : 0))
      choices.push_back({level_term(atom.name, atom.levels[level]), {atom.cell, level}});
  }
  return choices;
}

std::set<Index> ModelTerms::variables_of(const Group& group) const {
  if (design_.formula.empty()) return {group.atoms.begin(), group.atoms.end()};
  std::set<Index> inputs;
  for (const Index atom : group.atoms) add_inputs(formula_.atoms[atom], inputs);
  return inputs;
}

std::set<Index> ModelTerms::offset_variables() const {
  std::set<Index> inputs;
  for (const Expression& offset : formula_.offsets) add_inputs(offset, inputs);
  return inputs;
}

std::vector<std::string> ModelTerms::levels_of(Index variable) const {
  const auto atom = std::ranges::find(atoms_, variable, &Atom::cell);
  if (atom == atoms_.end()) return design_.variables[variable].levels;
  std::vector<std::string> levels;
  levels.reserve(atom->order.size());
  for (const Index level : atom->order) levels.push_back(atom->levels[level]);
  return levels;
}

std::pair<Index, std::vector<double>> ModelTerms::coding_of(const Factor& factor) const {
  for (const Atom& atom : atoms_) {
    const Index contrast = factor.variable - atom.first_contrast;
    if (contrast >= 0 && contrast < std::ssize(atom.contrasts))
      return {atom.cell, atom.contrasts[contrast].values};
    if (factor.level < 0 || atom.cell != factor.variable) continue;
    std::vector<double> values(atom.levels.size());
    values[factor.level] = 1;
    return {atom.cell, values};
  }
  return {factor.variable, {}};
}

// R's rule: a category in a product has a reference level if an earlier product holds the rest of this one.
// Without an intercept, the first category keeps all its levels.
void ModelTerms::add_groups(const Formula::Terms& terms, Index block, std::vector<Group>& groups) {
  if (terms.has_intercept)
    add_term(groups.emplace_back(Group{.name = kInterceptName, .block = block, .is_constant = true}),
             kInterceptName, {});
  bool has_constant = terms.has_intercept;
  for (auto product = terms.products.begin(); product != terms.products.end(); ++product) {
    Group group{.block = block, .atoms = *product};
    std::vector<std::pair<std::string, Term>> columns(1);
    for (const Index atom : *product) {
      Formula::Product rest = *product;
      std::erase(rest, atom);
      const auto holds_rest = [&](const Formula::Product& earlier) {
        return std::ranges::includes(earlier, rest);
      };
      const bool is_category = !atoms_[atom].levels.empty();
      const bool is_matrix = Basis::suits(formula_.atoms[atom]) || formula_.atoms[atom].calls("cbind");
      if (!is_category && !is_matrix) group.numbers.push_back(atom);
      group.is_constant = is_category && !has_constant && rest.empty();
      const bool has_reference = is_category && std::exchange(has_constant, true) &&
                                 (rest.empty() || std::any_of(terms.products.begin(), product, holds_rest));
      const auto choices = choices_of(atoms_[atom], has_reference);
      const std::string joint = group.name.empty() ? "" : ":";
      group.name += joint + atoms_[atom].name;
      if (std::ssize(known_) + std::ssize(columns) * std::ssize(choices) > diffs::kMostCoupledEffects) {
        throw DataError(fmt::format(
            "with '{}' the formula has more than {} coefficients; join rare levels, or leave it out",
            group.name, diffs::kMostCoupledEffects));
      }
      std::vector<std::pair<std::string, Term>> wider;
      for (std::size_t at = 0; at < choices.size() * columns.size(); ++at) {
        const Choice& choice = choices[at / columns.size()];
        const auto& [name, factors] = columns[at % columns.size()];
        wider.emplace_back(name + joint + choice.name, factors).second.push_back(choice.factor);
      }
      columns = std::move(wider);
    }
    for (auto& [name, factors] : columns) add_term(group, std::move(name), std::move(factors));
    groups.push_back(std::move(group));
  }
}

ModelTerms::Layout ModelTerms::layout() const {
  Layout found;
  for (std::size_t t = 0; t < random_.size(); ++t) {
    std::vector<std::string_view> parts;
    for (const Index column : formula_.groupings[t]) parts.emplace_back(formula_.groups[column]);
    diffs::Factor& factor = found.factors.emplace_back(diffs::Factor{{combined_name(parts)}, {}});
    for (const Group& group : random_[t]) {
      factor.terms.insert(factor.terms.end(), group.terms.begin(), group.terms.end());
      factor.blocks.resize(factor.terms.size(), group.block);
    }
    // Without a bar, the first term stands in for the varying ones, with a variance of 0.
    if (!formula_.has_effects && !fixed_[0].terms.empty()) {
      factor.terms = {fixed_[0].terms[0]};
      factor.blocks = {0};
    }
    if (factor.terms.empty())
      throw DataError("the varying categories have one level each, so no varying term is left");
  }
  const diffs::Factor domain = std::move(found.factors.front());
  found.factors.erase(found.factors.begin());
  found.terms.varying = domain.terms;

  std::unordered_set<std::string_view> global;
  for (const Group& group : fixed_) global.insert(group.terms.begin(), group.terms.end());
  for (Index k = 0; k < domain.width(); ++k) {
    found.structure.blocks.emplace(domain.terms[k], domain.blocks[k]);
    if (global.erase(domain.terms[k]) == 0) found.structure.zero_mean.insert(domain.terms[k]);
  }
  for (const Group& group : fixed_)
    std::ranges::copy_if(group.terms, std::back_inserter(found.terms.global),
                         [&](const std::string& term) { return global.contains(term); });
  const bool is_diagonal =
      domain.width() > 1 && std::ranges::adjacent_find(domain.blocks) == domain.blocks.end();
  if (!design_.formula.empty())
    found.structure.covariance = is_diagonal ? diffs::Covariance::Diagonal : diffs::Covariance::Unstructured;
  found.structure.has_effects = formula_.has_effects;
  for (const Group& group : dispersion_)
    std::ranges::copy(group.terms, std::back_inserter(found.structure.dispersion));
  for (const Group& group : zero_) std::ranges::copy(group.terms, std::back_inserter(found.structure.zero));
  if (formula_.visit >= 0) found.structure.visits = design_.variables[formula_.visit].levels;
  return found;
}

std::vector<Term> ModelTerms::factors_of(std::span<const std::string> terms) const {
  std::vector<Term> factors;
  for (const std::string& term : terms) {
    // A dispersion may have the intercept that the mean lacks.
    if (!known_.contains(term) && term != kInterceptName)
      throw DataError(fmt::format("the model's term '{}' comes from no column", term));
    factors.push_back(known_.contains(term) ? known_.at(term) : Term());
  }
  return factors;
}

std::vector<Term> ModelTerms::factors_of(const diffs::Terms& terms) const {
  auto names = terms.global;
  names.insert(names.end(), terms.varying.begin(), terms.varying.end());
  return factors_of(names);
}

TermValues ModelTerms::evaluate(std::span<const Cells> variables, Arithmetic& arithmetic) const {
  TermValues found{{variables.begin(), variables.end()}};
  found.cells.resize(design_.variables.size());
  for (std::size_t k = 0; k < atoms_.size(); ++k) {
    const Atom& atom = atoms_[k];
    const Expression& value = *category_call(formula_.atoms[k]).value;
    if (Basis::suits(value)) {
      std::ranges::move(arithmetic.columns(value), std::back_inserter(found.computed));
    } else if (value.calls("cbind")) {
      for (const Expression& column : value.operands) found.computed.push_back(arithmetic.values(column));
    } else if (value.input < 0) {
      found.computed.push_back(arithmetic.values(value));
    }
    const Cells levels = value.input < 0 ? found.computed.back() : variables[atom.cell];
    if (design_.logical.contains(atom.name) && value.input >= 0 &&
        design_.variables[atom.cell].levels.empty() && !std::ranges::all_of(levels, is_truth))
      throw DataError(fmt::format("column '{}' holds TRUE and FALSE, and also other numbers", atom.name));
    for (const ContrastColumn& contrast : atom.contrasts) {
      std::ranges::transform(levels, std::back_inserter(found.computed.emplace_back()), [&](double level) {
        return level >= 0 ? contrast.values[static_cast<std::size_t>(level)] : NAN;
      });
    }
  }
  found.cells.insert(found.cells.end(), found.computed.begin(), found.computed.end());
  for (const Expression& offset : formula_.offsets) {
    const auto values = arithmetic.values(offset);
    found.offsets.resize(values.size());
    std::ranges::transform(found.offsets, values, found.offsets.begin(), std::plus());
  }
  return found;
}

SparseCoder::SparseCoder(std::span<const Term> terms) {
  if (!suits(terms)) throw DataError("the model's sparse terms are not the levels of one term");
  categories_ = cells_of(terms[0], true);
  numbers_ = cells_of(terms[0], false);
  for (Index k = 0; k < std::ssize(terms); ++k) {
    std::vector<Index> levels;
    for (const Factor& factor : terms[k]) {
      if (factor.level >= 0) levels.push_back(factor.level);
    }
    term_of_.emplace(std::move(levels), k);
  }
}

bool SparseCoder::suits(std::span<const Term> terms) {
  return !terms.empty() && std::ranges::all_of(terms, [&](const Term& term) {
    return std::ranges::equal(term, terms[0], {}, &Factor::variable, &Factor::variable);
  });
}

std::pair<Index, double> SparseCoder::entry(std::span<const Cells> cells, Index row) const {
  std::vector<Index> levels;
  levels.reserve(categories_.size());
  for (const Index variable : categories_) levels.push_back(static_cast<Index>(cells[variable][row]));
  const auto found = term_of_.find(levels);
  double value = 1;
  for (const Index variable : numbers_) value *= cells[variable][row];
  return {found == term_of_.end() ? -1 : found->second, value};
}

std::string combined_name(std::span<const std::string_view> parts) {
  if (parts.size() <= 1) return parts.empty() ? "" : std::string(parts[0]);
  std::string name;
  for (const std::string_view part : parts) {
    // So that a:b with c differs from a with b:c.
    for (const char byte : part) name.append(byte == ':' || byte == '\\' ? "\\" : "").push_back(byte);
    name.push_back(':');
  }
  name.pop_back();
  return name;
}

std::vector<std::string> parts_of_name(std::string_view name, std::size_t count) {
  std::vector<std::string> parts(1);
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name[at] == ':') {
      parts.emplace_back();
    } else {
      parts.back().push_back(name[name[at] == '\\' && at + 1 < name.size() ? ++at : at]);
    }
  }
  if (parts.size() != count)
    throw DataError(fmt::format("'{:.60}' does not name a level of each grouping column", name));
  return parts;
}

bool has_cells(const Design& design) {
  return !design.formula.empty() && parse_formula(design.formula).groupings.size() > 1;
}

diffs::Terms all_terms(const Design& design) {
  auto [terms, structure, factors] = ModelTerms(design, true).layout();
  for (const diffs::Factor& factor : factors) {
    for (const std::string& term : factor.terms) {
      std::erase(terms.global, term);
      if (std::ranges::count(terms.varying, term) == 0) terms.varying.push_back(term);
    }
  }
  return terms;
}

FormulaColumns formula_columns(const std::string& formula, const std::string& dispersion,
                               const std::string& zero) {
  const Formula parsed = parse_formula(formula, nullptr, {dispersion, zero});
  FormulaColumns columns{{}, parsed.groups, parsed.has_effects};
  for (const Formula::Input& input : parsed.inputs)
    (input.is_factor ? columns.labels : columns.values).push_back(input.column);
  return columns;
}

}  // namespace hetra::io
