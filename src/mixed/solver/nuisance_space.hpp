// Where the nuisance parameters start, and the directions in which they can move.
#pragma once

#include "mixed/crossproducts/resident_rows.hpp"

namespace hetra::diffs {

struct NuisanceSpace {
  NuisanceSpace() = default;
  /// Collective.
  explicit NuisanceSpace(const ResidentRows& rows);

  Eigen::VectorXd start;
  /// A column for each direction, along which the rows' nuisance predictors change by about 1. None changes
  /// the thresholds' mean or that of a Gaussian dispersion, for which the intercept and the noise stand.
  Dense basis;
  Eigen::VectorXd of_noise;  ///< the parameters' change that multiplies every row's variance by e
  double predictor = 0;      ///< one at which all rows have a mean
};

}  // namespace hetra::diffs
