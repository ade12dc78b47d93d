#pragma once

#include "shared/rows.hpp"

namespace hetra::backend::cpu {

/// out = left right, on the calling thread.
void multiply(Rows<const double> left, Rows<const double> right, double* out);

/// out = left' right.
void multiply_transposed(Rows<const double> left, Rows<const double> right, double* out);

}  // namespace hetra::backend::cpu
