// The methods that the DiffS tables compare. To add one, add a line to `methods()`.
#pragma once

#include <string>

#include "diffs/problem.hpp"

namespace hetra::experiments {

struct Method {
  std::string name;
  Solution (*solve)(const Problem&) = nullptr;
  Index most_domains = 1'000'000'000;  ///< that it is run on
  bool is_slow = false;                ///< and so is run on the first ten replicates only
};

std::vector<Method> methods();

/// k-means on the domains' varying estimates, the best of five k-means++ starts, and then the pooled step.
Solution pooled_kmeans(const Problem& problem, const Dense& estimates, Index clusters);

Solution cd_fusion(const Problem& problem);
Solution metag(const Problem& problem);
/// The same at one penalty, and with this many levels.
Solution metag_at(const Problem& problem, double lambda, int levels, double relative_change = 1e-8);

}  // namespace hetra::experiments
