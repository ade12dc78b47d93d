// The equations of crossed factors that are too large to factorise. Once the leading term is eliminated, the
// other random effects have the matrix S = H - B'P (shared/equation_tasks.hpp). It is never formed: conjugate
// gradients need only its products, and its blocks M = L L' of single levels are their preconditioner.
//
// The determinant and the inverse come from probes z, whose products z z' add up to I in the mean. With
// T = L^-1 S L^-T, which has the trace of I,
//   log|S| = log|M| + mean z'(log T - T + I) z
//   S^-1   = M^-1 + mean (S^-1 - M^-1) L z (L^-T z)',
// and one solve for L z gives both. So the largest parts are exact, and only the rest has noise. Each term
// has probes of its own, which keeps a nested factor's noise from its parent. The probes stay the same
// throughout a fit, so that the likelihood is smooth.
//
// A shift of all of a term's levels is nearly undone by another term's, so those directions V would make most
// of the noise. They get solves of their own, as in Hutch++, and are projected out of the probes.
#pragma once

#include "mixed/crossproducts/resident_rows.hpp"
#include "mixed/solver/conjugate_gradients.hpp"

namespace hetra::diffs {

struct Probes {
  std::uint64_t seed = 0;
  /// Of `backend::kBlockColumns`, for each further random term. Without any, there are as few as a search for
  /// the optimum needs.
  std::vector<Index> blocks;
};

class Krylov {
 public:
  /// Collective, as all else is.
  explicit Krylov(const ResidentRows& rows);

  /// Returns whether they leave any noise. A term takes no more blocks than make it exact.
  bool use(Probes probes);
  [[nodiscard]] const Probes& probes() const { return probes_; }
  /// Gives the equations their neighbours, and the places of `estimate`'s results.
  void complete(backend::Equations& equations) const;

  /// The components' cells must have been assembled, and be inverted before anything below is asked for.
  void prepare(const backend::Equations& equations);
  /// out = S^-1 right
  void solve(backend::Rows<const double> right, double* out, double tolerance) const;

  /// Finds what the inverse has beyond M^-1, and returns log|S| - log|M|. That is NaN if S is not definite.
  double estimate();
  /// The standard error of the last result of that.
  [[nodiscard]] double error() const { return error_; }
  /// Takes left right' from the estimated inverse.
  void subtract(backend::Rows<const double> left, backend::Rows<const double> right);
  /// That estimate at the components of these unknowns, each of which is the first of `width`.
  [[nodiscard]] Buffer<double> excess_of(std::span<const Index> firsts, Index width) const;

 private:
  /// A sparse matrix whose values are gathered from those of the couplings.
  struct Coupled {
    ResidentLists lists;
    Buffer<Index> sources;
    Buffer<double> values;
  };
  /// One term's unknowns, and the lengths of their lists.
  struct Range {
    Index first, end, width, neighbours, couplings;
  };

  [[nodiscard]] Coupled by_levels() const;
  [[nodiscard]] Coupled by_unknowns() const;
  [[nodiscard]] Buffer<double> multiply(const ResidentLists& lists, const double* values,
                                        backend::Rows<const double> block) const;
  [[nodiscard]] LinearSystem system() const;
  /// Calls use(the first column, their count, a function that copies them from a matrix of this shape) for
  /// one block after another. Zeros pad a block to a width that suits the back ends.
  template <class Use>
  void in_blocks(backend::Rows<const double> all, const Use& use) const;
  /// Adds scale (S^-1 - M^-1) right dual' to the estimated inverse, and returns each column's part of the
  /// determinant.
  Eigen::ArrayXd probe(backend::Rows<const double> right, backend::Rows<const double> dual, double scale);
  /// M V map
  [[nodiscard]] Buffer<double> shifts(const Range& term, const Dense& map) const;
  /// Takes the term's exact part, and returns its share of the determinant. `inverse` becomes (V'M V)^-1.
  double probe_shifts(const Range& term, Dense& inverse);
  /// Takes its random part, and returns that share with its variance.
  std::pair<double, double> probe_at_random(const Range& term, Index blocks, const Dense& inverse);
  /// Adds scale left right' to the estimated inverse, for two blocks.
  void add_product(backend::Rows<const double> left, backend::Rows<const double> right, double scale);

  const ResidentRows& rows_;
  const Sparsity& sparsity_;
  backend::Backend& backend_;
  std::vector<Range> terms_;
  Probes probes_;
  ResidentLists neighbours_, components_;
  Coupled regressions_, couplings_;   ///< P and B'
  const double* inverses_ = nullptr;  ///< M^-1
  Buffer<double> matrix_;             ///< this rank's part of H
  Buffer<double> squares_, roots_;    ///< M and L
  Buffer<double> excess_, pulled_excess_;
  std::optional<double> log_determinant_;  ///< while the estimates are those of the last `prepare`
  double error_ = 0;
};

}  // namespace hetra::diffs
