// A formula as a tree, with R's operators and their precedence.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

struct Expression {
  enum class Kind { Number, Text, Name, Operator, Call, Brackets };

  Kind kind = Kind::Name;
  std::string text;    ///< the number as typed, the text or name without quotes, the operator or the function
  std::size_t at = 0;  ///< where that starts in the formula
  std::vector<Expression> operands;
  Index input = -1;  ///< for a column, its place among the formula's inputs

  [[nodiscard]] bool is(std::string_view symbol, std::size_t count = 2) const {
    return kind == Kind::Operator && text == symbol && operands.size() == count;
  }
  [[nodiscard]] bool calls(std::string_view function) const { return kind == Kind::Call && text == function; }
};

/// The result is the operator ~. A named argument is the operator =.
Expression parse_syntax(std::string_view formula);
/// Of a right side alone, before which the ~ may stand.
Expression parse_terms(std::string_view formula);

/// With R's spacing. Parsing the result gives the same tree.
std::string to_text(const Expression& expression);

/// The problem, followed by its place in the formula.
std::string with_place(std::string_view problem, std::string_view formula, std::size_t at);

}  // namespace hetra::io
