// Both minimise w'H w - 2 c'w for a positive semidefinite H. A ridge of 1e-10 of H's diagonal makes the
// answer unique where H is singular: equal columns then share their weight.
#pragma once

#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra {

/// Over w >= 0.
std::vector<double> minimise_nonnegative(const Matrix& h, std::span<const double> c);

/// Over w >= 0 with sum one. H and c must be inner products with a target whose squared norm is at most
/// `target_norm`, so that the objective plus that is never negative.
std::vector<double> minimise_on_simplex(const Matrix& h, std::span<const double> c, double target_norm);

}  // namespace hetra
