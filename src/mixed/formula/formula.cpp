#include "mixed/formula/formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "mixed/formula/arithmetic.hpp"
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

template <class Values, class Value>
Index place_in(Values& values, const Value& wanted) {
  const Index place = std::ranges::find(values, wanted) - values.begin();
  if (place == std::ssize(values)) values.push_back(wanted);
  return place;
}

bool is_bar(const Expression& expression) { return expression.is("|") || expression.is("||"); }

class Interpreter {
 public:
  Interpreter(std::string_view text, const std::function<std::string(const std::string&)>& spell)
      : text_(text), spell_(spell) {}

  Formula run() {
    Expression tree = parse_syntax(text_);
    formula_.fixed = settled(expand(tree.operands[1], true));
    if (bars_.empty())
      reject(text_.size(),
             "a bar must name the domain, as in y ~ x + (1 | station) or y ~ x + (1 + x | station)");
    for (Expression* bar : bars_) take_bar(*bar);
    take_response(tree.operands[0]);
    formula_.text = to_text(tree);
    return std::move(formula_);
  }

 private:
  [[noreturn]] void reject(std::size_t at, std::string_view problem) const {
    throw InvalidArgument(with_place(problem, text_, at));
  }

  void spell_column(Expression& name) const {
    if (name.text == ".") reject(name.at, "a dot for all other columns is not supported; list them");
    try {
      if (spell_) name.text = spell_(name.text);
    } catch (const DataError& error) {
      throw DataError(with_place(error.what(), text_, name.at));
    }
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
    if (call.operands.size() != 1 || call.operands[0].kind != Kind::Name)
      reject(call.at, call.text + " takes the name of one column");
    return call.operands[0];
  }

  /// Checks an expression that stands for a number.
  void take_value(Expression& value) {
    if (value.kind == Kind::Name) return take_column(value, false);
    if (value.kind == Kind::Number && std::isnan(number_in(value.text)))
      reject(value.at, "the number is out of range");
    if (value.is(":") || value.is("=") || is_bar(value))
      reject(value.at, fmt::format("'{}' is not arithmetic", value.text));
    if (value.kind == Kind::Call && !is_elementary(value.text) && !value.calls("scale")) {
      const bool is_known =
          is_factor_call(value) || value.calls("poly") || value.calls("offset") || value.calls("cbind");
      reject(value.at,
             is_known
                 ? value.text + " cannot stand here"
                 : fmt::format(
                       "there is no function '{}'; a formula has {}scale, poly, factor, offset and cbind",
                       value.text, elementary_names()));
    }
    if (value.kind == Kind::Call && value.operands.size() > 1)
      reject(value.at, value.text + " takes one argument");
    for (Expression& operand : value.operands) take_value(operand);
  }

  Index take_atom(Expression& atom) {
    if (is_factor_call(atom)) {
      take_column(column_of(atom), true);
    } else if (atom.calls("poly")) {
      if (!polynomial_of(atom))
        reject(atom.at, "poly takes a value, a degree from 1 to 25, and perhaps raw = TRUE");
      take_value(atom.operands[0]);
    } else {
      take_value(atom);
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
    if (std::string_view("+-*/:").find(node.text) == std::string_view::npos)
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
    TermSet nest{{Product()}};
    for (std::size_t k = 0; node.text == "/" && k < left.products.size(); ++k)
      nest.products[0] = united(nest.products[0], left.products[k]);
    const auto products =
        adds ? std::vector<Product>() : crossed(node.text == "/" ? nest : left, right, node);
    if (node.text == ":") left.products.clear();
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
    if (node.kind == Kind::Name || is_factor_call(node)) {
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
    } else if (is_factor_call(response)) {
      take_column(column_of(response), true);
    } else {
      take_value(response);
    }
    if (std::ranges::count(atom_texts_, to_text(response)) > 0)
      reject(response.at, "the response cannot also be a term");
    formula_.response = response;
  }

  std::string_view text_;
  const std::function<std::string(const std::string&)>& spell_;
  Formula formula_;
  std::vector<std::string> atom_texts_;
  std::vector<Expression*> bars_;
  std::vector<std::set<Index>> grouping_sets_;
  std::size_t crossings_ = 0;
  bool reads_outcomes_ = false;
};

}  // namespace

Formula parse_formula(std::string_view text, const std::function<std::string(const std::string&)>& spell) {
  return Interpreter(text, spell).run();
}

}  // namespace hetra::io
