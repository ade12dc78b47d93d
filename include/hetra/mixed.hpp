// Mixed models that need the rows, not only their summaries: with weights, a binomial or Poisson response,
// further grouping factors, or a category of very many levels. Row j of domain i, in subgroup s, has
//   link(mean_j) = offset_j + x_j'beta + z_j'(alpha_s + u_i) + the effects of its level of each factor.
#pragma once

#include "hetra/diffs.hpp"

namespace hetra::diffs {

/// Of the fixed coefficients, and of the random effects that must be solved for together. Both form dense
/// matrices, whose time is cubic.
constexpr Index kMostCoupledEffects = 20'000;

/// Each row's level of something.
struct Levels {
  std::string name;
  std::vector<std::string> names;
  std::vector<Index> of_row;
};

/// Global terms of which each row has at most one, such as the indicators of a category.
struct SparseTerms {
  Levels terms;                ///< -1 for a row that has none
  std::vector<double> values;  ///< of each row's term; empty for ones
  Index place = 0;             ///< the number of other global terms that come before these
};

/// Each list has an entry for each row, or is empty.
struct HETRA_API Observations {
  Terms terms;
  Matrix rows;  ///< [X Z y]. A binomial response is the share of successes.
  Levels domains;
  std::vector<Levels> factors;  ///< each has a random intercept
  std::vector<SparseTerms> sparse;
  /// Positive. They divide a Gaussian row's noise variance, and multiply any other row's log-likelihood.
  /// Without `trials` they are a binomial row's trials.
  std::vector<double> weights;
  std::vector<double> trials;
  std::vector<double> offsets;

  void validate(Family family) const;
};

struct RowOptions {
  Family family = Family::Gaussian;
  bool is_restricted = true;  ///< REML for a Gaussian response; otherwise maximum likelihood
  /// For each varying term a number. Under an unstructured covariance, only the effects of terms with the
  /// same number are correlated. Empty for all.
  std::vector<Index> blocks;
  /// The varying terms whose mean over the domains is zero, in a model without subgroups.
  std::vector<std::string> zero_mean;
  MixtureOptions mixture;  ///< without given variances or serial correlation
};

struct RowFit {
  /// Of the linear model that touches the fitted one at its estimates, with the response less the offset and
  /// the factors' effects. `make_model` takes them.
  Summaries summaries;
  Fit fit;
};

/// On one rank. With a label for each domain those are the subgroups; without, a search finds them. A
/// binomial or Poisson likelihood is the Laplace approximation.
HETRA_API RowFit fit_rows(const Context& context, const Observations& observations, const RowOptions& options,
                          std::span<const Index> labels = {});

/// The chance of at least this chi-square. With a finite `freedom` for the variance behind it, that of the F
/// statistic chi_square / terms.
HETRA_API double wald_p_value(double chi_square, Index terms, double freedom);

struct WaldTest {
  double chi_square = 0;
  Index terms = 0;  ///< that are not held at zero
  double p_value = 0;
};

/// That these coefficients of a subgroup are all zero. The places count the global terms and then the
/// varying.
HETRA_API WaldTest wald_test(const Fit& fit, Index subgroup, std::span<const Index> places);

}  // namespace hetra::diffs
