// Keeping single rows out of a forest's leaves and thresholds.
#pragma once

#include <functional>

#include "hetra/io/model_file.hpp"

namespace hetra::io {

using GrowTrial = std::function<learnware::ForestParameters(MatrixView rows, std::span<const double> targets,
                                                            Index trees, Index leaf_rows)>;

/// Doubles the leaves until the errors of a forest on most of the rows no longer tell them from the rest.
learnware::Guard choose_leaves(const Matrix& rows, std::span<const double> targets, bool classifies,
                               const ForestOptions& options, const GrowTrial& grow);

/// XGBoost splits at a row's value. Each threshold moves to the roundest number between that and the next
/// below.
void move_thresholds_off_values(const Context& context, const Matrix& rows,
                                learnware::ForestParameters& forest);

}  // namespace hetra::io
