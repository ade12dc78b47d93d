#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/job.hpp"
#include "hetra/market.hpp"

namespace hetra::learnware {

/// About `size` learnwares that share columns with the user, among them the best for each point of
/// `user_spec`. Their order follows from their specifications alone, so a bundle gives the same results as
/// its market.
std::vector<Index> shortlist(const Job& job, std::span<const Learnware> learnwares,
                             std::span<const Index> candidates, const Spec& user_spec, Index size);

/// Each of the user's points ranks the members twice: by its log ratio, which favours many shared columns,
/// and by that for each dimension, which favours few. Ranks are admitted in turn, and the first always. A
/// member without dimensions takes no part. write_ratios(point, row) gives a point's ratio for each member.
std::vector<Index> best_ranked(Index points, std::span<const double> dimensions, Index size, int threads,
                               const std::function<void(Index, std::span<double>)>& write_ratios);

}  // namespace hetra::learnware
