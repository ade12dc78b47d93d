// The calls that make a category, order its levels and choose its contrasts.
#pragma once

#include "mixed/formula/arguments.hpp"

namespace hetra::io {

/// As R's contr.treatment, contr.sum, contr.helmert and contr.poly, or a matrix in the formula.
enum class Contrasts { Treatment, Sum, Helmert, Polynomial, Given };

struct ContrastColumn {
  std::string suffix;          ///< of its term's name
  std::vector<double> values;  ///< for each level, in their order
};

struct CategoryCall {
  const Expression* value;  ///< within all the calls
  std::vector<std::string> first_levels;
  bool lists_all = false;
  Contrasts contrasts = Contrasts::Treatment;
  std::vector<ContrastColumn> given;
};

/// Whether it calls factor, ordered, relevel, C or their like.
bool is_category_call(const Expression& expression);
/// Any other expression is its own value.
CategoryCall category_call(const Expression& expression);

/// Whether its values are TRUE and FALSE, whatever its columns hold.
bool is_condition(const Expression& expression);

/// The places of the levels, with those that `first` names before the others. A name matches a level of the
/// same text or the same number. One that matches none is a DataError about `what`, unless that is empty.
std::vector<Index> level_order(const std::vector<std::string>& levels, const std::vector<std::string>& first,
                               std::string_view what);

/// Of any kind but Treatment, whose columns are the levels' own.
std::vector<ContrastColumn> contrast_columns(const CategoryCall& call, Index levels);

}  // namespace hetra::io
