// Whether rows are like those that a learnware was trained on, in the columns that the user shares with it.
// A distance here is the squared one to the learnware's nearest point, over that of its own rows.
#pragma once

#include <span>
#include <vector>

#include "core/job.hpp"
#include "learnware/mixture/landscape.hpp"

namespace hetra::learnware {

/// For rows in the landscape's metric. One with no value in a shared column is not covered.
std::vector<bool> covers(backend::Backend& backend, const Landscape& landscape, Index member,
                         const Matrix& rows);

/// For some of the user's points, an estimate of the distance of the rows that each stands for.
std::vector<double> cell_distances(const Job& job, const Landscape& landscape, Index member,
                                   const Cloud& user, std::span<const Index> points);

}  // namespace hetra::learnware
