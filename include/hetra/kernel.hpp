// The Gaussian kernel k(x, y) = exp(-gamma |x - y|^2), between the rows of two matrices.
#pragma once

#include <span>

#include "hetra/context.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// Entry (i, j) is k(x_i, y_j).
HETRA_API Matrix kernel_matrix(const Context& context, MatrixView x, MatrixView y, double gamma);

/// The same, written row by row to `out`, which lies in the same memory as x.
HETRA_API void kernel_matrix(const Context& context, MatrixView x, MatrixView y, double gamma, double* out);

/// a' K(X, Y) b, the inner product of two kernel mean embeddings, in memory linear in the inputs. Weights lie
/// in the same memory as their rows.
HETRA_API double kernel_sum(const Context& context, MatrixView x, std::span<const double> a, MatrixView y,
                            std::span<const double> b, double gamma);

/// The same with products in single precision: about twice as fast, and right to about 1e-5.
HETRA_API double kernel_sum(const Context& context, FloatMatrixView x, std::span<const float> a,
                            FloatMatrixView y, std::span<const float> b, double gamma);

}  // namespace hetra
