// Intervals and tests for a fit's fixed coefficients, and the comparison of two fits.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::diffs {

struct Coefficient {
  double estimate = 0;
  /// After the mixture search it allows for doubt about the domains' subgroups. NaN if the other terms
  /// explain this one; the estimate is then 0.
  double std_error = 0;
  /// By Satterthwaite's method. Infinite where no variance behind the error was estimated, and for counts.
  double degrees_of_freedom = HUGE_VAL;
  /// Above 1 where counts are overdispersed. Intervals and tests take the standard error times this.
  double inflation = 1;

  [[nodiscard]] double adjusted_error() const { return inflation * std_error; }
};

/// A 95% confidence interval, and the two-sided p value of a coefficient of zero.
struct Inference {
  double lower = 0;
  double upper = 0;
  double p_value = 0;
};

/// From Student's t.
HETRA_API Inference infer(const Coefficient& coefficient);
/// That alone, which is far quicker.
HETRA_API double p_value_of(const Coefficient& coefficient);

enum class Adjustment {
  None,
  Holm,   ///< with Bonferroni's intervals
  Tukey,  ///< for all pairs of some means
  /// Benjamini and Hochberg's, which bounds the expected share of false ones among the findings. The
  /// intervals stay as they are.
  FalseDiscovery,
};

/// By Holm's method or Benjamini and Hochberg's; any other leaves them. NaN stays, and does not count.
HETRA_API std::vector<double> adjusted(std::vector<double> p_values, Adjustment adjustment);

/// For several contrasts at once. `means` counts those whose pairs they are. One without an estimate gets
/// NaN, and does not count.
HETRA_API std::vector<Inference> infer(std::span<const Coefficient> contrasts, Adjustment adjustment,
                                       Index means);

/// The columns [X Z y] less an origin. With an intercept that is the same model, and it keeps the digits of
/// columns such as years, whose offset is large beside their spread.
struct Centring {
  Index intercept = -1;        ///< the term that is a column of ones
  std::vector<double> origin;  ///< for each column; empty if nothing is centred
};

/// That some sums of coefficients are all zero.
struct FTest {
  double f_value = NAN;
  Index df = 0;  ///< of those sums, how many are independent
  double denominator_df = HUGE_VAL;
  double p_value = NAN;

  [[nodiscard]] double chi_square() const { return f_value * static_cast<double>(df); }
};

/// With more coefficients than this in all, those of a category that is stored sparsely have no covariances.
constexpr Index kMostJointCoefficients = 300;

/// All fixed coefficients that hold for one subgroup, with what inference on any sum of them needs.
struct HETRA_API FixedEffects {
  /// The global ones, the varying ones, and then those of the categories that are stored sparsely.
  std::vector<std::string> terms;
  /// The numbers below are those of the columns less these origins, whose last is the response's.
  Centring centring;
  std::vector<double> estimates;
  Matrix covariance;  ///< zero for a term that is held at zero
  /// The change of that covariance for one standard error of each of the variances' independent parts.
  std::vector<Matrix> slopes;
  /// Where counts are overdispersed, the covariance that allows for that, which tests then take.
  Matrix adjusted = {};  // NOLINT(readability-redundant-member-init): callers may leave it out

  /// Of the sum of the coefficients times these weights, which are for the columns as they were given.
  [[nodiscard]] Coefficient contrast(std::span<const double> weights) const;
  /// Of a contrast in each row, with the degrees of freedom of Fai and Cornelius (1996).
  [[nodiscard]] FTest test(const Matrix& contrasts) const;
  /// For the columns as they were given.
  [[nodiscard]] Matrix raw_covariance() const;
  void validate() const;
};

/// A variance or a correlation of the effects of one grouping factor, or the noise variance.
struct VarianceParameter {
  std::string factor;      ///< empty for the domains, and for the noise
  std::string term;        ///< empty for the noise
  std::string other_term;  ///< of a correlation
  double estimate = NAN;   ///< NaN if the data cannot tell it from the others
  /// A 95% interval: from a shifted chi-square for a variance, and Fisher's for a correlation. There is none
  /// on the boundary.
  double lower = NAN, upper = NAN;
};

/// What a likelihood-ratio test needs of a fit.
struct Likelihoods {
  double maximum = NAN;  ///< of the log-likelihood; NaN where only REML was run
  Index parameters = 0;  ///< 0 if nothing is known, or if a search chose the subgroups
  Index rows = 0;
  double response_squares = 0;
  Index nodes = 1;     ///< of the quadrature
  double finer = NAN;  ///< the maximum by more nodes, for a comparison with a fit that needed more
  double error = 0;    ///< the standard error that the Krylov solver's probes leave in the maximum
};

struct LikelihoodRatio {
  double chi_square = 0;
  Index df = 0;
  double p_value = 0;
  /// Of the chi-square, from the fits' own errors. It is smaller in truth where their random terms are the
  /// same.
  double error = 0;
};

/// Of two nested models, in either order, as R's `anova` tests them. Where they differ in a variance, the
/// true p value is smaller, often by half. Fits that cannot be compared are an InvalidArgument with the
/// reason. The chi-square is divided by the `dispersion`.
HETRA_API LikelihoodRatio likelihood_ratio_test(const Likelihoods& one, const Likelihoods& other,
                                                double dispersion = 1);

}  // namespace hetra::diffs
