// A model's nuisance parameters, as one vector. It has the coefficients of the dispersion and then of the
// zeros; or the thresholds; or the lower triangle of the visits' factor, row by row. That factor is
// diag(e^s) times a triangle with ones on its diagonal, and the s stand in their place. The first is 0 and is
// left out, since the noise variance scales everything.
#pragma once

#include "hetra/mixed.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

/// With the intercepts that its family needs. Throws unless the rest suits that family.
Structure completed(Structure structure);

Index nuisance_count(const Structure& structure);

/// Of the visits' covariance over the noise variance.
Dense visit_factor(const Eigen::VectorXd& parameters, Index visits);
/// The gradient in the parameters, from that in the covariance.
Eigen::VectorXd visit_gradient(const Eigen::VectorXd& parameters, const Dense& of_covariance);

/// Each row's prior weight, with what the noise's model makes of it; empty for ones.
std::vector<double> noise_weights(const Observations& rows, const Nuisance& nuisance);

}  // namespace hetra::diffs
