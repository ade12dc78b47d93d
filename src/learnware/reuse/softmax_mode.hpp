// The most probable log odds of labelled rows under a Gaussian prior, by Newton's method.
//
// For n rows and C classes the scores are f = b + K A, and the probabilities P are each row's softmax. The
// mode maximises  sum_i log P_i,y_i - tr(A'K A) / 2,  where A = Y - P. Row i's curvature is W_i = diag(p) - p
// p'. Putting its mean w_i = (1 - |p|^2) / (C - 1) in every direction leaves one n x n system for all
// classes. That is exact for two classes, and for more it preconditions conjugate gradients. The evidence and
// the held-out scores take each class's own curvature p (1 - p) C / (C - 1), which is also exact for two.
#pragma once

#include <memory>

#include "core/job.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// The prior's covariance K, and the system I + diag(w) K.
class Covariance {
 public:
  static std::unique_ptr<Covariance> of_kernel(const Job& job, Dense kernel);
  /// K = X X', for many more rows than X has columns.
  static std::unique_ptr<Covariance> of_design(const Job& job, const Dense& design);

  virtual ~Covariance() = default;
  [[nodiscard]] virtual Dense times(const Dense& right) const = 0;
  /// Returns the logarithm of the system's determinant.
  virtual double factorise(const Eigen::VectorXd& curvatures) = 0;
  [[nodiscard]] virtual Dense solve(const Dense& right) const = 0;
  /// The diagonal of (K^-1 + diag(w))^-1.
  [[nodiscard]] virtual Eigen::VectorXd posterior_variances() const = 0;
};

struct SoftmaxMode {
  Dense duals;   ///< A
  Dense scores;  ///< f
  double objective = 0;
};

/// `labels` are places among the baseline's columns.
SoftmaxMode softmax_mode(const Job& job, Covariance& covariance, const Dense& baseline,
                         std::span<const Index> labels);

/// By Laplace's approximation.
double log_evidence(Covariance& covariance, const SoftmaxMode& mode);

/// Each row's scores without its own label, which had moved them by its residual times their variance given
/// the other rows. Unless `by_class`, all classes take the mean curvature, which saves a factorisation for
/// each.
Dense held_out_scores(Covariance& covariance, const SoftmaxMode& mode, std::span<const Index> labels,
                      bool by_class);

/// Turns each row's scores into probabilities.
Dense softmax(Dense scores);

/// For each row, the logarithm of its label's probability.
Eigen::VectorXd log_likelihoods(const Dense& scores, std::span<const Index> labels);

}  // namespace hetra::learnware
