// One entry's share of a sweep. With K = Z Z', G = diag(weights) and A = V'G V:
//   W <- W (b + sqrt(b^2 + 4 P N)) / (2 P),   b = K G V,   P + N = |K| W |A|,   P - N = K W A
//   V <- V - 2 step (G (V B'B - Z B + consensus_weight (V - V*)) + manifold_weight L V),   B = Z'W
// Last, each column of V is divided by its largest absolute value, and W's is multiplied by it.
#pragma once

#include <cmath>

#include "shared/sparse.hpp"

namespace hetra::backend {

HETRA_HOST_DEVICE double multiplicative_update(double w, double b, double p_plus_n, double p_minus_n) {
  // P is zero where a slice is; the floor keeps that from giving 0 / 0.
  const double p = p_plus_n + p_minus_n > 2e-9 ? (p_plus_n + p_minus_n) / 2 : 1e-9;
  const double n = p_plus_n > p_minus_n ? (p_plus_n - p_minus_n) / 2 : 0;
  const double root = std::sqrt(b * b + 4 * p * n);
  // The two quotients are equal; each avoids cancellation for its sign of b.
  const double updated = w * (b >= 0 ? b + root : 2 * n) / (b >= 0 ? 2 * p : root - b);
  // Entries that die decay geometrically, and would end as slow denormals.
  return updated < 1e-150 ? 0 : updated;
}

struct CoordinateStep {
  const double* weights;
  SparseView consensus;
  SparseView laplacian;
  double manifold_weight;
  double consensus_weight;
  double step_size;

  /// The new V[slice][column], where `misfit` is that entry of V B'B - Z B.
  HETRA_HOST_DEVICE double operator()(Rows<const double> v, Index slice, Index column, double misfit) const {
    return moved(v[slice][column], weights[slice], misfit, consensus.times(v, slice, column),
                 laplacian.times(v, slice, column));
  }

  /// The same, given that entry of V* and of L V.
  [[nodiscard]] HETRA_HOST_DEVICE double moved(double v, double weight, double misfit, double agreed,
                                               double roughness) const {
    return v - 2 * step_size *
                   (weight * (misfit + consensus_weight * (v - agreed)) + manifold_weight * roughness);
  }
};

/// What a column of V is divided by; a zero column stays as it is.
HETRA_HOST_DEVICE double column_scale(double largest) { return largest > 0 ? largest : 1; }

}  // namespace hetra::backend
