// Who works on one domain: on the CPU one thread, and on a GPU several, which share the domain's scratch.
//
// A team shares out the calls of `each`, `each_cell`, `each_lower` and `down_columns` among its members, in
// the same way whenever the counts are the same. All members run the code between those, which may therefore
// read the scratch but not write it. What one member has written, or finished reading, holds for the others
// after `wait`.
#pragma once

#include <cmath>

#include "shared/rows.hpp"

namespace hetra::backend {

/// A team of one.
struct Alone {
  HETRA_HOST_DEVICE static void wait() {}

  template <class Body>
  HETRA_HOST_DEVICE static void each(int count, const Body& body) {
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class Body>
  HETRA_HOST_DEVICE static void each_cell(int rows, int columns, const Body& body) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) body(i, j);
    }
  }

  /// The lower triangle with its diagonal.
  template <class Body>
  HETRA_HOST_DEVICE static void each_lower(int order, const Body& body) {
    for (int i = 0; i < order; ++i) {
      for (int j = 0; j <= i; ++j) body(i, j);
    }
  }

  /// Like `each_cell`, but a cell may use those above it. Row by row, the columns' chains of dependence
  /// overlap.
  template <class Body>
  HETRA_HOST_DEVICE static void down_columns(int rows, int columns, const Body& body) {
    each_cell(rows, columns, body);
  }
};

/// The tasks' functions for one number at a time.
struct ScalarMath {
  using Number = double;

  HETRA_HOST_DEVICE static bool any(bool holds) { return holds; }
  HETRA_HOST_DEVICE static double expm1(double x) { return std::expm1(x); }
  HETRA_HOST_DEVICE static double sqrt(double x) { return std::sqrt(x); }
  HETRA_HOST_DEVICE static double log(double x) { return std::log(x); }
  HETRA_HOST_DEVICE static double exp(double x) { return std::exp(x); }
  HETRA_HOST_DEVICE static double abs(double x) { return std::fabs(x); }
  HETRA_HOST_DEVICE static double sign(double x) { return std::copysign(1.0, x); }
  HETRA_HOST_DEVICE static double if_greater(double a, double b, double yes, double no) {
    return a > b ? yes : no;
  }
};

}  // namespace hetra::backend
