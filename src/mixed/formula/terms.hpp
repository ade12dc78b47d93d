// A term of a regression is a product of factors, and a factor is a numeric variable or the indicator of one
// level of a category. The intercept is the empty product.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

struct Factor {
  Index variable = 0;
  Index level = -1;  ///< -1 for a number

  bool operator==(const Factor&) const = default;
};

using Term = std::vector<Factor>;
using Cells = std::span<const double>;

struct ValueRange {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void add(const ValueRange& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

/// Writes a row of the terms' values for each of the chosen rows, and returns each term's range.
/// `variables` has a column for each variable, which for a category holds the numbers of its levels.
std::vector<ValueRange> evaluate_terms(std::span<const Term> terms, std::span<const Cells> variables,
                                       std::span<const Index> rows, double* out, int threads);

}  // namespace hetra::io
