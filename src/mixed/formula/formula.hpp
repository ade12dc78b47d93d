// What a formula says, by the rules of Wilkinson and Rogers as R and lme4 apply them. Nothing here depends on
// whether a column holds numbers or is a category.
#pragma once

#include <functional>

#include "mixed/formula/syntax.hpp"

namespace hetra::io {

struct Formula {
  /// A column to read. One that is used both as it is and in factor() is read twice.
  struct Input {
    std::string column;
    bool is_factor = false;
    bool is_outcome = false;  ///< only the response uses it
  };
  /// Places among the atoms, rising.
  using Product = std::vector<Index>;
  struct Terms {
    bool has_intercept = true;
    std::vector<Product> products;  ///< the shortest first
  };

  std::string text;
  Expression response;
  std::vector<Expression> atoms;  ///< the columns and calls that terms multiply
  Terms fixed;
  /// For each grouping, the blocks of its effects. Those of two blocks are not correlated.
  std::vector<std::vector<Terms>> blocks;
  std::vector<Expression> offsets;
  std::vector<Input> inputs;  ///< outcomes last
  std::vector<std::string> groups;
  /// For the domain and then each further factor, the places among `groups` whose levels it combines.
  std::vector<std::vector<Index>> groupings;
};

inline bool is_factor_call(const Expression& expression) {
  return expression.calls("factor") || expression.calls("as.factor");
}

/// `spell` gives a column's name as the table has it, or throws a DataError. Any fault in the formula itself
/// is an InvalidArgument. Both name the place.
Formula parse_formula(std::string_view text,
                      const std::function<std::string(const std::string&)>& spell = nullptr);

}  // namespace hetra::io
