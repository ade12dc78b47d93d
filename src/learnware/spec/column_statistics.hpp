#pragma once

#include <vector>

#include "core/job.hpp"
#include "core/staging.hpp"
#include "hetra/spec.hpp"

namespace hetra::learnware {

/// Of all ranks' rows, and the same to the last bit however those are ordered. Any of a column's
/// `min_support - 1` highest and lowest values are first pulled in to half the others' range beyond them. A
/// few rows can then neither set the kernel nor show through the published figures.
struct ColumnStatistics {
  /// `source` has the table's columns in the order of `names`.
  ColumnStatistics(const Job& job, const Source<>& table, backend::Picked<double> source,
                   std::span<const std::string> names, const SpecOptions& options);

  Index rows = 0;
  std::vector<double> present;    ///< how many cells are not missing
  std::vector<double> low, high;  ///< what the extremes are pulled in to
  std::vector<double> mean, deviation, scale;
};

}  // namespace hetra::learnware
