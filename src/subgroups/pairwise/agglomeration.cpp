#include "subgroups/pairwise/agglomeration.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "shared/pairs.hpp"

namespace hetra::diffs {
namespace {

class LinkedGroups {
 public:
  LinkedGroups(std::vector<double> distances, Index domains, double threshold)
      : distances_(std::move(distances)), threshold_(threshold), links_(domains), linked_(domains) {
    auto distance = distances_.begin();
    for (Index a = 0; a < domains; ++a) {
      for (Index b = a + 1; b < domains; ++b) {
        const auto link = static_cast<Index>(*distance++ <= threshold);
        links_[a] += link;
        links_[b] += link;
      }
    }
    std::iota(linked_.begin(), linked_.end(), 0);
    drop_unlinked();
  }

  [[nodiscard]] Index linked() const { return std::ssize(linked_); }

  [[nodiscard]] Index least_linked() const {
    return *std::min_element(linked_.begin(), linked_.end(),
                             [&](Index a, Index b) { return links_[a] < links_[b]; });
  }

  [[nodiscard]] Index nearest(Index group) const {
    Index best = -1;
    double least = std::numeric_limits<double>::infinity();
    for (const Index other : linked_) {
      if (other == group || distances_[place(group, other)] >= least) continue;
      least = distances_[place(group, other)];
      best = other;
    }
    return best;
  }

  void merge(Index kept, Index absorbed) {
    links_[kept] = links_[absorbed] = 0;
    for (const Index other : linked_) {
      if (other == kept || other == absorbed) continue;
      double& distance = distances_[place(kept, other)];
      const double second = distances_[place(absorbed, other)];
      // The merged group is linked to `other` only if both parts were: one link is lost unless none existed.
      links_[other] -= static_cast<Index>(std::min(distance, second) <= threshold_);
      distance = std::max(distance, second);
      links_[kept] += static_cast<Index>(distance <= threshold_);
    }
    drop_unlinked();
  }

 private:
  [[nodiscard]] Index place(Index a, Index b) const {
    return backend::pair_index(std::min(a, b), std::max(a, b), std::ssize(links_));
  }

  /// Distances only grow, so a group without links is final.
  void drop_unlinked() {
    std::erase_if(linked_, [&](Index group) { return links_[group] == 0; });
  }

  std::vector<double> distances_;
  double threshold_;
  std::vector<Index> links_;
  std::vector<Index> linked_;  ///< the groups with links, in rising order
};

}  // namespace

std::vector<Index> merge_linked_domains(const Job& job, std::vector<double> distances, Index domains,
                                        double threshold) {
  LinkedGroups groups(std::move(distances), domains, threshold);
  std::vector<Index> labels(domains);
  std::iota(labels.begin(), labels.end(), 0);
  while (groups.linked() > 0) {
    job.progress(domains - groups.linked(), domains);
    const Index kept = groups.least_linked();
    const Index absorbed = groups.nearest(kept);
    groups.merge(kept, absorbed);
    std::replace(labels.begin(), labels.end(), absorbed, kept);
  }
  return labels;
}

}  // namespace hetra::diffs
