#pragma once

#include <span>
#include <vector>

#include "core/job.hpp"
#include "support/random.hpp"

namespace hetra {

struct Clustering {
  Matrix centres;
  std::vector<Index> cluster_of;
  double cost = 0;  ///< the weighted sum of squared distances to the centres
  bool has_converged = false;
};

/// Weighted k-means: the best of `starts` runs of Lloyd's algorithm, each from k-means++. There are fewer
/// centres than `clusters` if there are fewer distinct rows with weight. In a collective job, `places`
/// numbers this rank's rows among those of all.
Clustering kmeans(const Job& job, const Matrix& rows, std::span<const double> weights, Index clusters,
                  Index starts, Random& random, std::span<const Index> places = {});

}  // namespace hetra
