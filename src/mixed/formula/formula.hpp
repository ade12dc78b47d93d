// What a formula says, by the rules of Wilkinson and Rogers as R and lme4 apply them. Nothing here depends on
// whether a column holds numbers or is a category.
#pragma once

#include <functional>
#include <optional>

#include "mixed/formula/syntax.hpp"

namespace hetra::io {

struct Formula {
  /// A column to read. One that is used both as it is and in factor() is read twice.
  struct Input {
    std::string column;
    bool is_factor = false;
    bool is_outcome = false;  ///< only the response uses it
    bool is_number = false;   ///< it takes part in arithmetic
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
  bool has_bases = false;     ///< whether a call takes constants from the table
  std::vector<Input> inputs;  ///< outcomes last
  std::vector<std::string> groups;
  /// For the domain and then each further factor, the places among `groups` whose levels it combines.
  /// Without a bar, the domain's has any column that was given beside the formula.
  std::vector<std::vector<Index>> groupings;
  bool has_effects = true;  ///< whether it has a bar
  std::optional<Terms> dispersion, zero;
  std::string dispersion_text, zero_text;
  Index visit = -1;  ///< among the inputs
};

/// What stands beside a formula. Each may be empty.
struct FormulaParts {
  std::string dispersion, zero;  ///< right sides, in which a dot stands for the fixed terms
  std::string domain;            ///< which counts only without a bar
  std::string visits;
};

/// What is known of the table.
struct Header {
  std::vector<std::string> columns;  ///< that a dot stands for, and that hide pi, TRUE and FALSE
  /// Gives a column's name as the table has it, or throws a DataError. It may be null.
  std::function<std::string(const std::string&)> spell;
};

/// Without a header every name is a column, and a dot is the column "*". Any fault in the formula itself is
/// an InvalidArgument. That and a DataError name the place.
Formula parse_formula(std::string_view text, const Header* header = nullptr, const FormulaParts& parts = {});

}  // namespace hetra::io
