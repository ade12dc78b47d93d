// Whether rows are like those that a learnware was trained on, in the columns that the user shares with it.
// A row x has the relative distance
//   d(x) = min_b |x - z_b|^2 / E,
// where z_b are the learnware's points, and E is the mean of the same minimum over the learnware's own rows.
#pragma once

#include <span>
#include <vector>

#include "core/job.hpp"
#include "learnware/mixture/metric.hpp"

namespace hetra::learnware {

/// For rows in the common metric. One with no value in a shared column is not covered.
std::vector<bool> covers(backend::Backend& backend, const CommonMetric& metric, Index member,
                         const Matrix& rows);

/// For some of the user's points, an estimate of the distance of the rows that each stands for.
std::vector<double> cell_distances(const Job& job, const CommonMetric& metric, Index member,
                                   const PointMixture& user, std::span<const Index> points);

/// Embeddings lie on a sphere of hundreds of dimensions, where even an unrelated item is about as near to a
/// learnware's points as its own are. Means tell them apart, since they average the items' own directions
/// away. This is the squared distance from the mean of some of the user's points to the convex hull of the
/// members' points, over what sampling explains. The members have all her columns, and `rows` are those
/// behind each one's points and then behind hers.
double hull_distance(const CommonMetric& metric, std::span<const Index> members, const PointMixture& user,
                     std::span<const Index> points, std::span<const Index> rows);

}  // namespace hetra::learnware
