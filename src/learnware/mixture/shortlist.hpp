#pragma once

#include <span>
#include <vector>

#include "core/job.hpp"
#include "hetra/market.hpp"

namespace hetra::learnware {

/// About `size` learnwares that share columns with the user, among them the best for each point of `need`.
/// Their order follows from their specifications alone, so a bundle gives the same results as its market.
std::vector<Index> shortlist(const Job& job, std::span<const Learnware> learnwares, const Spec& need,
                             Index size);

}  // namespace hetra::learnware
