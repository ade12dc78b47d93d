// The maximum of a mixed model's likelihood. Multiplicative steps find the scale of each term's covariance F
// F'. L-BFGS then runs on F (I + D) with a triangular D, so that every step is a valid covariance and zero
// can be reached. It also moves the logarithm of any correlation time, the nuisance parameters, and
// under the Laplace approximation the coefficients. All its variables are scaled to a curvature near 1, so it
// needs few steps whatever the units.
#pragma once

#include "mixed/solver/likelihood.hpp"

namespace hetra::diffs {

// The correlation time lies between these powers of e times a typical gap. The correlation across that gap is
// then 2e-9 and 0.9997.
constexpr int kShortestTime = -3;
constexpr int kLongestTime = 8;

/// In the optimiser's variables. It leaves the estimates within a hundredth of their standard errors, which
/// is as near as the Krylov solver aims.
constexpr double kGradientWithinNoise = 0.014;
/// Enough to tell which optimum a descent is bound for.
constexpr double kRoughGradient = 0.02;

/// What is to be estimated, and what is held.
struct Estimand {
  Covariance form = Covariance::Auto;                  ///< of the domains' effects
  Covariance isotropic = Covariance::ScaledIsotropic;  ///< what Auto takes for the narrowest
  Covariance further_form = Covariance::Unstructured;
  std::optional<Dense> ratio = std::nullopt;  ///< the domains', if it is known
  SerialCorrelation correlation = {};
  double typical_gap = 0;  ///< positive if its time is to be estimated
  /// Past the sample, deviations that are within this share of their optimum will do.
  double slack = 0;
};

struct Estimate {
  VarianceComponents components;
  double deviance = HUGE_VAL;
  // Of a model that is not direct.
  Eigen::VectorXd coefficients;
  Dense covariance;            ///< under the Laplace approximation, only rough until `measure_sensitivity`
  Eigen::VectorXd precisions;  ///< as the likelihood gives them
  double gain = 0;             ///< of the deviance, in the last run of L-BFGS
  Index nodes = 1;
  double finer_deviance = NAN;  ///< by more nodes, which moved no estimate
  Gradient gradient;            ///< in the standard bases
  Index evaluation = -1;        ///< the likelihood's count of them, at this one
  Probes probes;                ///< of the Krylov solver
  double deviance_error = 0;    ///< that they leave
  Dense excess;                 ///< that overdispersion adds to the covariance; empty without any
};

/// For one form, which is not Auto.
class Optimiser {
 public:
  /// Each term's covariance in its standard basis, and the correlation time.
  struct Point {
    std::vector<Dense> covariances;
    double time = 0;
    Eigen::VectorXd nuisance;
    // Once it is evaluated.
    double deviance = HUGE_VAL;
    Gradient gradient;
  };

  /// A free entry of a term's D.
  struct Entry {
    Index term, row, column, variable;
  };

  Optimiser(MixedLikelihood& likelihood, const Estimand& estimand);

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] const Dense& basis(Index term) const { return terms_[term].basis; }
  /// The likelihood's at its last parameters, in the standard bases.
  [[nodiscard]] Gradient standard_gradient(bool with_nuisance = false);

  /// Effects of so many times a row's noise variance.
  [[nodiscard]] Point scaled(double scale) const;
  [[nodiscard]] Point standardised(const VarianceComponents& components) const;
  [[nodiscard]] Dense ratio_at(const Point& point, Index term) const {
    return sandwich(terms_[term].basis, point.covariances[term]);
  }
  [[nodiscard]] bool has_variables() const { return !entries_.empty(); }

  [[nodiscard]] double deviance(const Point& point);
  [[nodiscard]] Point evaluated(Point point);
  /// One multiplicative step, not yet evaluated.
  [[nodiscard]] Point rescaled(Point point) const;
  /// Up to so many of those, and then L-BFGS. That may stop at a gradient under `enough`.
  [[nodiscard]] Estimate solve(Point start, int rescalings, double enough = 0);
  /// L-BFGS alone, from the optimum of a likelihood that is much like this one. It stays there if the
  /// gradient is under `enough`.
  [[nodiscard]] Estimate refine(const Estimate& start, double enough);

 private:
  struct Term {
    Covariance form;
    Dense basis, pattern;
  };
  class Descent;

  /// From an evaluated point, and from these coefficients unless there are none. It stops at a gradient under
  /// `enough`, if that is more than its own tolerance. With `at_start` that holds only before the first step.
  [[nodiscard]] Estimate run_descent(Point start, const Eigen::VectorXd& origin, int iterations,
                                     double enough, bool at_start);
  [[nodiscard]] Estimate descend(Point start, int rescalings, int iterations, double enough);
  [[nodiscard]] Parameters parameters(const Point& point) const;
  /// Zero is a stationary point of a factor, so this keeps a share of a level's sampling variance.
  [[nodiscard]] Point away_from_zero(Point next, const Point& last) const;

  MixedLikelihood& likelihood_;
  Estimand estimand_;
  std::vector<Term> terms_;
  std::vector<Entry> entries_;
};

/// A row for each coefficient that can move. At the likelihood's last solve for them, each step has the
/// curvature 1, and they are independent.
Dense coefficient_steps(const MixedLikelihood& likelihood);

[[noreturn]] void fail_to_evaluate();

/// A root of the covariance up to rounding, which can be inverted unless a variance is zero.
Dense invertible_root(const Dense& covariance);

/// The lower factor of a covariance that may be singular, with each pivot at least its `floors`.
Dense floored_factor(const Dense& covariance, const Eigen::VectorXd& floors);

/// F for this ratio. The root is taken in the standard basis, where no column's units can hide a variance.
Dense factor_of(const RandomTerm& term, const Dense& ratio);

}  // namespace hetra::diffs
