// Which unknowns meet once the leading term is eliminated. They are numbered with the other random effects
// first, and then the fixed coefficients. Two random effects meet only if a chain of rows joins them, so
// nested factors fall into many small components, and crossed ones into one large.
#pragma once

#include "mixed/crossproducts/design.hpp"

namespace hetra::diffs {

struct Sparsity {
  /// A DataError if a dense block would be past the limit.
  explicit Sparsity(const MixedDesign& design);

  [[nodiscard]] std::span<const Index> unknowns_of(Index level) const {
    return std::span(unknowns).subspan(level_starts[level], level_starts[level + 1] - level_starts[level]);
  }

  Index random = 0;  ///< the number of such unknowns
  std::vector<std::vector<Index>>
      places;                        ///< for each random term but the leading, each level's first unknown
  std::vector<Index> components{0};  ///< where each starts, and the last ends

  /// The lower triangle lies in one array: each component as a square, and then a full row for each fixed
  /// coefficient. Entry (a, b) is at row_starts[a] + b.
  std::vector<Index> row_starts;
  Index cells = 0;

  // For each level of the leading term, the unknowns that its rows touch, rising. Dense columns are not
  // listed.
  std::vector<Index> unknowns, level_starts{0};
  std::vector<Index> random_counts;  ///< how many of a level's are random

  /// For each row `entries` places in its level's list, or -1. The first `random_entries` are random.
  std::vector<std::int32_t> slots;
  Index entries = 0, random_entries = 0;
};

}  // namespace hetra::diffs
