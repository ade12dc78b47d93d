#include "learnware/spec/privacy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learnware/columns.hpp"
#include "learnware/spec/neighbours.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/packet.hpp"

namespace hetra::learnware {
namespace {

using Eigen::VectorXd;

// A point that is this much nearer to a row than the next row is singles that row out, and is a near copy.
constexpr double kLeastRatio = 0.25;
// A row that occurs often is a group already, and a point far from it would misplace all of its copies.
constexpr double kLeastRatioIfRepeated = 0.05;
// One repair can undo another, so they need an end.
constexpr Index kMostReseatings = 8;
constexpr Index kMostPushes = 8;

VectorXd summed(Communicator& ranks, VectorXd values) {
  ranks.sum(std::span(values.data(), values.size()));
  return values;
}

/// By power iteration on the rows' directions from their mean. With their lengths, it would point at an
/// outlier.
VectorXd long_axis(Communicator& ranks, const Matrix& rows, Index count) {
  const VectorXd mean =
      summed(ranks, as_dense(rows).colwise().sum().transpose()) / static_cast<double>(count);
  Dense directions = as_dense(rows).rowwise() - mean.transpose();
  for (Index i = 0; i < directions.rows(); ++i) {
    // A row at the mean has only rounding for a direction.
    const double length = directions.row(i).norm();
    directions.row(i) *= length > 1e-12 * mean.norm() ? 1 / length : 0;
  }
  VectorXd axis(rows.columns());
  for (Index k = 0; k < axis.size(); ++k) axis[k] = std::sin(std::pow(k + 1, 2));
  for (int power = 0; power < 8; ++power)
    axis = summed(ranks, directions.transpose() * (directions * axis)).normalized();
  return axis;
}

}  // namespace

struct PrivacyGuard::Cells {
  std::vector<std::vector<Index>> members;  ///< on this rank
  std::vector<double> sizes;                ///< on all

  [[nodiscard]] std::vector<Index> largest_first() const {
    std::vector<Index> order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return sizes[a] > sizes[b]; });
    return order;
  }
};

/// A point against its nearest row.
struct PrivacyGuard::Closeness {
  VectorXd row;
  VectorXd neighbour;  ///< the row's nearest different one
  double gap = 0;      ///< the neighbour's distance; infinite if there is none
  double ratio = 1;    ///< the point's distance from the row over the gap
  double least_ratio = 0;

  [[nodiscard]] bool is_near_copy() const { return ratio < least_ratio; }
};

PrivacyGuard::Cells PrivacyGuard::cells(const Matrix& points) const {
  Cells found{std::vector<std::vector<Index>>(points.rows()), std::vector<double>(points.rows())};
  const auto point_of = rows_.nearest_points(points);
  for (Index i = 0; i < std::ssize(point_of); ++i) {
    found.members[point_of[i]].push_back(i);
    ++found.sizes[point_of[i]];
  }
  ranks_.sum(found.sizes);
  return found;
}

// Only the weaker half go at a time: their rows may be enough to save the rest.
bool PrivacyGuard::drop_unsupported(Matrix& points) const {
  const Index before = points.rows();
  while (points.rows() > 1) {
    const Cells found = cells(points);
    std::vector<Index> kept = found.largest_first();
    const auto weak = std::count_if(found.sizes.begin(), found.sizes.end(),
                                    [&](double size) { return static_cast<Index>(size) < min_support_; });
    if (weak == 0) break;
    kept.resize(kept.size() - (weak + 1) / 2);
    std::sort(kept.begin(), kept.end());
    points = select_rows(points, kept);
  }
  return points.rows() < before;
}

// The cut runs across the cell's long axis, as near its median as ties allow. The two points stay close to
// the old one, so that other cells hardly change.
void PrivacyGuard::split(Matrix& points, Index point, const Cells& found) const {
  const auto count = static_cast<Index>(found.sizes[point]);
  if (count < 2 * min_support_) return;
  const VectorXd centre = as_vector(points.row(point));
  Matrix members = rows_.on_host(found.members[point]);
  auto offsets = as_dense(members);
  offsets.rowwise() -= centre.transpose();
  const VectorXd axis = long_axis(ranks_, members, count);
  const VectorXd own_along = offsets * axis;
  auto along = joined(ranks_, std::vector(own_along.begin(), own_along.end()));
  std::sort(along.begin(), along.end());
  const double width = along[count - min_support_] - along[min_support_ - 1];
  Index cut = -1;
  for (Index i = min_support_; i <= count - min_support_; ++i) {
    const bool is_gap = along[i] - along[i - 1] > 1e-9 * (1 + width);
    if (is_gap && std::abs(2 * i - count) < std::abs(2 * cut - count)) cut = i;
  }
  if (cut < 0) return;
  const double middle = std::midpoint(along[cut - 1], along[cut]);
  const double reach = (along[(cut + count) / 2] - along[cut / 2]) / 4;
  const VectorXd above = centre + (middle + reach) * axis;
  const VectorXd below = centre + (middle - reach) * axis;
  std::copy(below.begin(), below.end(), points.row(point).begin());
  points.append_row({above.data(), above.data() + above.size()});
}

bool PrivacyGuard::reseat(Matrix& points, Index size) const {
  bool changed = drop_unsupported(points);
  for (Index round = 0; round < kMostReseatings && points.rows() < size; ++round) {
    const Cells found = cells(points);
    Matrix more = points;
    for (const Index point : found.largest_first()) {
      if (more.rows() < size) split(more, point, found);
    }
    drop_unsupported(more);
    if (more.rows() <= points.rows()) break;
    points = std::move(more);
    changed = true;
  }
  return changed;
}

std::vector<PrivacyGuard::Closeness> PrivacyGuard::closeness(const Matrix& points) const {
  const Neighbours closest = find_neighbours(rows_, points, Copies::Count);
  const Neighbours next = find_neighbours(rows_, closest.rows, Copies::Skip);
  std::vector<Closeness> found(points.rows());
  for (Index p = 0; p < points.rows(); ++p) {
    const bool is_repeated = min_support_ > 1 && next.copies[p] >= min_support_;
    found[p] = {as_vector(closest.rows.row(p)), as_vector(next.rows.row(p)), std::sqrt(next.distances[p]),
                std::sqrt(closest.distances[p] / next.distances[p]),
                is_repeated ? kLeastRatioIfRepeated : kLeastRatio};
  }
  return found;
}

// A near copy moves out to a little past the limit. Up to half the gap, that row stays its nearest.
void PrivacyGuard::push_from_rows(Matrix& points, const std::vector<Closeness>& found, bool give_up) const {
  const auto members = cells(points).members;
  std::vector<Index> kept;
  for (Index p = 0; p < points.rows(); ++p) {
    if (!found[p].is_near_copy() || !give_up) kept.push_back(p);
    if (!found[p].is_near_copy()) continue;
    // Towards the mean of its cell and the neighbour, so that the move points at no one row.
    const VectorXd& row = found[p].row;
    const VectorXd to_neighbour = found[p].neighbour - row;
    const Matrix cell = rows_.on_host(members[p]);
    VectorXd direction = VectorXd::Zero(row.size());
    for (Index i = 0; i < cell.rows(); ++i) direction += (as_vector(cell.row(i)) - row).normalized();
    direction = summed(ranks_, direction) + to_neighbour.normalized();
    if (direction.norm() < 1e-6) direction = to_neighbour;
    as_dense(points).row(p) = row + 1.1 * found[p].least_ratio * found[p].gap * direction.normalized();
  }
  if (kept.empty()) kept.push_back(0);
  points = select_rows(points, kept);
}

Audit PrivacyGuard::enforce(Matrix& points) const {
  for (Index round = 0; round < 4 * kMostPushes; ++round) {
    drop_unsupported(points);
    const auto found = closeness(points);
    Audit audit{.least_support = static_cast<Index>(std::ranges::min(cells(points).sizes)),
                .least_distance_ratio = found[0].ratio};
    for (const Closeness& point : found) {
      audit.least_distance_ratio = std::min(audit.least_distance_ratio, point.ratio);
      audit.near_copies += static_cast<Index>(point.is_near_copy());
    }
    if (audit.near_copies == 0 || min_support_ == 1) return audit;
    if (std::isinf(found[0].gap)) break;
    push_from_rows(points, found, round >= kMostPushes);
  }
  throw DataError(
      "the rows differ too little for a point not to copy them; a minimum support of 1 allows copies");
}

}  // namespace hetra::learnware
