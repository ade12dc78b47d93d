// The penalised normal equations of a mixed model, in the blocks of Bates, Alday and Kokandakar (arXiv
// 2505.11674). With A the random terms' columns times their factors, and W the rows' weights,
//   [ A'W A + I   A'W X ] [ step of u    ]   [ A'score - u ]
//   [ X'W A       X'W X ] [ step of beta ] = [ X'score     ].
// The leading term's block is diagonal by levels, and each rank eliminates its own: `ReducedLevels` does that
// for the dense columns, and this class for the sparse unknowns. The ranks' Schur complements add up. Each
// component of the other random effects is then inverted as a dense matrix, which leaves the coefficients'
// equations. All but those stay in the back end's memory; shared/equation_tasks.hpp has the steps. A
// component that is too large is cut into its levels, and krylov.hpp makes up for what those leave out.
#pragma once

#include "mixed/solver/krylov.hpp"

namespace hetra::diffs {

/// Whether the fixed coefficients are among the unknowns.
enum class Unknowns { Random, All };

/// Random effects are listed as the leading term's, level by level, and then the others by their unknowns.
class NormalEquations {
 public:
  explicit NormalEquations(const ResidentRows& rows);

  /// At the rows' last expansion. Returns the components' log-determinant, which is not finite if one is not
  /// definite.
  double factorise(Unknowns unknowns);
  /// What the log-determinant has besides.
  [[nodiscard]] double remainder() { return krylov_ ? krylov_->estimate() : 0; }
  /// Null if the equations are solved exactly.
  [[nodiscard]] Krylov* krylov() { return krylov_.get(); }
  /// After a factorisation with all unknowns: the coefficients' matrix with the response's column last, from
  /// the dense columns' products once the leading term is eliminated.
  [[nodiscard]] Dense coefficient_equations(const Dense& dense);

  /// (A'W A + I)^-1 (A'scores - effects), where the effects may be null. A step of Newton's method may be
  /// rough.
  [[nodiscard]] Buffer<double> solve(const double* scores, const double* effects,
                                     bool is_rough = false) const;
  /// X'scores, for all coefficients.
  [[nodiscard]] Eigen::VectorXd coefficient_scores(const double* scores) const;

  /// Finds the levels' blocks of (A'W A + I)^-1. With the coefficients' `covariance` they are those of the
  /// whole matrix's inverse, which ends the factorisation's use for solving.
  void invert(const Dense* covariance);
  /// After that, a row of the term's block for each level. The leading term's are this rank's.
  [[nodiscard]] Buffer<double> covariances(Index term) const;
  /// After that, `backend::RowVariances`, for a family without noise. With one random term, `covariances` may
  /// stand for its blocks.
  [[nodiscard]] Buffer<double> row_variances(const double* factors,
                                             const double* covariances = nullptr) const;

  /// A row of the term's effects for each level, likewise.
  [[nodiscard]] Buffer<double> effects_of(Index term, const double* effects) const;
  /// Writes map (the term's effects) to their places in `out`.
  void map_effects(Index term, const Dense& map, const double* effects, double* out) const;

 private:
  /// Of `backend::SchurPieces`.
  struct Pieces {
    Buffer<backend::SchurPiece> all, of_long;
    Index of_random = 0;
    Index length = 0, width = 0;
    Buffer<double> parts;
  };

  void cut_pieces();
  [[nodiscard]] backend::Equations view(Unknowns unknowns) const;
  void assemble(Unknowns unknowns);
  /// The components' inverses times rows for their unknowns.
  void multiply(backend::Rows<const double> right, double* out, bool is_rough = false) const;

  const ResidentRows& rows_;
  const MixedDesign& design_;
  const Sparsity& sparsity_;
  backend::Backend& backend_;
  Index leading_;  ///< effects
  Buffer<Place> level_of_coupling_, component_of_;
  ResidentLists couplings_of_, entries_of_, entries_of_coupling_;
  Buffer<Index> bounds_, row_starts_;
  Index component_length_;
  Pieces pieces_;
  std::vector<Buffer<Index>>
      places_;                ///< of each random term's levels among the effects; empty for the leading
  std::vector<Index> large_;  ///< components
  Buffer<double> blocks_, regressions_, cells_, border_, through_, pulled_, covariances_;
  std::unique_ptr<Krylov> krylov_;
};

}  // namespace hetra::diffs
