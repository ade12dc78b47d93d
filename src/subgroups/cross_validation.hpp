// Do the subgroups predict better than the model without them? Both predict rows that were held out.
#pragma once

#include "mixed/solver/pooling.hpp"

namespace hetra::diffs {

struct CrossValidation {
  std::optional<Comparison> known, placed;  ///< none if no row could be held out
};

/// Collective. Uses the folds of the domains that are not among the sorted `outliers`. The centres and shares
/// are fitted again without the held-out rows; both models keep their global coefficients and variances.
CrossValidation compare_on_held_out_rows(const Job& job, const Sums& sums,
                                         std::span<const std::string> outliers,
                                         const Regression& with_subgroups, std::span<const double> shares,
                                         const Regression& plain);

}  // namespace hetra::diffs
