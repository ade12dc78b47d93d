#include "learnware/spec/privacy.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/linear_algebra.hpp"
#include "core/operations.hpp"
#include "core/staging.hpp"
#include "learnware/columns.hpp"

namespace hetra::learnware {
namespace {

using Eigen::VectorXd;

constexpr double kLeastRatio = 0.25;
// A row that occurs often is a group already, and a point far from it would misplace all of its copies.
constexpr double kLeastRatioIfRepeated = 0.05;
constexpr Index kMostReseatings = 8;
constexpr Index kMostPushes = 8;

/// |a - b|^2, or any value of at least `bound` once it is clear that it reaches that.
double squared_distance_below(std::span<const double> a, std::span<const double> b, double bound) {
  constexpr std::size_t kStride = 16;
  double total = 0;
  for (std::size_t k = 0; k < a.size() && total < bound; k += kStride) {
    const std::size_t length = std::min(kStride, a.size() - k);
    total += (as_vector(a.subspan(k, length)) - as_vector(b.subspan(k, length))).squaredNorm();
  }
  return total;
}

}  // namespace

/// A point against its nearest row.
struct PrivacyGuard::Closeness {
  Index row = 0;
  Index neighbour = -1;  ///< the row's nearest different one, if there is any
  double ratio = 1;      ///< the point's distance from the row over the neighbour's
  double least_ratio = 0;
  double gap = 0;  ///< the neighbour's distance

  [[nodiscard]] bool is_near_copy() const { return ratio < least_ratio; }
};

PrivacyGuard::Cells PrivacyGuard::cells(const Matrix& points) const {
  Cells members(points.rows());
  const auto point_of = nearest(backend_, resident_, points).centres;
  for (Index i = 0; i < rows_.rows(); ++i) members[point_of[i]].push_back(i);
  return members;
}

// Only the weaker half go at a time: their rows may be enough to save the rest.
bool PrivacyGuard::drop_unsupported(Matrix& points) const {
  const Index before = points.rows();
  while (points.rows() > 1) {
    const Cells members = cells(points);
    std::vector<Index> kept(points.rows());
    std::iota(kept.begin(), kept.end(), 0);
    std::stable_sort(kept.begin(), kept.end(),
                     [&](Index a, Index b) { return members[a].size() > members[b].size(); });
    const auto weak = std::count_if(members.begin(), members.end(),
                                    [&](const auto& cell) { return std::ssize(cell) < min_support_; });
    if (weak == 0) break;
    kept.resize(kept.size() - (weak + 1) / 2);
    std::sort(kept.begin(), kept.end());
    points = select_rows(points, kept);
  }
  return points.rows() < before;
}

// The cut runs across the cell's long axis, as near its median as ties allow. The two points stay close to
// the old one, so that other cells hardly change.
bool PrivacyGuard::split(Matrix& points, Index point, const std::vector<Index>& cell) const {
  const Index count = std::ssize(cell);
  if (count < 2 * min_support_) return false;
  const VectorXd centre = as_vector(points.row(point));
  Matrix members = select_rows(rows_, cell);
  auto offsets = as_dense(members);
  offsets.rowwise() -= centre.transpose();
  // Directions alone choose the axis, or it would point at an outlier.
  Dense directions = offsets.rowwise() - offsets.colwise().mean();
  for (Index i = 0; i < count; ++i) directions.row(i).normalize();
  VectorXd axis = directions.row(0).transpose();
  for (int power = 0; power < 5; ++power) axis = (directions.transpose() * (directions * axis)).normalized();

  VectorXd along = offsets * axis;
  std::sort(along.begin(), along.end());
  const double width = along[count - min_support_] - along[min_support_ - 1];
  Index cut = -1;
  for (Index i = min_support_; i <= count - min_support_; ++i) {
    const bool is_gap = along[i] - along[i - 1] > 1e-9 * (1 + width);
    if (is_gap && std::abs(2 * i - count) < std::abs(2 * cut - count)) cut = i;
  }
  if (cut < 0) return false;
  const double middle = std::midpoint(along[cut - 1], along[cut]);
  const double reach = (along[(cut + count) / 2] - along[cut / 2]) / 4;
  const VectorXd above = centre + (middle + reach) * axis;
  const VectorXd below = centre + (middle - reach) * axis;
  std::copy(below.begin(), below.end(), points.row(point).begin());
  points.append_row({above.data(), above.data() + above.size()});
  return true;
}

bool PrivacyGuard::reseat(Matrix& points, Index size) const {
  bool changed = drop_unsupported(points);
  for (Index round = 0; round < kMostReseatings && points.rows() < size; ++round) {
    const Cells members = cells(points);
    std::vector<Index> order(points.rows());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return members[a].size() > members[b].size(); });
    Matrix more = points;
    for (const Index point : order) {
      if (more.rows() < size) split(more, point, members[point]);
    }
    drop_unsupported(more);
    if (more.rows() <= points.rows()) break;
    points = std::move(more);
    changed = true;
  }
  return changed;
}

std::vector<PrivacyGuard::Closeness> PrivacyGuard::closeness(const Matrix& points) const {
  const Nearest closest = nearest(backend_, Input<>(backend_, points).rows(), rows_);
  const Matrix closest_rows = select_rows(rows_, closest.centres);
  std::vector<Closeness> found(points.rows());
  std::vector<Index> copies(points.rows());
  std::vector<double> gaps(points.rows(), std::numeric_limits<double>::infinity());
  for (Index i = 0; i < rows_.rows(); ++i) {
    for (Index p = 0; p < points.rows(); ++p) {
      const double distance = squared_distance_below(rows_.row(i), closest_rows.row(p), gaps[p]);
      if (distance == 0) ++copies[p];
      if (distance == 0 || distance >= gaps[p]) continue;
      gaps[p] = distance;
      found[p].neighbour = i;
    }
  }
  for (Index p = 0; p < points.rows(); ++p) {
    found[p].row = closest.centres[p];
    found[p].least_ratio =
        min_support_ > 1 && copies[p] >= min_support_ ? kLeastRatioIfRepeated : kLeastRatio;
    found[p].gap = std::sqrt(gaps[p]);
    found[p].ratio = std::sqrt(closest.distances[p] / gaps[p]);
  }
  return found;
}

// A near copy moves out to a little past the limit. Up to half the gap, that row stays its nearest.
void PrivacyGuard::push_from_rows(Matrix& points, const std::vector<Closeness>& found, bool give_up) const {
  const Cells members = cells(points);
  std::vector<Index> kept;
  for (Index p = 0; p < points.rows(); ++p) {
    if (!found[p].is_near_copy() || !give_up) kept.push_back(p);
    if (!found[p].is_near_copy()) continue;
    // Towards the mean of its cell and the neighbour, so that the move points at no one row.
    const auto row = as_vector(rows_.row(found[p].row));
    const VectorXd to_neighbour = as_vector(rows_.row(found[p].neighbour)) - row;
    VectorXd direction = to_neighbour.normalized();
    for (const Index i : members[p]) direction += (as_vector(rows_.row(i)) - row).normalized();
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
    Audit audit{.least_support = rows_.rows(), .least_distance_ratio = found[0].ratio};
    for (const auto& cell : cells(points))
      audit.least_support = std::min(audit.least_support, std::ssize(cell));
    for (const Closeness& point : found) {
      audit.least_distance_ratio = std::min(audit.least_distance_ratio, point.ratio);
      audit.near_copies += static_cast<Index>(point.is_near_copy());
    }
    if (audit.near_copies == 0 || min_support_ == 1) return audit;
    if (found[0].neighbour < 0) break;
    push_from_rows(points, found, round >= kMostPushes);
  }
  throw DataError(
      "the rows differ too little for a point not to copy them; a minimum support of 1 allows copies");
}

}  // namespace hetra::learnware
