// Dependent columns in the dense blocks of a mixed model.
#pragma once

#include "numerics/large_algebra.hpp"

namespace hetra::diffs {

/// For each column of a Gram matrix, whether the earlier ones explain it. Only the lower triangle is read.
std::vector<bool> dependent_columns(const Job& job, const Dense& gram);

/// Makes these rows and columns those of the identity, times `diagonal`.
void isolate(Dense& matrix, const std::vector<bool>& chosen, double diagonal);

}  // namespace hetra::diffs
