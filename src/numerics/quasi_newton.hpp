#pragma once

#include <functional>
#include <span>
#include <vector>

namespace hetra {

/// Returns its value at x, and writes its gradient.
using Differentiable = std::function<double(std::span<const double> x, std::span<double> gradient)>;

struct Minimum {
  enum class Stop {
    SmallGradient,
    IterationLimit,
    /// No step was found that lowers the value. Either rounding hides what is left to gain, or the function
    /// is not smooth there; `gradient_norm` tells which.
    LineSearch,
  };

  std::vector<double> x;
  double value = 0;
  double gradient_norm = 0;
  Stop stop = Stop::SmallGradient;
  std::vector<double> path;  ///< the value at the start, and after each iteration
};

/// The best point that L-BFGS finds. It aims for a gradient whose norm is below `tolerance`.
/// Its first step has length 1, so scale the variables to make that sensible.
Minimum minimise(const Differentiable& function, std::vector<double> start, double tolerance, int iterations);

}  // namespace hetra
