// The two passes of penalised iteratively reweighted least squares that run before and after `segment_gram`.
// They are tasks of a grid with one column.
#pragma once

#include <cmath>

#include "shared/rows.hpp"

namespace hetra::backend {

/// The canonical links of the normal, binomial and Poisson distributions.
enum class Link { Identity, Logit, Log };

/// A row's log-likelihood to second order in its linear predictor.
struct Expansion {
  double deviance;
  double score;   ///< the first derivative
  double weight;  ///< minus the second
};

/// A binomial response is a share of successes, with the trials in `prior`.
HETRA_HOST_DEVICE Expansion expand(Link link, double y, double prior, double predictor) {
  // A weight of zero could not be divided by, and one this small adds nothing to any sum.
  constexpr double kLeast = 1e-30;
  if (link == Link::Identity)
    return {prior * (y - predictor) * (y - predictor), prior * (y - predictor), prior};
  if (link == Link::Log) {
    const double mean = std::exp(predictor);
    const double ratio = y > 0 ? y * (std::log(y) - predictor) : 0;
    return {2 * prior * (ratio + mean - y), prior * (y - mean), prior * (mean + kLeast)};
  }
  const double odds = std::exp(-std::fabs(predictor));
  const double lesser = odds / (1 + odds);            // of the two outcomes' probabilities
  const double unlikely = predictor > 0 ? 1 - y : y;  // the share of that outcome
  const double saturated = y > 0 && y < 1 ? y * std::log(y) + (1 - y) * std::log(1 - y) : 0;
  return {2 * prior * (saturated + std::log1p(odds) + unlikely * std::fabs(predictor)),
          prior * (predictor > 0 ? lesser - unlikely : unlikely - lesser),
          prior * (lesser * (1 - lesser) + kLeast)};
}

/// The columns [first, first + width) of a row, which the effects of the row's level multiply.
struct EffectColumns {
  Index first;
  Index width;
};

/// For each row [X y], its expansion and the scaled row [X sqrt(weight), score / sqrt(weight)]. The Gram
/// matrix of those holds the information and the gradient.
struct ReweighRows {
  Link link;
  /// Expands about the response itself, as a first step must, and carries the score to the predictor.
  bool starts;
  Rows<const double> rows;
  const double* priors;
  const double* offsets;
  const double* coefficients;  ///< of X
  EffectColumns columns;
  const Index* level_of;
  const double* effects;  ///< a row for each level
  Rows<double> scaled;
  double* predictors;
  Expansion* expansions;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*column*/) const {
    const double* row = rows[i];
    const Index last = rows.width - 1;
    const double y = row[last];
    double predictor = offsets[i];
    for (Index k = 0; k < last; ++k) predictor += row[k] * coefficients[k];
    const double* own = effects + level_of[i] * columns.width;
    for (Index k = 0; k < columns.width; ++k) predictor += row[columns.first + k] * own[k];

    double about = predictor;
    if (starts && link == Link::Log) about = std::log(y + 0.1);
    if (starts && link == Link::Logit) about = std::log((priors[i] * y + 0.5) / (priors[i] * (1 - y) + 0.5));
    Expansion found = expand(link, y, priors[i], about);
    found.score += found.weight * (about - predictor);
    const double root = std::sqrt(found.weight);
    for (Index k = 0; k < last; ++k) scaled[i][k] = root * row[k];
    scaled[i][last] = found.score / root;
    predictors[i] = predictor;
    expansions[i] = found;
  }
};

/// A batched Cholesky solve. A level's effects are F u with u ~ N(0, I), and H is the rows of its Gram matrix
/// that belong to their columns. With I + F'H_z F = L L', the result is L and V = L^-1 (F'H - [0 u]).
/// Eliminating the level takes V'V from the Gram matrix.
struct EliminateLevels {
  const double* grams;
  Index width;  ///< of a Gram matrix
  EffectColumns columns;
  const double* factor;     ///< F
  const double* spherical;  ///< u, a row for each level
  double* choleskys;        ///< L; above its diagonal are zeros
  double* whitened;         ///< V

  /// Row i of L, from the rows above it and row i of F'H_z.
  HETRA_HOST_DEVICE void factor_row(Index i, const double* projected, double* l) const {
    const Index r = columns.width;
    for (Index j = 0; j < r; ++j) l[i * r + j] = 0;
    for (Index j = 0; j <= i; ++j) {
      double rest = i == j ? 1 : 0;
      for (Index k = 0; k < r; ++k) rest += projected[k] * factor[k * r + j];
      for (Index k = 0; k < j; ++k) rest -= l[i * r + k] * l[j * r + k];
      // A pivot of I plus a Gram matrix is at least 1, but for rounding.
      l[i * r + j] = j < i ? rest / l[j * r + j] : std::sqrt(rest < 1 ? 1 : rest);
    }
  }

  HETRA_HOST_DEVICE void operator()(Index level, Index /*column*/) const {
    const Index r = columns.width;
    const double* h = grams + (level * width + columns.first) * width;
    double* l = choleskys + level * r * r;
    double* v = whitened + level * r * width;
    for (Index i = 0; i < r; ++i) {
      double* own = v + i * width;
      for (Index j = 0; j < width; ++j) {
        own[j] = 0;
        for (Index k = 0; k < r; ++k) own[j] += factor[k * r + i] * h[k * width + j];
      }
      own[width - 1] -= spherical[level * r + i];
      factor_row(i, own + columns.first, l);
      for (Index j = 0; j < width; ++j) {
        for (Index k = 0; k < i; ++k) own[j] -= l[i * r + k] * v[k * width + j];
        own[j] /= l[i * r + i];
      }
    }
  }
};

}  // namespace hetra::backend
