// Minus twice the log-likelihood of a mixed model, and its gradient. With H = A'W A + I at the effects' modes
// u,
//   Gaussian    log|H| + n (1 + log(2 pi S / n)), with S the penalised sum of squares and beta at its best.
//               REML takes n less the coefficients, and H with the fixed coefficients' rows.
//   Laplace     deviance + |u|^2 + log|H|
// In a term's factor F the gradient is F^-T (2 sum (I - C) - 2 sum u u' / noise + sum (t u' + u t')), over
// its levels, where C is a level's block of H^-1. The last sum is there because W moves with the modes: t =
// H^-1 A'g, where a row's g is its a'H^-1 a times the slope of its weight. In beta the gradient is X'(g - W A
// t - 2 score).
#pragma once

#include "mixed/solver/blocked_cholesky.hpp"

namespace hetra::diffs {

struct Point {
  Factors factors;
  Effects effects;
};

struct Slopes {
  std::vector<Dense> information;  ///< for each term, sum (I - C)
  std::vector<Dense> spread;       ///< and half of the other two sums, with the opposite sign
  Eigen::VectorXd fixed;           ///< the gradient, if the coefficients were no unknowns
};

class MixedLikelihood {
 public:
  /// `held` marks the coefficients that are zero by the model. Those that others explain join them.
  MixedLikelihood(const Job& job, const MixedDesign& design, std::vector<bool> held, bool is_restricted);

  [[nodiscard]] const MixedDesign& design() const { return design_; }
  [[nodiscard]] const Reweighting& rows() const { return rows_; }
  [[nodiscard]] const BlockedCholesky& equations() const { return equations_; }
  [[nodiscard]] bool is_gaussian() const { return design_.link == backend::Link::Identity; }
  [[nodiscard]] Index coefficients() const { return std::ranges::count(equations_.held(), false); }

  /// Moves the effects to their modes and returns the value there, or infinity. With `starts` the effects
  /// need not be near them.
  double find_modes(Point& point, Unknowns unknowns, bool starts = false);

  // At the last modes.
  [[nodiscard]] double noise() const { return is_gaussian() ? squares_ / freedom() : 1; }
  /// Minus twice the log-likelihood at this noise variance, never restricted.
  [[nodiscard]] double deviance(double noise) const;
  [[nodiscard]] Slopes slopes(const Point& point);
  /// Each row's g, and the effects' degrees of freedom.
  [[nodiscard]] std::pair<std::vector<double>, double> weight_slopes();
  /// Each coefficient's last step, which does not shrink if its estimate is infinite.
  [[nodiscard]] const Eigen::VectorXd& last_step() const { return last_step_; }

 private:
  [[nodiscard]] Unknowns integrated() const;
  [[nodiscard]] double freedom() const;
  bool solve_gaussian(Point& point);
  bool iterate(Point& point, bool starts);
  [[nodiscard]] std::vector<double> weight_slopes(std::vector<double> variances) const;
  [[nodiscard]] Eigen::VectorXd fixed_gradient(const Point& point, const Effects& shift,
                                               std::span<const double> slopes) const;

  const MixedDesign& design_;
  Reweighting rows_;
  BlockedCholesky equations_;
  bool is_restricted_;
  Unknowns unknowns_ = Unknowns::All;
  double squares_ = 0;  ///< the penalised deviance
  Eigen::VectorXd last_step_;
};

}  // namespace hetra::diffs
