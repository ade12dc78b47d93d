#pragma once

#include <vector>

#include "core/job.hpp"

namespace hetra::diffs {

/// The paper's Algorithm 2. Two groups are linked if all their members are within `threshold`. While there
/// are links, the group with the fewest absorbs its nearest; ties go to the lowest index.
///
/// `distances` is in the order of `pair_index`. Returns, for each domain, the index of a domain that stands
/// for its group. Keeping the link counts up to date makes each merge linear, and the whole quadratic.
std::vector<Index> merge_linked_domains(const Job& job, std::vector<double> distances, Index domains,
                                        double threshold);

}  // namespace hetra::diffs
