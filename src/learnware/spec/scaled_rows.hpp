// A table as the reduced set sees it: centred, scaled and complete.
#pragma once

#include <vector>

#include "core/job.hpp"
#include "core/random.hpp"
#include "hetra/spec.hpp"

namespace hetra::learnware {

/// A column's statistics are taken with any of its `min_support - 1` highest and lowest values pulled in to
/// half the others' range beyond them. A few rows can then neither set the kernel nor show through the
/// published figures.
struct ScaledRows {
  ScaledRows(TableView table, const SpecOptions& options);

  Matrix values;  ///< (value - mean) / scale; 0 in a missing cell until it is filled
  std::vector<double> mean;
  std::vector<double> scale;
  std::vector<double> deviation;
  std::vector<double> low, high;  ///< the scaled values that the extremes are pulled in to
  std::vector<Index> missing;     ///< places in `values`

  /// The mean squared distance of a row from the mean.
  [[nodiscard]] double variance() const;
  /// Pulls in the extremes of some of the rows.
  [[nodiscard]] Matrix clamped(Matrix rows) const;
  /// Gives each missing cell the value of the centre that is nearest in the row's other cells.
  void fill_missing(const Matrix& centres);
  /// Sets the specification's support, spread and breadth from each row's nearest point.
  void describe_cells(const Matrix& points, std::span<const Index> point_of, Spec& spec) const;
  [[nodiscard]] Matrix in_own_units(Matrix points) const;
};

/// Up to `count` rows, drawn without replacement.
Matrix sample_rows(const Matrix& rows, Index count, Random& random);

}  // namespace hetra::learnware
