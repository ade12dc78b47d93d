#pragma once

#include <cmath>

#include "numerics/linear_algebra.hpp"

namespace hetra {

/// A row for each node of the rule for the standard normal distribution, with its weight. The nodes are the
/// eigenvalues of Jacobi's matrix. Its eigenvectors would lose the outer weights, so those are Christoffel's.
inline Dense gauss_hermite(Index count) {
  Dense jacobi = Dense::Zero(count, count);
  for (Index k = 1; k < count; ++k) jacobi(k, k - 1) = jacobi(k - 1, k) = std::sqrt(k);
  Dense rule(count, 2);
  rule.col(0) = spectrum(jacobi).values;
  for (Index i = 0; i < count; ++i) {
    double before = 0;
    double polynomial = 1;
    double squares = 1;
    for (Index k = 1; k < count; ++k) {
      before =
          std::exchange(polynomial, (rule(i, 0) * polynomial - std::sqrt(k - 1) * before) / std::sqrt(k));
      squares += polynomial * polynomial;
    }
    rule(i, 1) = 1 / squares;
  }
  return rule;
}

}  // namespace hetra
