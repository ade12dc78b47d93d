// The penalised normal equations of a mixed model, in the blocks of Bates, Alday and Kokandakar (arXiv
// 2505.11674). With A the random terms' columns times their factors, and W the rows' weights,
//   [ A'W A + I   A'W X ] [ step of u    ]   [ A'score - u ]
//   [ X'W A       X'W X ] [ step of beta ] = [ X'score     ].
// The leading term's block is diagonal by levels, and goes first: a level with the Cholesky factor L and the
// rows V = L^-1 (its rows of the matrix) takes V'V from the rest. Then each component of the other random
// effects is inverted as a dense matrix, and last the fixed coefficients' Schur complement.
#pragma once

#include "mixed/crossproducts/reweighting.hpp"
#include "mixed/solver/sparsity.hpp"

namespace hetra::diffs {

/// Whether the fixed coefficients are among the unknowns.
enum class Unknowns { Random, All };

/// From the inverse C of the matrix.
struct Influence {
  /// For each random term the sum of I - C over its levels' diagonal blocks: how much the data tell of each
  /// effect.
  std::vector<Dense> information;
  std::vector<double> variances;  ///< of each row's random part, a'C a; only on request
};

class BlockedCholesky {
 public:
  BlockedCholesky(const Job& job, const MixedDesign& design, const Reweighting& rows);

  /// Holds at zero these coefficients, and those that earlier ones explain in the rows' last expansion.
  void hold_dependent(std::vector<bool> held);
  [[nodiscard]] const std::vector<bool>& held() const { return held_; }

  /// At the rows' last expansion. Returns whether the matrix is definite.
  bool factorise(const Factors& factors, const Effects& effects, Unknowns unknowns);
  [[nodiscard]] double log_determinant(Unknowns unknowns) const {
    return random_log_determinant_ + (unknowns == Unknowns::All ? fixed_log_determinant_ : 0);
  }
  /// The fixed coefficients' block of the inverse.
  [[nodiscard]] const Dense& covariance() const { return covariance_; }

  [[nodiscard]] Effects newton_step() const;
  /// (A'W A + I)^-1 A'values, for a value in each row.
  [[nodiscard]] Effects solve_random(std::span<const double> values) const;
  /// With all unknowns this ends the factorisation's use for solving.
  [[nodiscard]] Influence influence(Unknowns unknowns, bool wants_variances);

 private:
  [[nodiscard]] double& cell(Index a, Index b) {
    return cells_[sparsity_.row_starts[std::max(a, b)] + std::min(a, b)];
  }
  [[nodiscard]] Eigen::Map<Dense> component(std::size_t c);
  /// The fixed coefficients' rows.
  [[nodiscard]] Eigen::Map<Dense> border();
  /// The level's rows of V at its sparse unknowns.
  [[nodiscard]] double* coupling(Index level) {
    return couplings_.data() + sparsity_.level_starts[level] * r_;
  }
  [[nodiscard]] Index count_of(Index level, Unknowns unknowns) const;
  /// The row's entries of A for the leading term.
  void leading_entries(Index row, double* entries) const;
  /// Multiplies `count` vectors of r entries, one after another, by the inverse of the level's L.
  void whiten(Index level, double* vectors, Index count) const;

  void assemble(const Factors& factors, const Effects& effects, Unknowns unknowns);
  void set_entries(const Factors& factors);
  void add_rows(Index level);
  void eliminate(Index level);
  bool invert_components();
  bool invert_fixed();
  /// `leading` is L^-1 times the leading term's right side. `rest` is the others', less what V'leading takes
  /// at the dense columns; the rest of that is taken here.
  [[nodiscard]] Effects solve(Dense leading, Eigen::VectorXd rest, Unknowns unknowns) const;
  void complete_inverse();
  void add_influence(Index level, Unknowns unknowns, Influence& influence);

  const Job& job_;
  const MixedDesign& design_;
  const Reweighting& rows_;
  Sparsity sparsity_;
  Index r_;                                     ///< effects to a level of the leading term
  std::vector<std::pair<Index, Index>> dense_;  ///< a column and its unknown
  std::vector<bool> held_;

  Unknowns unknowns_ = Unknowns::All;
  Dense leading_factor_;
  EliminatedLevels levels_;
  std::vector<double> entries_;    ///< of A and X, at the sparsity's slots
  std::vector<double> couplings_;  ///< V at each level's sparse unknowns, r entries to each
  std::vector<double> cells_;
  Eigen::VectorXd right_;
  Dense through_;  ///< the border times the components' inverses
  Dense covariance_;
  double random_log_determinant_ = 0, fixed_log_determinant_ = 0;
};

}  // namespace hetra::diffs
