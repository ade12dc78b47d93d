// Random Fourier features (Rahimi and Recht, 2007). With F standard normal vectors w,
//   phi(x) = (cos(sqrt(2 gamma) w.x), sin(sqrt(2 gamma) w.x)) / sqrt(F)
// has length 1, and phi(x).phi(y) tends to exp(-gamma |x - y|^2). The vectors owe nothing to any row.
#pragma once

#include <span>
#include <string>

#include "core/job.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// A row for each column, which depends on its name and not on its place or letter case.
Matrix draw_frequencies(std::span<const std::string> columns, Index count, std::uint64_t seed);

/// For each row all cosines, and then all sines.
Matrix fourier_features(const Job& job, MatrixView rows, const Matrix& frequencies, double gamma);

}  // namespace hetra::learnware
