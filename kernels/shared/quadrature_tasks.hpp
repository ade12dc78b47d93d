// Adaptive Gauss-Hermite quadrature over a level's effects, in a model with one random term. Let f be the
// level's deviance plus |u|^2, m its mode, and L L' = H^-1. Node k lies at u_k = m + L z_k, and the level has
//   deviance = log|H| - 2 log sum_k w_k exp((|z_k|^2 - f(u_k)) / 2).
// The terms of that sum, as shares p_k, are the posterior. The nodes move with m and H, so the exact gradient
// is that of the Laplace approximation with the scores and the effects averaged by p, and with
//   K = L (I - S) L'
// in place of H^-1. S is the symmetric matrix with half the lower triangle of L' sum_k p_k f'(u_k) z_k'.
#pragma once

#include "shared/nuisance_tasks.hpp"

namespace hetra::backend {

constexpr Index kMostIntegratedEffects = 3;

/// A square of that order, whose spare rows and columns are zero.
struct SmallSquare {
  static constexpr Index kOrder = kMostIntegratedEffects;
  double cells[kOrder * kOrder] = {};

  HETRA_HOST_DEVICE double* operator[](Index i) { return cells + i * kOrder; }
  HETRA_HOST_DEVICE const double* operator[](Index i) const { return cells + i * kOrder; }

  /// Adds scale left right'.
  HETRA_HOST_DEVICE void add(double scale, const double* left, const double* right, Index q) {
    for (Index i = 0; i < q; ++i) {
      for (Index j = 0; j < q; ++j) (*this)[i][j] += scale * left[i] * right[j];
    }
  }
  [[nodiscard]] HETRA_HOST_DEVICE SmallSquare transposed() const {
    SmallSquare found;
    for (Index k = 0; k < kOrder * kOrder; ++k) found.cells[k] = (*this)[k % kOrder][k / kOrder];
    return found;
  }
  /// This times other'.
  [[nodiscard]] HETRA_HOST_DEVICE SmallSquare against(const SmallSquare& other) const {
    SmallSquare found;
    for (Index k = 0; k < kOrder * kOrder; ++k)
      found.cells[k] = inner((*this)[k / kOrder], other[k % kOrder], kOrder);
    return found;
  }
};

/// The rows have been expanded at the modes.
struct Nodes {
  MixedRows rows;
  Outcomes outcomes;
  Expansions expansions;
  const double *modes, *inverses;
  Rows<const double> nodes;  ///< z_k, and last log w_k + |z_k|^2 / 2
  Rows<double> shares;       ///< a row for each level: the terms' logarithms, and then p

  [[nodiscard]] HETRA_HOST_DEVICE SmallSquare root(Index level) const {
    SmallSquare factor;
    for (Index i = 0; i < rows.q; ++i) {
      for (Index j = 0; j <= i; ++j) factor[i][j] = inverses[(level * rows.q + i) * rows.q + j];
    }
    factorise_lower({factor.cells, rows.q, SmallSquare::kOrder});
    return factor;
  }
};

/// Levels x nodes: the logarithm of the node's term.
struct EvaluateNodes : Nodes {
  static constexpr Index kGrain = 256;

  [[nodiscard]] Index list_length() const { return rows.level_length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index level, Index k) const {
    with_entry(outcomes.family, [&](auto entry) { this->run<decltype(entry)>(team, level, k); });
  }

  template <class Entry, class Team>
  HETRA_HOST_DEVICE void run(Team team, Index level, Index k) const {
    const Index q = rows.q;
    const SmallSquare factor = root(level);
    double step[kMostIntegratedEffects] = {};
    double sum = 0;
    for (Index r = 0; r < q; ++r) {
      step[r] = inner(factor[r], nodes[k], q);
      sum += (modes[level * q + r] + step[r]) * (modes[level * q + r] + step[r]);
    }
    sum += sum_over_rows(team, rows.starts[level], rows.starts[level + 1], [&](auto some) {
      return outcomes.deviance<Entry>(some, some.gather([&](Index i) {
        return expansions.predictors[i] + inner(rows.entries[i], step, q);
      }));
    });
    // A node at which some row has no mean has no share.
    team.once([&] { shares[level][k] = std::isfinite(sum) ? nodes[k][q] - sum / 2 : -HUGE_VAL; });
  }
};

/// Levels x 1: the shares, and the deviance without log|H|.
struct WeighNodes : Nodes {
  static constexpr Index kGrain = 256;
  double* deviances;

  HETRA_HOST_DEVICE void operator()(Index level, Index /*one*/) const {
    double* own = shares[level];
    double largest = -HUGE_VAL;
    for (Index k = 0; k < nodes.count; ++k) largest = std::fmax(largest, own[k]);
    double total = 0;
    for (Index k = 0; k < nodes.count; ++k) total += own[k] = std::exp(own[k] - largest);
    for (Index k = 0; k < nodes.count; ++k) own[k] /= total;
    deviances[level] = -2 * (largest + std::log(total));
  }
};

/// Means by p, for each row.
struct NodeAverages : Nodes {
  double* scores;
  double* moments;   ///< q: of the score times z
  double* nuisance;  ///< 2: of the log-likelihood's slopes in the nuisance predictors; null without any
};

/// Rows x 1.
struct AverageNodes : NodeAverages {
  static constexpr Index kGrain = 256;
  static constexpr double kNegligibleShare = 1e-14;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    with_entry(outcomes.family, [&](auto entry) { this->run<decltype(entry)>(OneRow{i}); });
  }

  /// The score, and then the slopes in the nuisance predictors, which lack the weight.
  template <class Entry, class Some, class Number, class Gradient = BasicJet<typename Some::Math, true>>
  [[nodiscard]] HETRA_HOST_DEVICE Gradient gradient(Some some, Number predictor) const {
    Gradient found;
    if constexpr (std::is_same_v<Entry, ByJets>) {
      const auto row = outcomes.of(some);
      const Number zero{};
      found = log_likelihood<Gradient>(
          outcomes.family, row,
          {{predictor, zero + 1}, {row.first, zero, zero + 1}, {row.second, zero, zero, zero + 1}});
      found.first *= row.prior / row.trials;
    } else {
      const auto expansion = outcomes.expand<Entry>(some, predictor);
      found.first = expansion.score;
      if constexpr (std::is_same_v<Entry, NegativeBinomialFamily>)
        found.second = expansion.excess_slope / some.gather([&](Index i) { return -2 * outcomes.prior(i); });
    }
    return found;
  }

  template <class Entry, class Some>
  HETRA_HOST_DEVICE void run(Some some) const {
    const Index q = rows.q;
    const auto mode = some.gather([&](Index i) { return expansions.predictors[i]; });
    using Number = std::remove_const_t<decltype(mode)>;
    Number reach[kMostIntegratedEffects] = {};
    Number moment[kMostIntegratedEffects] = {};
    Number slopes[2] = {};
    Number score{};
    for (Index r = 0; r < q; ++r)
      reach[r] = some.gather(
          [&](Index i) { return inner(root(rows.level_of[i]).transposed()[r], rows.entries[i], q); });
    for (Index k = 0; k < nodes.count; ++k) {
      const Number share = some.gather([&](Index i) { return shares[rows.level_of[i]][k]; });
      Number step{};
      for (Index r = 0; r < q; ++r) step += reach[r] * nodes[k][r];
      // At such a node a row may have no mean.
      const Number predictor = share < kNegligibleShare ? mode : mode + step;
      const auto found = gradient<Entry>(some, predictor);
      score += share * found.first;
      for (Index r = 0; r < q; ++r) moment[r] += share * found.first * nodes[k][r];
      slopes[0] += share * found.second;
      slopes[1] += share * found.third;
    }
    some.store(scores, score);
    for (Index r = 0; r < q; ++r) some.store(moments + r, moment[r], q);
    for (Index which = 0; which < 2 && nuisance != nullptr; ++which)
      some.store(nuisance + which, slopes[which], 2);
  }
};

/// Levels x 1. With the entries A, and R = A'moments, the level's `information` is
///   A'W A K - R L' - (the mean effects) m',
/// which with a single node is I - H^-1 - m m'.
struct CompleteNodes : NodeAverages {
  static constexpr Index kGrain = 64;
  double *means, *covariances, *information;  ///< the second is K

  HETRA_HOST_DEVICE void operator()(Index level, Index /*one*/) const {
    const Index q = rows.q;
    const double* mode = modes + level * q;
    const SmallSquare factor = root(level);
    SmallSquare curvature;
    SmallSquare pulled;  // R
    for (Index i = rows.starts[level]; i < rows.starts[level + 1]; ++i) {
      curvature.add(expansions.weights[i], rows.entries[i], rows.entries[i], q);
      pulled.add(1, rows.entries[i], moments + i * q, q);
    }
    double mean[kMostIntegratedEffects] = {};
    SmallSquare slopes;  // half of sum_k p_k f'(u_k) z_k', transposed
    for (Index k = 0; k < nodes.count; ++k) {
      double point[kMostIntegratedEffects] = {};
      for (Index r = 0; r < q; ++r) {
        point[r] = mode[r] + inner(factor[r], nodes[k], q);
        mean[r] += shares[level][k] * point[r];
      }
      slopes.add(shares[level][k], nodes[k], point, q);
    }
    for (Index k = 0; k < q * q; ++k) slopes[k / q][k % q] -= pulled[k % q][k / q];
    SmallSquare middle = factor.transposed().against(slopes);
    for (Index i = 0; i < q; ++i) {
      for (Index j = 0; j <= i; ++j) middle[j][i] = middle[i][j] = (i == j ? 1 : 0) - middle[i][j];
    }
    const SmallSquare covariance = factor.against(middle).against(factor);
    const SmallSquare gained = curvature.against(covariance);
    const SmallSquare lost = pulled.against(factor);
    for (Index i = 0; i < q; ++i) {
      means[level * q + i] = mean[i];
      for (Index j = 0; j < q; ++j) {
        covariances[(level * q + i) * q + j] = covariance[i][j];
        information[(level * q + i) * q + j] = gained[i][j] - lost[i][j] - mean[i] * mode[j];
      }
    }
  }
};

}  // namespace hetra::backend
