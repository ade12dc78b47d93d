// What a back end is given to fit a batch of responses, and what it gives back. fit.hpp does the work.
#pragma once

#include "shared/batch/design.hpp"
#include "shared/table_tasks.hpp"

namespace hetra::backend {

struct BatchResponses {
  Picked<double> cells;  ///< a row for each of the design's, and a column for each response. NaN is blank.
  Index count;
  bool are_centred;   ///< whether the fixed columns can take up a constant
  double log_priors;  ///< the sum over all rows
};

/// How much an effect adds to a mean level's sum of squares, in units of the noise variance, before its
/// variance counts as 0.
constexpr double kNegligibleEffect = 1e-7;

struct FitResponses {
  enum Verdict : std::uint8_t {
    kFitted,
    kConstant,  ///< or blank in every row
    kDoubtful,  ///< out of range, not converged, hardly identified, or with a coefficient that may be
                ///< infinite
  };
  /// A response's results. The terms' covariances follow, and then the coefficients' estimates, their
  /// errors, and their degrees of freedom.
  enum Column : std::uint8_t {
    kVerdict,
    kRows,
    kDeviance,
    kScale,    ///< the noise variance, or a negative binomial's excess
    kRule,     ///< how many of the `rules` it has climbed
    kPearson,  ///< three sums, as in `PearsonSquares`, or zeros where they could show nothing
    kCovariances = kPearson + 3
  };

  BatchDesign design;
  BatchResponses responses;
  /// Rules of quadrature with ever more nodes. Each holds unless the next gains less than `least_gain`.
  const NodeGrid* rules;
  int rule_count;
  double least_gain;
  // For the caller's columns.
  const double* contrasts;  ///< a row for each coefficient
  int intercept;            ///< the one that takes up a centred response's origin
  const double* bases;      ///< a square for each term, laid out as the factors are
  const double* sizes;      ///< likewise, on the diagonals: a mean level's sum of squares of each column
  Rows<double> out;

  [[nodiscard]] HETRA_HOST_DEVICE int first_estimate() const { return kCovariances + design.cells; }
  [[nodiscard]] HETRA_HOST_DEVICE int columns() const { return first_estimate() + 3 * design.fixed; }
};

}  // namespace hetra::backend
