#include "mixed/formula/formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "hetra/spelling.hpp"
#include "mixed/formula/arithmetic.hpp"
#include "mixed/formula/bases.hpp"
#include "mixed/formula/categories.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

using Kind = Expression::Kind;
using Product = Formula::Product;

// Crossing n columns gives 2^n products.
constexpr std::size_t kMostProducts = 2000;
constexpr std::size_t kMostFactors = 32;

/// Terms while they are expanded. The intercept is set only where the formula says so.
struct TermSet {
  std::vector<Product> products;
  std::optional<bool> intercept;
};

Product united(const Product& one, const Product& other) {
  Product both;
  std::ranges::set_union(one, other, std::back_inserter(both));
  return both;
}

/// The one product of all their atoms.
TermSet nest_of(const TermSet& terms) {
  TermSet nest{{Product()}};
  for (const Product& product : terms.products) nest.products[0] = united(nest.products[0], product);
  return nest;
}

template <class Values, class Value>
Index place_in(Values& values, const Value& wanted) {
  const Index place = std::ranges::find(values, wanted) - values.begin();
  if (place == std::ssize(values)) values.push_back(wanted);
  return place;
}

bool is_bar(const Expression& expression) { return expression.is("|") || expression.is("||"); }

/// The parts of a tree are found through const references, and are the interpreter's to mark.
Expression& own(const Expression& part) { return const_cast<Expression&>(part); }  // NOLINT(*-const-cast)

bool names(const Expression& expression, const std::string& column) {
  return (expression.input >= 0 && expression.text == column) ||
         std::ranges::any_of(expression.operands,
                             [&](const Expression& each) { return names(each, column); });
}

bool is_dot(const Expression& node) { return node.kind == Kind::Name && node.text == "."; }

bool has_dot(const Expression& node) { return is_dot(node) || std::ranges::any_of(node.operands, has_dot); }

class Interpreter {
 public:
  Interpreter(std::string_view text, const Header* header) : text_(text), header_(header) {}

  Formula run(const FormulaParts& parts) {
    try {
      return interpret(parse_syntax(text_), parts);
    } catch (const FormulaFault& fault) {
      reject(fault.at, fault.problem);
    }
  }

 private:
  Formula interpret(Expression tree, const FormulaParts& parts) {
    Expression& right = tree.operands[1];
    // R would take all of a sum for the bar's terms, and leave no fixed one.
    if (is_bar(right) && !right.operands[0].is("+")) right = {Kind::Brackets, "(", right.at, {right}};
    if (has_dot(right)) expand_dots(tree);
    formula_.fixed = settled(expand(right, true));
    for (Expression* bar : bars_) take_bar(*bar);
    if (bars_.empty()) take_lone_domain(parts.domain);
    if (!parts.dispersion.empty()) formula_.dispersion = beside(parts.dispersion, formula_.dispersion_text);
    if (!parts.zero.empty()) formula_.zero = beside(parts.zero, formula_.zero_text);
    if (!parts.visits.empty()) {
      formula_.visit = std::ssize(formula_.inputs);
      formula_.inputs.push_back({spelt_column(parts.visits), true});
    }
    take_response(tree.operands[0]);
    formula_.text = to_text(tree);
    return std::move(formula_);
  }

  [[nodiscard]] std::string spelt_column(const std::string& name) const {
    return header_ != nullptr && header_->spell ? header_->spell(name) : name;
  }

  void take_lone_domain(const std::string& domain) {
    if (!formula_.fixed.has_intercept && formula_.fixed.products.empty())
      reject(text_.size(), "the formula has no term");
    formula_.has_effects = false;
    formula_.blocks.resize(1);
    formula_.groupings.resize(1);
    if (domain.empty()) return;
    formula_.groups = {spelt_column(domain)};
    formula_.groupings[0] = {0};
  }

  /// Faults are then at places in this text.
  Formula::Terms beside(std::string_view text, std::string& as_spelt) {
    const std::string_view own = std::exchange(text_, text);
    Expression tree = parse_terms(text);
    const std::size_t bars = bars_.size();
    const std::size_t offsets = formula_.offsets.size();
    const Formula::Terms terms = is_dot(tree) ? formula_.fixed : settled(expand(tree, true));
    if (bars_.size() > bars || formula_.offsets.size() > offsets)
      reject(0, "the zeros and the dispersion take fixed terms, and no random effect or offset");
    if (!terms.has_intercept && terms.products.empty()) reject(0, "no term is left");
    as_spelt = "~ " + to_text(tree);
    text_ = own;
    return terms;
  }

  [[noreturn]] void reject(std::size_t at, std::string_view problem) const {
    throw InvalidArgument(with_place(problem, text_, at));
  }

  void spell_column(Expression& name) const {
    try {
      if (header_ != nullptr && header_->spell) name.text = header_->spell(name.text);
    } catch (const DataError& error) {
      throw DataError(with_place(error.what(), text_, name.at));
    }
  }

  /// A dot is the sum of all columns that the response does not use. One that is then subtracted is not even
  /// read.
  void expand_dots(Expression& tree) const {
    Expression response = tree.operands[0];
    Interpreter(text_, header_).take_response(response);
    auto columns = header_ != nullptr ? header_->columns : std::vector<std::string>{"*"};
    std::erase_if(columns, [&](const std::string& column) { return names(response, column); });
    for (Expression* sum = &tree.operands[1]; sum->is("+") || sum->is("-");) {
      Expression& last = sum->operands[1];
      if (!sum->is("-") || last.kind != Kind::Name || !has_plain_dot(sum->operands[0])) {
        sum = sum->operands.data();
        continue;
      }
      spell_column(last);
      std::erase(columns, last.text);
      *sum = Expression(sum->operands[0]);
    }
    replace_dots(tree.operands[1], columns);
  }

  static bool has_plain_dot(const Expression& sum) {
    return is_dot(sum) || (sum.is("+") && is_dot(sum.operands[1])) ||
           ((sum.is("+") || sum.is("-")) && has_plain_dot(sum.operands[0]));
  }

  void replace_dots(Expression& node, const std::vector<std::string>& columns) const {
    if (!is_dot(node)) {
      for (Expression& operand : node.operands) replace_dots(operand, columns);
      return;
    }
    if (columns.empty()) reject(node.at, "no column is left for the dot");
    if (columns.size() > kMostProducts / 4)
      reject(node.at, fmt::format("a dot may stand for at most {} columns", kMostProducts / 4));
    Expression sum{Kind::Name, columns[0], node.at};
    for (std::size_t k = 1; k < columns.size(); ++k) {
      Expression longer{Kind::Operator, "+", node.at};
      longer.operands.push_back(std::move(sum));
      longer.operands.push_back({Kind::Name, columns[k], node.at});
      sum = std::move(longer);
    }
    node = {Kind::Brackets, "(", node.at, {sum}};
  }

  void take_column(Expression& name, bool is_factor) {
    spell_column(name);
    auto& inputs = formula_.inputs;
    name.input = std::ranges::find_if(inputs,
                                      [&](const Formula::Input& input) {
                                        return input.column == name.text && input.is_factor == is_factor;
                                      }) -
                 inputs.begin();
    if (name.input == std::ssize(inputs)) inputs.push_back({name.text, is_factor, reads_outcomes_});
  }

  Expression& column_of(Expression& call) const {
    const Expression& value = *category_call(call).value;
    if (value.kind != Kind::Name) reject(call.at, call.text + " takes the name of one column");
    return own(value);
  }

  [[nodiscard]] bool is_constant(const Expression& name) const {
    return (name.text == "pi" || name.text == "TRUE" || name.text == "FALSE") && header_ != nullptr &&
           std::ranges::count(header_->columns, name.text) == 0;
  }

  void take_basis(const Basis& basis) {
    formula_.has_bases = formula_.has_bases || basis.constants() > 0;
    take_value(own(basis.value()));
  }

  /// The calls by which nlme, lme4 and glmmTMB ask for what is not fitted here.
  void refuse_other_models(const Expression& call) const {
    if (call.text.starts_with("SS"))
      reject(call.at, "nonlinear models are not fitted; a spline such as ns(x, 3) can follow a curve");
    const bool has_bar =
        call.text != "I" && is_bar(call.operands[0]) && !is_condition(call.operands[0].operands[0]);
    if (!has_bar && !call.text.starts_with("cor")) return;
    static const std::set<std::string> spatial{"exp",     "gau",    "mat",      "corExp",
                                               "corGaus", "corLin", "corRatio", "corSpher"};
    if (spatial.contains(call.text)) reject(call.at, "spatial correlation is not fitted");
    if (call.text == "corARMA" || call.text == "toep")
      reject(call.at, "ARMA noise is not fitted, only AR(1) and unstructured");
    reject(call.at,
           fmt::format(
               "a bar takes no function such as {}. (x | g) is unstructured and (x || g) diagonal, and {} "
               "correlates the noise over time",
               call.text, spelt("errors")));
  }

  void take_call(Expression& call) {
    refuse_other_models(call);
    if (Basis::suits(call) && Basis(call).is_value()) return take_basis(Basis(call));
    if (is_elementary(call.text)) {
      const Arguments arguments = call.calls("log") ? Arguments(call, {"x", "base"}) : Arguments(call, {"x"});
      if (arguments.numbers("base").size() > 1) reject(call.at, "log takes one base");
      return take_value(own(arguments.first()));
    }
    if (is_category_call(call) || Basis::suits(call) || call.calls("offset") || call.calls("cbind") ||
        call.calls("c"))
      reject(call.at, call.text + " cannot stand here");
    reject(call.at,
           fmt::format(
               "there is no function '{}'; a formula has {}scale, mean, sd, median, poly, ns, bs, factor, "
               "ordered, relevel, C, dummy, offset and cbind",
               call.text, elementary_names()));
  }

  /// Checks an expression that stands for a number.
  void take_value(Expression& value, bool is_arithmetic = true) {
    if (value.kind == Kind::Name && is_constant(value)) value.kind = Kind::Number;
    if (value.kind == Kind::Name) {
      take_column(value, false);
      formula_.inputs[value.input].is_number |= is_arithmetic;
      return;
    }
    if (const LevelTest test = level_test(value); test.value != nullptr) {
      std::ignore = words_of(*test.levels);
      return take_value(own(*test.value), false);
    }
    if (value.kind == Kind::Call) return take_call(value);
    if (value.kind == Kind::Text)
      reject(value.at,
             "text in quotes is a level, as in I(sex == \"F\"); a column's name goes in backquotes, as in "
             "`my column`");
    if (value.kind == Kind::Number && std::isnan(number_of(value)))
      reject(value.at, "the number is out of range");
    if (value.is(":") || value.is("=") || value.is("||"))
      reject(value.at, fmt::format("'{}' is not arithmetic", value.text));
    for (Expression& operand : value.operands) take_value(operand);
  }

  Index take_atom(Expression& atom) {
    if (is_category_call(atom) && !is_condition(*category_call(atom).value)) {
      take_column(column_of(atom), true);
    } else if (Basis::suits(atom)) {
      take_basis(Basis(atom));
    } else if (atom.calls("cbind")) {
      for (Expression& column : atom.operands) take_value(column);
    } else if (atom.kind == Kind::Name) {
      take_column(atom, false);
    } else {
      take_value(own(*category_call(atom).value));
    }
    const Index place = place_in(atom_texts_, to_text(atom));
    if (place == std::ssize(formula_.atoms)) formula_.atoms.push_back(atom);
    return place;
  }

  /// Appends those that are new.
  void add(TermSet& terms, const std::vector<Product>& more, const Expression& where) const {
    std::set<Product> known(terms.products.begin(), terms.products.end());
    for (const Product& product : more) {
      if (known.insert(product).second) terms.products.push_back(product);
    }
    if (terms.products.size() > kMostProducts) reject_size(where);
  }

  [[noreturn]] void reject_size(const Expression& where) const {
    reject(where.at, fmt::format("the formula expands to more than {} terms", kMostProducts));
  }

  [[nodiscard]] std::vector<Product> crossed(const TermSet& left, const TermSet& right,
                                             const Expression& where) {
    crossings_ += left.products.size() * right.products.size();
    if (crossings_ > 100 * kMostProducts) reject_size(where);
    std::vector<Product> products;
    for (const Product& one : left.products) {
      for (const Product& other : right.products) products.push_back(united(one, other));
    }
    return products;
  }

  TermSet expand_power(Expression& power) {
    const double degree = number_in(to_text(power.operands[1]));
    if (!(degree >= 1) || degree != std::floor(degree)) reject(power.at, "a whole number must follow ^");
    const TermSet base = expand(power.operands[0], false);
    // R would read it as the term itself, which nobody means.
    if (base.products.size() == 1)
      reject(power.at, "^ crosses terms; for a power write I(x^2) or poly(x, 2)");
    TermSet terms = base;
    for (Index k = 1; static_cast<double>(k) < degree && k < std::ssize(base.products); ++k)
      add(terms, crossed(terms, base, power), power);
    return terms;
  }

  TermSet expand_operator(Expression& node, bool is_summand) {
    if (node.is("^")) return expand_power(node);
    if (is_bar(node))
      reject(node.at, "a bar and its terms go in brackets of their own, as in y ~ x + (1 | station)");
    if (!node.is("%in%") && std::string_view("+-*/:").find(node.text) == std::string_view::npos)
      reject(node.at, fmt::format("'{}' cannot join terms; arithmetic goes inside I()", node.text));
    const bool adds = node.text == "+";
    TermSet left = node.operands.size() == 2
                       ? expand(node.operands[0], is_summand && (adds || node.text == "-"))
                       : TermSet();
    const TermSet right = expand(node.operands.back(), is_summand && adds);
    if (right.intercept) left.intercept = *right.intercept != (node.text == "-");
    if (node.text == "-") {
      const std::set<Product> removed(right.products.begin(), right.products.end());
      std::erase_if(left.products, [&](const Product& product) { return removed.contains(product); });
      return left;
    }
    const auto products =
        adds ? std::vector<Product>()
             : crossed(node.is("/") ? nest_of(left) : left, node.is("%in%") ? nest_of(right) : right, node);
    if (node.is(":") || node.is("%in%")) left.products.clear();
    if (adds || node.text == "*") add(left, right.products, node);
    add(left, products, node);
    return left;
  }

  /// Bars and offsets may be summands of the whole right side, and nothing else.
  TermSet expand(Expression& node, bool is_summand) {
    if (node.kind == Kind::Operator) return expand_operator(node, is_summand);
    if (node.kind == Kind::Number) {
      const double number = number_in(node.text);
      if (number != 0 && number != 1)
        reject(node.at, "only 0 and 1 can be terms; arithmetic goes inside I()");
      return {{}, number == 1};
    }
    const bool is_effect = node.kind == Kind::Brackets && is_bar(node.operands[0]);
    if (node.kind == Kind::Brackets && !is_effect && is_condition(node.operands[0]) &&
        !node.operands[0].is("%in%") && node.operands[0].kind == Kind::Operator)
      return {{{take_atom(node.operands[0])}}};
    if (!is_effect && !node.calls("offset"))
      return node.kind == Kind::Brackets ? expand(node.operands[0], is_summand)
                                         : TermSet{{{take_atom(node)}}};
    if (!is_summand) reject(node.at, "a bar or an offset can only be added to the other terms, with +");
    if (node.operands.size() > 1) reject(node.at, "offset takes one argument");
    if (is_effect) {
      bars_.push_back(node.operands.data());
    } else {
      take_value(node.operands[0]);
      formula_.offsets.push_back(node.operands[0]);
    }
    return {};
  }

  static Formula::Terms settled(TermSet terms) {
    std::ranges::stable_sort(terms.products, {}, &Product::size);
    return {terms.intercept.value_or(true), std::move(terms.products)};
  }

  /// The columns of each grouping, from the finest. a/b is b within a, and then a.
  std::vector<std::vector<std::string>> groupings_in(Expression& node) {
    if (node.kind == Kind::Brackets) return groupings_in(node.operands[0]);
    if (node.kind == Kind::Name || is_category_call(node)) {
      Expression& name = node.kind == Kind::Name ? node : column_of(node);
      spell_column(name);
      return {{name.text}};
    }
    if (!node.is("/") && !node.is(":"))
      reject(node.at, "after a bar comes a column, a:b for two combined, or a/b for b within a");
    const auto left = groupings_in(node.operands[0]);
    auto right = groupings_in(node.operands[1]);
    if (node.is(":") && left.size() + right.size() > 2)
      reject(node.at, "':' combines columns, not nested factors");
    if (left[0].size() + right[0].size() > kMostFactors) reject_factors(node);
    for (auto& columns : right)
      columns.insert(node.is(":") ? columns.begin() : columns.end(), left[0].begin(), left[0].end());
    if (node.is("/")) right.insert(right.end(), left.begin(), left.end());
    return right;
  }

  [[noreturn]] void reject_factors(const Expression& where) const {
    reject(where.at, fmt::format("a formula may have at most {} grouping factors", kMostFactors));
  }

  void take_bar(Expression& bar) {
    const Formula::Terms terms = settled(expand(bar.operands[0], false));
    if (!terms.has_intercept && terms.products.empty()) reject(bar.at, "no term is left before this bar");
    for (const auto& columns : groupings_in(bar.operands[1])) {
      std::vector<Index> grouping;
      for (const std::string& column : columns) place_in(grouping, place_in(formula_.groups, column));
      const Index place = place_in(grouping_sets_, std::set(grouping.begin(), grouping.end()));
      if (place == std::ssize(formula_.groupings)) formula_.groupings.push_back(grouping);
      if (formula_.groupings.size() > kMostFactors) reject_factors(bar);
      formula_.blocks.resize(formula_.groupings.size());
      add_blocks(terms, bar, formula_.blocks[place]);
    }
  }

  void add_blocks(const Formula::Terms& terms, const Expression& bar,
                  std::vector<Formula::Terms>& blocks) const {
    for (const Formula::Terms& earlier : blocks) {
      if ((earlier.has_intercept && terms.has_intercept) ||
          std::ranges::find_first_of(earlier.products, terms.products) != earlier.products.end())
        reject(bar.at, "an earlier bar has one of these effects; (0 + x | station) leaves the intercept out");
    }
    if (bar.is("|")) return blocks.push_back(terms);
    if (terms.has_intercept) blocks.emplace_back();
    for (const Product& product : terms.products) blocks.push_back({false, {product}});
  }

  void take_response(Expression& response) {
    reads_outcomes_ = true;
    if (response.calls("cbind")) {
      if (response.operands.size() != 2) reject(response.at, "cbind takes the successes and the failures");
      for (Expression& count : response.operands) take_value(count);
    } else if (is_category_call(response)) {
      take_column(column_of(response), true);
    } else {
      take_value(response);
    }
    if (std::ranges::count(atom_texts_, to_text(response)) > 0)
      reject(response.at, "the response cannot also be a term");
    formula_.response = response;
  }

  std::string_view text_;
  const Header* header_;
  Formula formula_;
  std::vector<std::string> atom_texts_;
  std::vector<Expression*> bars_;
  std::vector<std::set<Index>> grouping_sets_;
  std::size_t crossings_ = 0;
  bool reads_outcomes_ = false;
};

}  // namespace

Formula parse_formula(std::string_view text, const Header* header, const FormulaParts& parts) {
  return Interpreter(text, header).run(parts);
}

}  // namespace hetra::io
