// All that a private specification asks of the rows, besides their count. Each answer is a sum over the rows
// of whole numbers, and one row's share of it has a known greatest length: its sensitivity.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::learnware {

/// One of the schema's columns, with its places in the table. Its last bin is for blanks.
struct BinnedColumn {
  Index first = 0;
  Index levels = 0;           ///< a category has a bin for each, and then one for any other
  std::vector<double> knots;  ///< a number counts for the nearest of these, which rise
  bool is_continuous = false;

  [[nodiscard]] Index bins() const { return (levels > 0 ? levels + 1 : std::ssize(knots)) + 1; }

  [[nodiscard]] Index bin_of(std::span<const double> row) const {
    const double value = row[first];
    if (std::isnan(value)) return bins() - 1;
    const auto own = row.subspan(first, levels);
    if (levels > 0) return std::ranges::find(own, 1) - own.begin();
    const auto above = std::lower_bound(knots.begin() + 1, knots.end() - 1, value);
    return above - knots.begin() - static_cast<Index>(value - above[-1] < *above - value);
  }
};

/// The columns' histograms, end to end. A row counts once in each, so the squared sensitivity is their
/// number.
inline std::vector<double> histograms(const Matrix& rows, std::span<const BinnedColumn> columns) {
  std::vector<double> counts;
  for (const BinnedColumn& column : columns) {
    const Index start = std::ssize(counts);
    counts.resize(start + column.bins());
    for (Index i = 0; i < rows.rows(); ++i) ++counts[start + column.bin_of(rows.row(i))];
  }
  return counts;
}

/// The sensitivity of `add_features`.
constexpr double kFeatureUnit = 4096;

/// Adds rows of length 1, in whole units. They are cut towards zero from a little less, so none grows longer.
inline void add_features(const Matrix& features, std::span<double> sums) {
  for (Index i = 0; i < features.rows(); ++i) {
    for (Index k = 0; k < features.columns(); ++k)
      sums[k] += std::trunc((1 - 1e-9) * kFeatureUnit * features(i, k));
  }
}

}  // namespace hetra::learnware
