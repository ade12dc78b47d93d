// One design for a batch of responses, each of which is fitted from start to end by a single team.
//
// The rows are sorted by the levels of the leading random term, whose effects are eliminated level by level.
// The other unknowns are dense: first the further terms' effects, then the fixed coefficients. Each level
// lists the dense columns that its rows touch.
#pragma once

#include <cstdint>
#include <vector>

#include "shared/outcomes.hpp"

namespace hetra::backend {

/// Up to three leading effects have code of their own. More are padded with zeros to this many.
constexpr int kMostBatchEffects = 6;

struct BatchTerm {
  int width, levels;
  int first_effect;  ///< among the dense unknowns, unless the term leads
  int first_cell;    ///< of its square factor, among all terms'
};

/// One entry of the terms' lower triangular factors, or the diagonal of an isotropic one.
struct BatchVariable {
  int diagonal;     ///< the variable on the diagonal of its row
  double effects;   ///< the number of effects that it scales
  double sampling;  ///< about the variance of one such effect's own estimate
};

/// z_k and last log w_k + |z_k|^2 / 2, for each node of a rule of quadrature.
using NodeGrid = Rows<const double>;

struct BatchDesign {
  Family family;  ///< with its usual link
  bool is_restricted;
  int effects;  ///< of a leading level
  int entries;  ///< of a row, for the further terms
  int random, fixed;
  int term_count, cells, variances;
  const BatchTerm* terms;  ///< the leading one first
  const int* variable_of;  ///< for each cell of the factors, or -1
  const BatchVariable* variables;

  Index levels;
  const Index* starts;
  const Index* column_starts;
  const std::int32_t* columns;              ///< rising, and so ending with all the fixed ones
  Rows<const double> values;                ///< of the leading effects, the entries, and the fixed columns
  const std::int32_t* slots;                ///< for each entry, its place in its level's list
  const double *priors, *trials, *offsets;  ///< each may be null
  /// Of a Gaussian design: each level's A, then each one's B, and then C, as equations.hpp defines them.
  const double* sums;

  [[nodiscard]] HETRA_HOST_DEVICE bool has_noise() const { return family == Family::Gaussian; }
  [[nodiscard]] HETRA_HOST_DEVICE bool has_dispersion() const { return family == Family::NegativeBinomial; }
  [[nodiscard]] HETRA_HOST_DEVICE int dense() const { return random + fixed; }
  /// The optimiser moves the factors' entries, then any root of the dispersion, then any coefficients.
  [[nodiscard]] HETRA_HOST_DEVICE int first_coefficient() const {
    return variances + (has_dispersion() ? 1 : 0);
  }
  [[nodiscard]] HETRA_HOST_DEVICE int variable_count() const {
    return first_coefficient() + (has_noise() ? 0 : fixed);
  }
  [[nodiscard]] HETRA_HOST_DEVICE double prior(Index i) const { return priors != nullptr ? priors[i] : 1; }
  [[nodiscard]] HETRA_HOST_DEVICE double offset(Index i) const { return offsets != nullptr ? offsets[i] : 0; }

  /// Of one of a team's members, who get about equally many rows.
  [[nodiscard]] HETRA_HOST_DEVICE Index first_level(int member, int members) const {
    Index low = 0;
    for (Index high = levels; low < high;) {
      const Index middle = (low + high) / 2;
      if ((starts[middle] + starts[middle + 1]) * members < 2 * values.count * member) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

struct BatchLevel {
  Index own;  ///< its place among its member's levels
  Index begin, end;
  const std::int32_t* columns;
  int random;          ///< how many of those are further effects
  Index first_column;  ///< among its member's
};

/// Calls visit(place in the level's list, value) for the row's further entries, and perhaps its fixed ones.
template <class Visit>
HETRA_HOST_DEVICE void for_each_entry(const BatchDesign& design, const BatchLevel& level, Index i,
                                      bool with_fixed, const Visit& visit) {
  const double* values = design.values[i] + design.effects;
  for (int k = 0; k < design.entries; ++k) visit(design.slots[i * design.entries + k], values[k]);
  for (int k = 0; with_fixed && k < design.fixed; ++k) visit(level.random + k, values[design.entries + k]);
}

/// Adds a row to its level's B, and to the lower triangle of C.
template <class Number, class Cells>
HETRA_HOST_DEVICE void add_to_couplings(const BatchDesign& design, const BatchLevel& level, Index i,
                                        bool with_fixed, Number weight, Cells couplings, Cells totals) {
  const int q = design.effects;
  for_each_entry(design, level, i, with_fixed, [&](int slot, double value) {
    const Number weighted = weight * value;
    for (int r = 0; r < q; ++r) couplings[slot * q + r] += weighted * design.values[i][r];
    const Cells row = totals + level.columns[slot] * design.dense();
    for_each_entry(design, level, i, with_fixed, [&](int other, double its_value) {
      if (other <= slot) row[level.columns[other]] += weighted * its_value;
    });
  });
}

HETRA_HOST_DEVICE BatchLevel level_of(const BatchDesign& design, Index level, Index first) {
  const Index* at = design.column_starts + level;
  return {level - first,
          design.starts[level],
          design.starts[level + 1],
          design.columns + at[0],
          static_cast<int>(at[1] - at[0]) - design.fixed,
          at[0] - design.column_starts[first]};
}

/// `BatchDesign::sums`, for a design on the host.
inline std::vector<double> sums_of(const BatchDesign& design) {
  const Index q = design.effects;
  std::vector<double> sums(q * (q * design.levels + design.column_starts[design.levels]) +
                           design.dense() * design.dense());
  double* couplings = sums.data() + q * q * design.levels;
  double* totals = couplings + q * design.column_starts[design.levels];
  for (Index g = 0; g < design.levels; ++g) {
    const BatchLevel level = level_of(design, g, 0);
    for (Index i = level.begin; i < level.end; ++i) {
      const double* z = design.values[i];
      for (Index k = 0; k < q * q; ++k) sums[g * q * q + k] += design.prior(i) * z[k / q] * z[k % q];
      add_to_couplings(design, level, i, true, design.prior(i), couplings + q * level.first_column, totals);
    }
  }
  return sums;
}

}  // namespace hetra::backend
