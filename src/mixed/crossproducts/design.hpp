// Observations as the blocked Cholesky factorisation reads them: sorted by the levels of the random term that
// has the most effects, which is eliminated first.
#pragma once

#include "hetra/mixed.hpp"
#include "numerics/linear_algebra.hpp"
#include "shared/reweighting.hpp"

namespace hetra::diffs {

struct RandomTerm {
  Index levels = 0;
  backend::EffectColumns columns{};
  std::vector<Index> level_of;
};

/// Fixed coefficients of which a row meets only a few consecutive ones.
struct SparseBlock {
  backend::EffectColumns columns{};
  std::vector<Index> first;    ///< each row's first coefficient, or -1
  std::vector<double> values;  ///< that multiply the columns; empty for ones
};

/// The fixed coefficients are each subgroup's centre, and then the global ones in the user's order.
struct MixedDesign {
  /// `labels` are the domains' subgroups, from 0. A domain with the label -1 is left out.
  MixedDesign(const Observations& observations, Family family, const Centring& centring,
              std::span<const Index> labels);

  [[nodiscard]] Index size() const { return rows.rows(); }
  [[nodiscard]] Index width() const { return rows.columns(); }
  [[nodiscard]] const RandomTerm& lead() const { return random[leading]; }
  [[nodiscard]] double value(const SparseBlock& block, Index row, Index k) const {
    return rows(row, block.columns.first + k) * (block.values.empty() ? 1 : block.values[row]);
  }
  /// The places of a subgroup's coefficients, for the columns of X and then of Z.
  [[nodiscard]] std::vector<Index> places_of(Index subgroup) const;

  backend::Link link;
  Index p, q, subgroups;
  Matrix rows;  ///< [X Z 1 y], centred
  std::vector<double> priors, offsets;
  double constant = 0;  ///< minus twice the log-likelihood, less the deviance and a Gaussian's noise terms

  std::vector<RandomTerm> random;  ///< the domains, and then the other factors
  Index leading = 0;
  std::vector<Index> starts;  ///< of the leading term's levels among the rows

  Index fixed = 0;
  std::vector<Index> dense_at;      ///< for each column but y the place of its coefficient, or -1
  std::vector<Index> sparse_at;     ///< the first place of each set of sparse terms
  std::vector<SparseBlock> blocks;  ///< those sets, and then the centres if there are several
};

inline backend::Link link_of(Family family) {
  if (family == Family::Gaussian) return backend::Link::Identity;
  return family == Family::Binomial ? backend::Link::Logit : backend::Link::Log;
}

/// What multiplies the row's deviance.
inline double prior_of(const Observations& observations, Index row) {
  return (observations.weights.empty() ? 1 : observations.weights[row]) *
         (observations.trials.empty() ? 1 : observations.trials[row]);
}

/// The unknowns of a model. A random term's effects are its spherical ones, a row for each level, times the
/// transpose of its factor. The effects' covariance over the noise variance is then factor factor'.
struct Effects {
  std::vector<Dense> spherical;
  Eigen::VectorXd fixed;

  static Effects zero(const MixedDesign& design);
};

using Factors = std::vector<Dense>;

}  // namespace hetra::diffs
