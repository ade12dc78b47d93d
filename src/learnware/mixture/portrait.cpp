#include "learnware/mixture/portrait.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/operations.hpp"
#include "learnware/columns.hpp"
#include "learnware/mixture/links.hpp"

namespace hetra::learnware {
namespace {

using Eigen::ArrayXd;

// The chance that a point's links are all wrong, and its missing columns are like the market's as a whole.
constexpr double kUnlinkedShare = 0.05;
// The metric is tempered for links between points. Between whole learnwares, sharper evidence keeps a small
// share of the task from being explained away by a large one nearby.
constexpr double kSharpening = 1.5;

// A column with missing cells gets a second one, in which a row has 1 if its cell is missing and a point has
// z^2 / 2. That adds z^2 to the exponent, which cancels the distance from a missing cell set to zero.
ArrayXd log_densities(backend::Backend& backend, const Matrix& rows, const Matrix& points,
                      const ArrayXd& log_shares) {
  const Index width = rows.columns();
  if (width == 0) return ArrayXd::Zero(rows.rows());
  std::vector<Index> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  for (Index j = 0; j < width; ++j) {
    if (as_dense(rows).col(j).hasNaN()) columns.push_back(j);
  }
  const Index extra = std::ssize(columns) - width;
  Matrix left = select_columns(rows, columns);
  auto flags = as_dense(left).rightCols(extra).array();
  flags = flags.isNaN().cast<double>();
  as_dense(left) = as_dense(left).array().isNaN().select(0, as_dense(left));

  Matrix right = select_columns(points, columns);
  auto halves = as_dense(right).rightCols(extra).array();
  halves = halves.square() / 2;
  const ArrayXd weights = log_shares + halves.square().rowwise().sum();
  const Matrix densities = mixture_densities(
      backend, left, {std::move(right), {weights.begin(), weights.end()}, {0, points.rows()}});
  return as_dense(densities).col(0).array() + flags.rowwise().sum();
}

ArrayXd of_each_copy(const ArrayXd& log_shares) {
  return log_shares.transpose().replicate(kCopies, 1).reshaped() + std::log((1 - kUnlinkedShare) / kCopies);
}

}  // namespace

Portrait::Portrait(backend::Backend& backend, const Landscape& landscape, Index member)
    : backend_(backend),
      landscape_(landscape),
      shared_(landscape.frame.members[member].shared_columns()),
      points_(landscape.shared_points(member)),
      log_shares_(as_vector(landscape.clouds[member].shares).array().log()) {
  if (std::ssize(shared_) < landscape.frame.held) copies_ = linked_copies(backend, landscape, member);
}

ArrayXd Portrait::log_unlinked(const Matrix& rows) const {
  ArrayXd logarithms = ArrayXd::Constant(rows.rows(), std::log(kUnlinkedShare));
  for (Index j = 0; j < rows.columns(); ++j) {
    if (std::binary_search(shared_.begin(), shared_.end(), j)) continue;
    for (Index i = 0; i < rows.rows(); ++i) {
      if (!std::isnan(rows(i, j))) logarithms[i] -= landscape_.surprise(rows(i, j), j);
    }
  }
  return logarithms;
}

Eigen::VectorXd Portrait::log_evidence(const Matrix& rows) const {
  const ArrayXd own = log_densities(backend_, select_columns(rows, shared_), points_, log_shares_);
  if (copies_.rows() == 0) return kSharpening * own;
  const ArrayXd unlinked = own + log_unlinked(rows);
  const ArrayXd linked = log_densities(backend_, rows, copies_, of_each_copy(log_shares_));
  return kSharpening * (linked.max(unlinked) + (-(linked - unlinked).abs()).exp().log1p());
}

Matrix Portrait::point_probabilities(const Matrix& rows) const {
  Matrix of_points = squared_distances(backend_, select_columns(rows, shared_), points_);
  const Matrix to_copies =
      squared_distances(backend_, rows, copies_.rows() > 0 ? copies_ : Matrix(0, rows.columns()));
  const ArrayXd unlinked = log_unlinked(rows);
  const ArrayXd log_copy_shares = of_each_copy(log_shares_).head(copies_.rows());
  const Index size = points_.rows();
  std::vector<double> all(size + copies_.rows());
  Eigen::Map<ArrayXd> entries(all.data(), std::ssize(all));
  for (Index i = 0; i < rows.rows(); ++i) {
    entries << log_shares_ + kSharpening * (unlinked[i] - as_vector(of_points.row(i)).array()),
        log_copy_shares - kSharpening * as_vector(to_copies.row(i)).array();
    normalise_logarithms(all);
    std::copy_n(all.begin(), size, of_points.row(i).begin());
    for (Index c = 0; c < copies_.rows(); ++c) of_points(i, c / kCopies) += all[size + c];
  }
  return of_points;
}

}  // namespace hetra::learnware
