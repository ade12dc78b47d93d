#include "mixed/formula/arithmetic.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "support/names.hpp"

namespace hetra::io {
namespace {

constexpr double kHighestDegree = 25;

const std::map<std::string_view, double (*)(double)>& elementary_functions() {
  static const std::map<std::string_view, double (*)(double)> functions{
      {"I", [](double x) { return x; }},
      {"abs", [](double x) { return std::abs(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"exp", [](double x) { return std::exp(x); }},
      {"log", [](double x) { return std::log(x); }},
      {"log10", [](double x) { return std::log10(x); }},
      {"log1p", [](double x) { return std::log1p(x); }},
      {"log2", [](double x) { return std::log2(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"sqrt", [](double x) { return std::sqrt(x); }}};
  return functions;
}

const std::map<std::string_view, double (*)(double, double)>& binary_operators() {
  static const std::map<std::string_view, double (*)(double, double)> operators{
      {"+", [](double a, double b) { return a + b; }},
      {"-", [](double a, double b) { return a - b; }},
      {"*", [](double a, double b) { return a * b; }},
      {"/", [](double a, double b) { return a / b; }},
      {"^", [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); }},
      {"<", [](double a, double b) { return a < b ? 1.0 : 0.0; }},
      {"<=", [](double a, double b) { return a <= b ? 1.0 : 0.0; }},
      {">", [](double a, double b) { return a > b ? 1.0 : 0.0; }},
      {">=", [](double a, double b) { return a >= b ? 1.0 : 0.0; }},
      {"==", [](double a, double b) { return a == b ? 1.0 : 0.0; }},
      {"!=", [](double a, double b) { return a != b ? 1.0 : 0.0; }}};
  return operators;
}

/// One step of b_(k+1) p_(k+1) = (x - a_k) p_k - b_k p_(k-1), before the division.
std::vector<double> next_power(const std::vector<double>& x, const std::vector<double>& last,
                               std::vector<double> before, double centre, double last_norm) {
  for (std::size_t i = 0; i < x.size(); ++i) before[i] = (x[i] - centre) * last[i] - last_norm * before[i];
  return before;
}

void divide(std::vector<double>& values, double divisor) {
  for (double& value : values) value /= divisor;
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

std::optional<Polynomial> polynomial_of(const Expression& call) {
  Polynomial found;
  for (std::size_t k = 1; k < call.operands.size(); ++k) {
    const Expression& argument = call.operands[k];
    const Expression& value = argument.is("=") ? argument.operands[1] : argument;
    const std::string name = argument.is("=") ? to_text(argument.operands[0]) : k == 1 ? "degree" : "";
    const std::string text = lower_case(to_text(value));
    const double number = number_in(text);
    if (name == "degree" && number >= 1 && number <= kHighestDegree && number == std::floor(number)) {
      found.degree = static_cast<Index>(number);
    } else if (name == "raw" && (text == "true" || text == "t" || text == "false" || text == "f")) {
      found.is_raw = text[0] == 't';
    } else {
      return std::nullopt;
    }
  }
  return found;
}

double Arithmetic::total(double own) const {
  ranks_->sum(std::span(&own, 1));
  return own;
}

// The basis is b_0, a_0, b_1, a_1, ... with p_0 = 1 / b_0.
const std::vector<double>& Arithmetic::basis(const Expression& call, const std::vector<double>& x,
                                             Index degree) {
  const std::string name = to_text(call);
  if (const auto known = bases_.find(name);
      known != bases_.end() && std::ssize(known->second) == 2 * degree + 1)
    return known->second;
  if (ranks_ == nullptr) throw DataError(fmt::format("the model lacks the constants of {}", name));
  std::vector<double> found{std::sqrt(total(static_cast<double>(rows_)))};
  std::vector<double> before(rows_);
  std::vector<double> last(rows_, 1 / found[0]);
  for (Index k = 0; k < degree; ++k) {
    double centre = 0;
    for (Index i = 0; i < rows_; ++i) centre += x[i] * last[i] * last[i];
    centre = total(centre);
    before = next_power(x, last, std::move(before), centre, found.back());
    std::swap(before, last);
    const double norm = std::sqrt(total(std::inner_product(last.begin(), last.end(), last.begin(), 0.0)));
    // With too few distinct values only rounding is left.
    if (!(norm > 1e-12 * std::abs(centre) + (k > 0 ? 1e-7 * found[2] : 0)) || !std::isfinite(norm))
      throw DataError(fmt::format("{} needs at least {} distinct values", name, degree + 1));
    divide(last, norm);
    found.insert(found.end(), {centre, norm});
  }
  return bases_[name] = std::move(found);
}

void Arithmetic::reject(const Expression& expression, Index row) const {
  std::map<Index, std::string> columns;
  list_columns(expression, columns);
  std::string where;
  for (const auto& [input, name] : columns)
    where += fmt::format(" {} {} is {}", where.empty() ? "where" : "and", name, cells_[input][row]);
  throw DataError(fmt::format("{} is not a finite number{}", to_text(expression), where));
}

std::vector<double> Arithmetic::values(const Expression& expression) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::Number) return std::vector(rows_, number_in(expression.text));
  if (expression.kind == Kind::Name) {
    const auto& levels = design_.variables[expression.input].levels;
    if (!levels.empty()) {
      throw DataError(
          fmt::format("column '{}' is a category, with levels such as '{:.60}', but must hold numbers here",
                      expression.text, levels[0]));
    }
    return {cells_[expression.input].begin(), cells_[expression.input].end()};
  }
  std::vector<double> found = values(expression.operands[0]);
  const auto apply = [&](const auto& function) {
    for (Index i = 0; i < rows_; ++i) {
      if (std::isnan(found[i])) continue;
      found[i] = function(i);
      if (!std::isfinite(found[i])) reject(expression, i);
    }
  };
  if (expression.operands.size() == 2) {
    const auto right = values(expression.operands[1]);
    for (Index i = 0; i < rows_; ++i) found[i] = std::isnan(right[i]) ? NAN : found[i];
    apply([&, function = binary_operators().at(expression.text)](Index i) {
      return function(found[i], right[i]);
    });
  } else if (expression.calls("scale")) {
    const auto& constants = basis(expression, found, 1);
    const double deviation = constants[2] * constants[0] / std::sqrt(constants[0] * constants[0] - 1);
    apply([&](Index i) { return (found[i] - constants[1]) / deviation; });
  } else if (expression.kind == Kind::Call) {
    apply([&, function = elementary_functions().at(expression.text)](Index i) { return function(found[i]); });
  } else if (expression.is("-", 1)) {
    divide(found, -1);
  }
  return found;
}

std::vector<std::vector<double>> Arithmetic::powers(const Expression& call) {
  const auto [degree, is_raw] = polynomial_of(call).value_or(Polynomial());
  const auto x = values(call.operands[0]);
  const auto constants = is_raw ? std::vector<double>() : basis(call, x, degree);
  std::vector<std::vector<double>> found{std::vector<double>(rows_),
                                         std::vector(rows_, is_raw ? 1 : 1 / constants[0])};
  for (Index k = 0; k < degree; ++k) {
    found.push_back(next_power(x, found[k + 1], found[k], is_raw ? 0 : constants[2 * k + 1],
                               is_raw ? 0 : constants[2 * k]));
    if (!is_raw) divide(found.back(), constants[2 * k + 2]);
    for (Index i = 0; i < rows_; ++i) {
      if (!std::isnan(x[i]) && !std::isfinite(found.back()[i])) reject(call, i);
    }
  }
  found.erase(found.begin(), found.begin() + 2);
  return found;
}

}  // namespace hetra::io
