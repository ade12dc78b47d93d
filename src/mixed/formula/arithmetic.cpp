#include "mixed/formula/arithmetic.hpp"

#include <fmt/format.h>

#include <cmath>

#include "mixed/formula/bases.hpp"
#include "mixed/formula/categories.hpp"

namespace hetra::io {
namespace {

const std::map<std::string_view, double (*)(double)>& elementary_functions() {
  static const std::map<std::string_view, double (*)(double)> functions{
      {"I", [](double x) { return x; }},
      {"abs", [](double x) { return std::abs(x); }},
      {"as.numeric", [](double x) { return x; }},
      {"ceiling", [](double x) { return std::ceil(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"exp", [](double x) { return std::exp(x); }},
      {"floor", [](double x) { return std::floor(x); }},
      {"log", [](double x) { return std::log(x); }},
      {"log10", [](double x) { return std::log10(x); }},
      {"log1p", [](double x) { return std::log1p(x); }},
      {"log2", [](double x) { return std::log2(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"sqrt", [](double x) { return std::sqrt(x); }},
      {"tan", [](double x) { return std::tan(x); }}};
  return functions;
}

const std::map<std::string_view, double (*)(double, double)>& binary_operators() {
  static const std::map<std::string_view, double (*)(double, double)> operators{
      {"+", [](double a, double b) { return a + b; }},
      {"-", [](double a, double b) { return a - b; }},
      {"*", [](double a, double b) { return a * b; }},
      {"/", [](double a, double b) { return a / b; }},
      {"^", [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); }},
      {"%/%", [](double a, double b) { return std::floor(a / b); }},
      {"%%", [](double a, double b) { return a - b * std::floor(a / b); }},
      {"&", [](double a, double b) { return a != 0 && b != 0 ? 1.0 : 0.0; }},
      {"|", [](double a, double b) { return a != 0 || b != 0 ? 1.0 : 0.0; }},
      {"<", [](double a, double b) { return a < b ? 1.0 : 0.0; }},
      {"<=", [](double a, double b) { return a <= b ? 1.0 : 0.0; }},
      {">", [](double a, double b) { return a > b ? 1.0 : 0.0; }},
      {">=", [](double a, double b) { return a >= b ? 1.0 : 0.0; }},
      {"==", [](double a, double b) { return a == b ? 1.0 : 0.0; }},
      {"!=", [](double a, double b) { return a != b ? 1.0 : 0.0; }}};
  return operators;
}

void list_columns(const Expression& expression, std::map<Index, std::string>& columns) {
  if (expression.input >= 0) columns.emplace(expression.input, expression.text);
  for (const Expression& operand : expression.operands) list_columns(operand, columns);
}

}  // namespace

bool is_elementary(std::string_view function) { return elementary_functions().contains(function); }

std::string elementary_names() {
  std::string names;
  for (const auto& [name, function] : elementary_functions()) names.append(name).append(", ");
  return names;
}

LevelTest level_test(const Expression& expression) {
  if (expression.calls("dummy")) {
    const Arguments arguments(expression, {"f", "levelsToKeep"});
    const Expression* level = arguments.find("levelsToKeep");
    if (level == nullptr || words_of(*level).size() != 1)
      throw FormulaFault{expression.at, "dummy takes a column and one level, as in dummy(sex, \"F\")"};
    return {&arguments.first(), level};
  }
  if (!expression.is("%in%") && !expression.is("==") && !expression.is("!=")) return {};
  const Expression* sides = expression.operands.data();
  if (expression.is("%in%") || sides[1].kind == Expression::Kind::Text) return {sides, sides + 1};
  return sides[0].kind == Expression::Kind::Text ? LevelTest{sides + 1, sides} : LevelTest();
}

double Arithmetic::checked(double value, const Expression& expression, Index row) const {
  if (std::isfinite(value)) return value;
  if (row >= strict_rows_ || (!weights_.empty() && weights_[row] == 0)) return NAN;
  std::map<Index, std::string> columns;
  list_columns(expression, columns);
  std::string where;
  for (const auto& [input, name] : columns)
    where += fmt::format(" {} {} is {}", where.empty() ? "where" : "and", name, cells_[input][row]);
  throw DataError(fmt::format("{} is not a finite number{}", to_text(expression), where));
}

std::vector<double> Arithmetic::column(const Expression& name) const {
  const auto& levels = design_.variables[name.input].levels;
  if (levels.empty()) return {cells_[name.input].begin(), cells_[name.input].end()};
  throw DataError(
      fmt::format("column '{}' is a category, with levels such as '{:.60}', but must hold numbers here",
                  name.text, levels[0]));
}

std::vector<double> Arithmetic::are_among(const Expression& expression, const LevelTest& test) {
  const Index input = test.value->input;
  const bool is_category = input >= 0 && !design_.variables[input].levels.empty();
  std::vector<double> wanted;
  for (const std::string& word : words_of(*test.levels)) {
    // A level that no row has is most likely mistyped.
    wanted.push_back(is_category ? static_cast<double>(level_order(design_.variables[input].levels, {word},
                                                                   "column '" + test.value->text + "'")[0])
                                 : number_of({.text = word}));
    if (std::isnan(wanted.back()))
      throw DataError(
          fmt::format("{} holds numbers, and is compared with '{:.60}'", to_text(*test.value), word));
  }
  auto found = is_category ? std::vector(cells_[input].begin(), cells_[input].end()) : values(*test.value);
  for (double& value : found) {
    if (!std::isnan(value)) value = (std::ranges::count(wanted, value) > 0) != expression.is("!=") ? 1 : 0;
  }
  return found;
}

std::vector<double> Arithmetic::values(const Expression& expression) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::Number) return std::vector(rows_, number_of(expression));
  if (expression.kind == Kind::Name) return column(expression);
  if (const LevelTest test = level_test(expression); test.value != nullptr)
    return are_among(expression, test);
  if (Basis::suits(expression)) return std::move(columns(expression)[0]);
  std::vector<double> found;
  const auto apply = [&](const Expression& operand, const auto& function) {
    found = values(operand);
    for (Index i = 0; i < rows_; ++i) {
      if (!std::isnan(found[i])) found[i] = function(i);
    }
  };
  if (expression.kind == Kind::Call) {
    const Arguments arguments(expression, {"x", "base"});
    const double unit = arguments.find("base") != nullptr ? std::log(arguments.numbers("base")[0]) : 1;
    apply(arguments.first(), [&, function = elementary_functions().at(expression.text)](Index i) {
      return checked(function(found[i]) / unit, expression, i);
    });
  } else if (expression.operands.size() == 2) {
    apply(expression.operands[0], [&, right = values(expression.operands[1]),
                                   function = binary_operators().at(expression.text)](Index i) {
      return std::isnan(right[i]) ? NAN : checked(function(found[i], right[i]), expression, i);
    });
  } else if (expression.is("!", 1)) {
    apply(expression.operands[0], [&](Index i) { return found[i] == 0 ? 1.0 : 0.0; });
  } else {
    apply(expression.operands[0],
          [&, sign = expression.is("-", 1) ? -1 : 1](Index i) { return sign * found[i]; });
  }
  return found;
}

std::vector<std::vector<double>> Arithmetic::columns(const Expression& call) {
  const Basis basis(call);
  const auto x = values(basis.value());
  const std::string name = to_text(call);
  std::span<const double> constants;
  if (basis.constants() > 0) {
    if (!bases_.contains(name) || std::ssize(bases_.at(name)) != basis.constants()) {
      if (ranks_ == nullptr) throw DataError(fmt::format("the model lacks the constants of {}", name));
      bases_[name] = basis.fit(*ranks_, x);
    }
    constants = bases_.at(name);
  }
  std::vector found(basis.columns(), std::vector<double>(rows_, NAN));
  std::vector<double> row(basis.columns());
  for (Index i = 0; i < rows_; ++i) {
    if (std::isnan(x[i])) continue;
    basis.evaluate(constants, x[i], row);
    for (std::size_t k = 0; k < row.size(); ++k) found[k][i] = checked(row[k], call, i);
  }
  return found;
}

}  // namespace hetra::io
