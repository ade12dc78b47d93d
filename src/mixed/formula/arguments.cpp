#include "mixed/formula/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/names.hpp"

namespace hetra::io {

double number_of(const Expression& number) {
  if (number.text == "pi") return std::numbers::pi;
  if (number.text == "TRUE" || number.text == "FALSE") return number.text == "TRUE" ? 1 : 0;
  return number_in(number.text);
}

std::vector<std::string> words_of(const Expression& list) {
  constexpr double kLongestRange = 10'000;
  if (list.kind == Expression::Kind::Text) return {list.text};
  std::vector<std::string> words;
  if (list.calls("c")) {
    for (const Expression& each : list.operands) std::ranges::move(words_of(each), std::back_inserter(words));
    return words;
  }
  const std::string text = to_text(list);
  if (!std::isnan(number_in(text)) || text == "TRUE" || text == "FALSE") return {text};
  const double from = list.is(":") ? number_in(to_text(list.operands[0])) : NAN;
  const double steps = list.is(":") ? number_in(to_text(list.operands[1])) - from : NAN;
  if (!(std::abs(steps) < kLongestRange))
    throw FormulaFault{list.at,
                       "a number, a text in quotes, or a list of them such as c(1, 2) must stand here"};
  for (int k = 0; k <= std::abs(steps); ++k) words.push_back(fmt::to_string(from + std::copysign(k, steps)));
  return words;
}

Arguments::Arguments(const Expression& call, std::initializer_list<std::string_view> names)
    : first_(*names.begin()) {
  const auto fault = [&](const Expression& where) {
    return FormulaFault{where.at, names.size() == 1
                                      ? call.text + " takes one argument"
                                      : fmt::format("{} takes {}", call.text, fmt::join(names, ", "))};
  };
  for (const bool is_named : {true, false}) {
    for (const Expression& argument : call.operands) {
      if (argument.is("=") != is_named) continue;
      const std::string start = is_named ? lower_case(to_text(argument.operands[0])) : "";
      const auto* name = std::ranges::find_if(names, [&](std::string_view each) {
        return !given_.contains(each) && lower_case(std::string(each)).starts_with(start);
      });
      if (name == names.end()) throw fault(is_named ? argument : call);
      given_.emplace(*name, is_named ? &argument.operands[1] : &argument);
    }
  }
  if (!given_.contains(first_)) throw fault(call);
}

const Expression* Arguments::find(std::string_view name) const {
  return given_.contains(name) ? given_.at(name) : nullptr;
}

std::vector<double> Arguments::numbers(std::string_view name) const {
  std::vector<double> values;
  if (!given_.contains(name)) return values;
  for (const std::string& word : words_of(*given_.at(name))) {
    if (!std::isfinite(values.emplace_back(number_in(word))))
      throw FormulaFault{given_.at(name)->at, fmt::format("{} takes numbers", name)};
  }
  return values;
}

std::optional<bool> Arguments::truth(std::string_view name) const {
  const std::string text = given_.contains(name) ? lower_case(to_text(*given_.at(name))) : "";
  if (text != "true" && text != "t" && text != "false" && text != "f") return std::nullopt;
  return text[0] == 't';
}

bool Arguments::flag(std::string_view name) const {
  if (given_.contains(name) && !truth(name))
    throw FormulaFault{given_.at(name)->at, fmt::format("{} is TRUE or FALSE", name)};
  return truth(name).value_or(false);
}

std::optional<Index> Arguments::whole(std::string_view name, Index least, Index most) const {
  if (!given_.contains(name)) return std::nullopt;
  const double value = number_in(to_text(*given_.at(name)));
  if (value < static_cast<double>(least) || value > static_cast<double>(most) || value != std::floor(value))
    throw FormulaFault{given_.at(name)->at,
                       fmt::format("{} is a whole number from {} to {}", name, least, most)};
  return static_cast<Index>(value);
}

}  // namespace hetra::io
