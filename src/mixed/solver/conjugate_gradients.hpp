// Preconditioned conjugate gradients for the columns of a block side by side, each with steps of its own.
#pragma once

#include <functional>

#include "core/job.hpp"
#include "mixed/crossproducts/device_sums.hpp"

namespace hetra::diffs {

/// A positive definite matrix S and a preconditioner M, as their products with blocks.
struct LinearSystem {
  using Product = std::function<Buffer<double>(backend::Rows<const double>)>;
  Product times, precondition;  ///< by S, and by M^-1
};

/// The Lanczos matrix of one column b. Its spectrum is that of M^-1 S, as far as b shows it.
struct Tridiagonal {
  std::vector<double> diagonal, squares;  ///< the second are of the entries beside it
  double norm = 0;                        ///< b'M^-1 b
  /// If S proves not to be, the column stays at its last solution, which still points downhill.
  bool is_definite = true;

  /// z'(log T - T + I) z for T = L^-1 S L^-T and z = L^-1 b, where M = L L'. It is Gauss's quadrature.
  [[nodiscard]] double log_beyond_linear() const;
};

struct BlockSolution {
  Buffer<double> values;
  std::vector<Tridiagonal> columns;
};

/// For up to `backend::kBlockColumns` columns, until each residual has shrunk to `tolerance` of its start, in
/// the norm of M^-1. Equations that take far too many steps are a DataError.
BlockSolution solve_by_gradients(const Job& job, backend::Backend& backend, const LinearSystem& system,
                                 backend::Rows<const double> right, double tolerance);

}  // namespace hetra::diffs
