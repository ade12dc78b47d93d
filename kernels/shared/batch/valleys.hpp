// The evidence of a valley between two subgroups, and its replicates where the domains are spread evenly.
#pragma once

#include "shared/batch/draws.hpp"

namespace hetra::backend {

/// Over all stretches of cells, the largest log-likelihood ratio by which one is emptier than a stretch on
/// its left and also than one on its right.
struct ValleyScan {
  static constexpr int kCells = 24;
  const double* logs;  ///< of 0, 1, 2, ... up to the domains and the cells; the first is 0

  /// below[k] counts the domains in the first k cells.
  [[nodiscard]] HETRA_HOST_DEVICE double evidence(const Index* below) const {
    double best = 0;
    for (int first = 1; first < kCells; ++first) {
      for (int end = first + 1; end < kCells; ++end) {
        const Stretch valley{below[end] - below[first], end - first};
        double left = 0;
        double right = 0;
        for (int k = 0; k < first; ++k) raise(left, {below[first] - below[k], first - k}, valley);
        for (int k = end + 1; k <= kCells && left > best; ++k)
          raise(right, {below[k] - below[end], k - end}, valley);
        if (left > best && right > best) best = left < right ? left : right;
      }
    }
    return best;
  }

  struct Stretch {
    Index domains;
    int cells;
  };

  [[nodiscard]] HETRA_HOST_DEVICE double fitted(const Stretch& stretch) const {
    return static_cast<double>(stretch.domains) * (logs[stretch.domains] - logs[stretch.cells]);
  }

  /// To the ratio by which the peak is fuller than the valley, if that is higher.
  HETRA_HOST_DEVICE void raise(double& highest, const Stretch& peak, const Stretch& valley) const {
    if (peak.domains * valley.cells <= valley.domains * peak.cells) return;
    const double ratio =
        fitted(peak) + fitted(valley) - fitted({peak.domains + valley.domains, peak.cells + valley.cells});
    if (ratio > highest) highest = ratio;
  }
};

/// Replicates x 1.
struct DrawValleys : Replicates {
  static constexpr Index kGrain = 32;
  ValleyScan scan;
  Index domains;
  double* evidence;

  HETRA_HOST_DEVICE void operator()(Index replicate, Index /*one*/) const {
    Index below[ValleyScan::kCells + 1] = {};
    Draws draws(seed, first + replicate, 0);
    for (Index i = 0; i < domains; ++i) ++below[1 + static_cast<int>(draws.uniform() * ValleyScan::kCells)];
    for (int k = 1; k <= ValleyScan::kCells; ++k) below[k] += below[k - 1];
    evidence[replicate] = scan.evidence(below);
  }
};

}  // namespace hetra::backend
