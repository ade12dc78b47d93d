// Gaussian-process regression whose kernel is a sum of parts with unknown variances:
//   r ~ N(0, sigma^2 (I + sum_k v_k K_k)),     v_k in {0, u_k, 7 u_k, 49 u_k, ...}.
// Integrating sigma out leaves the evidence -(o / 2) (n log r'C^-1 r + log |C|) for n rows and o outputs,
// where C = I + sum_k v_k K_k. Predictions are averaged over the variances by their posterior. With few rows
// that is far steadier than choosing one setting by cross-validation.
#pragma once

#include <vector>

#include "core/job.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

struct KernelPart {
  Dense features;             ///< F, with a row for each labelled row: K = F F'
  bool is_smooth = false;     ///< it could interpolate the rows, so its variance stays small
  double first_variance = 0;  ///< u_k
  int least_step = 0;         ///< 0 lets the variance be zero
};

/// One candidate for what the process has to explain.
struct Residuals {
  Dense values;
  double log_prior = 0;
};

struct ProcessPrior {
  double outputs = 1;  ///< how many of the residuals' columns are free
  /// Added for the first residuals with all variances at their least.
  double bonus_for_none = 0;
  /// Added to r'C^-1 r, as an inverse-gamma prior on sigma^2 does, so that the noise cannot be explained
  /// away.
  double squares = 0;
};

struct ProcessFit {
  std::vector<Dense> coefficients;  ///< for each part, of its features
  std::vector<double> shares;       ///< the posterior of each candidate
  Dense held_out_errors;            ///< each row's, from a fit to the others
};

ProcessFit fit_process(const Job& job, std::span<const KernelPart> parts,
                       std::span<const Residuals> candidates, const ProcessPrior& prior);

}  // namespace hetra::learnware
