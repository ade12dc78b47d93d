// The arguments of a call in a formula, matched as R matches them.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>

#include "mixed/formula/syntax.hpp"

namespace hetra::io {

/// A fault in a formula, which `parse_formula` turns into an InvalidArgument with its place.
struct FormulaFault {
  std::size_t at;
  std::string problem;
};

/// Of a number as typed, or of pi, TRUE or FALSE.
double number_of(const Expression& number);

/// The texts or numbers of one constant, or of c(...) or 1:3.
std::vector<std::string> words_of(const Expression& list);

class Arguments {
 public:
  /// By name or the start of one, and then by place. The first is required.
  Arguments(const Expression& call, std::initializer_list<std::string_view> names);

  [[nodiscard]] const Expression& first() const { return *given_.at(first_); }
  /// Null if it is not given.
  [[nodiscard]] const Expression* find(std::string_view name) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  /// None unless it is given as TRUE or FALSE.
  [[nodiscard]] std::optional<bool> truth(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::optional<Index> whole(std::string_view name, Index least, Index most) const;

 private:
  std::string_view first_;
  std::map<std::string_view, const Expression*> given_;
};

}  // namespace hetra::io
