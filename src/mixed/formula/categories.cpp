#include "mixed/formula/categories.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "hetra/error.hpp"
#include "support/names.hpp"
#include "support/unicode.hpp"

namespace hetra::io {
namespace {

Contrasts contrasts_named(const Expression& name) {
  static const std::map<std::string_view, Contrasts> known{{"treatment", Contrasts::Treatment},
                                                           {"sum", Contrasts::Sum},
                                                           {"helmert", Contrasts::Helmert},
                                                           {"poly", Contrasts::Polynomial}};
  const std::string_view word = std::string_view(name.text).substr(name.text.starts_with("contr.") ? 6 : 0);
  if (!known.contains(word) || !name.operands.empty())
    throw FormulaFault{name.at, "the contrasts are treatment, sum, helmert, poly, or numbers in cbind()"};
  return known.at(word);
}

/// From cbind(c(-1, 0, 1), c(1, -2, 1)).
std::vector<ContrastColumn> given_columns(const Expression& matrix) {
  std::vector<ContrastColumn> columns;
  for (const Expression& list : matrix.operands) {
    ContrastColumn column{std::to_string(columns.size() + 1)};
    for (const std::string& word : words_of(list)) {
      if (!std::isfinite(column.values.emplace_back(number_in(word))))
        throw FormulaFault{list.at, "a contrast has a number for each level"};
    }
    columns.push_back(std::move(column));
  }
  return columns;
}

/// Orthonormal over evenly spaced levels, by the recurrence of Gram's polynomials.
std::vector<ContrastColumn> polynomial_columns(Index levels) {
  // Past this the recurrence loses its digits.
  constexpr Index kMostLevels = 30;
  if (levels > kMostLevels)
    throw DataError(fmt::format("an ordered category may have at most {} levels", kMostLevels));
  const auto n = static_cast<double>(levels);
  const auto norm = [n](double k) { return k * std::sqrt((n * n - k * k) / (16 * k * k - 4)); };
  std::vector<double> before(levels);
  std::vector<double> last(levels, 1 / std::sqrt(n));
  std::vector<ContrastColumn> columns;
  for (int k = 1; k < levels; ++k) {
    for (Index i = 0; i < levels; ++i)
      before[i] = ((static_cast<double>(i) - (n - 1) / 2) * last[i] - (k > 1 ? norm(k - 1) : 0) * before[i]) /
                  norm(k);
    std::swap(before, last);
    columns.push_back({k <= 3 ? std::string{'.', "LQC"[k - 1]} : fmt::format("^{}", k), last});
  }
  return columns;
}

}  // namespace

bool is_category_call(const Expression& expression) {
  return std::ranges::any_of(std::array{"factor", "as.factor", "ordered", "as.ordered", "relevel", "C"},
                             [&](const char* name) { return expression.calls(name); });
}

CategoryCall category_call(const Expression& expression) {
  if (!is_category_call(expression)) return {&expression};
  const Arguments arguments = expression.calls("relevel") ? Arguments(expression, {"x", "ref"})
                              : expression.calls("C")     ? Arguments(expression, {"object", "contr"})
                                                          : Arguments(expression, {"x", "levels", "ordered"});
  CategoryCall found = category_call(arguments.first());
  if (expression.text.ends_with("ordered") || arguments.flag("ordered"))
    found.contrasts = Contrasts::Polynomial;
  if (const Expression* contrasts = arguments.find("contr")) {
    found.contrasts = contrasts->calls("cbind") ? Contrasts::Given : contrasts_named(*contrasts);
    found.given = given_columns(*contrasts);
  }
  if (const Expression* levels = arguments.find("levels")) {
    found.first_levels = words_of(*levels);
    found.lists_all = true;
  }
  if (!expression.calls("relevel")) return found;
  // R would take a number for the level's place.
  const Expression* reference = arguments.find("ref");
  if (reference == nullptr || reference->kind != Expression::Kind::Text)
    throw FormulaFault{expression.at,
                       "relevel takes a level in quotes, as in relevel(arm, ref = \"placebo\")"};
  found.first_levels.insert(found.first_levels.begin(), reference->text);
  return found;
}

bool is_condition(const Expression& expression) {
  if (expression.kind == Expression::Kind::Brackets || expression.calls("I"))
    return is_condition(expression.operands[0]);
  return expression.is("!", 1) ||
         std::ranges::any_of(std::array{"<", "<=", ">", ">=", "==", "!=", "&", "|", "%in%"},
                             [&](const char* symbol) { return expression.is(symbol); });
}

std::vector<Index> level_order(const std::vector<std::string>& levels, const std::vector<std::string>& first,
                               std::string_view what) {
  std::map<std::string_view, Index> place_of;
  for (const std::string& level : levels) place_of.emplace(level, std::ssize(place_of));
  std::vector<Index> rank(levels.size(), std::ssize(first));
  for (Index k = std::ssize(first) - 1; k >= 0; --k) {
    const auto exact = place_of.find(composed(first[k]));
    const double number = number_in(first[k]);
    const auto is_it = [&, key = name_key(first[k])](const std::string& level) {
      return name_key(level) == key || number_in(level) == number;
    };
    const Index place =
        exact != place_of.end() ? exact->second : std::ranges::find_if(levels, is_it) - levels.begin();
    if (place < std::ssize(levels)) {
      rank[place] = k;
    } else if (!what.empty()) {
      const auto shown = std::span(levels).first(std::min<std::size_t>(levels.size(), 8));
      throw DataError(fmt::format("{} has no level '{:.60}' in the rows that are fitted; it has '{:.60}'{}",
                                  what, first[k], fmt::join(shown, "', '"),
                                  shown.size() < levels.size() ? ", ..." : ""));
    }
  }
  std::vector<Index> order(levels.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return rank[a] < rank[b]; });
  return order;
}

std::vector<ContrastColumn> contrast_columns(const CategoryCall& call, Index levels) {
  constexpr Index kMostLevels = 300;
  if (call.contrasts == Contrasts::Polynomial) return polynomial_columns(levels);
  if (call.contrasts == Contrasts::Given) {
    for (const ContrastColumn& column : call.given) {
      if (std::ssize(column.values) != levels)
        throw DataError(fmt::format("a contrast of {} has {} numbers, and the rows have {} levels",
                                    to_text(*call.value), column.values.size(), levels));
    }
    return call.given;
  }
  if (levels > kMostLevels)
    throw DataError(fmt::format("a category in C() may have at most {} levels", kMostLevels));
  std::vector<ContrastColumn> columns;
  for (Index k = 1; k < levels; ++k) {
    auto& values =
        columns.emplace_back(ContrastColumn{std::to_string(k), std::vector<double>(levels)}).values;
    if (call.contrasts == Contrasts::Sum) {
      values[k - 1] = 1;
      values.back() = -1;
    } else {
      std::fill_n(values.begin(), k, -1);
      values[k] = static_cast<double>(k);
    }
  }
  return columns;
}

}  // namespace hetra::io
