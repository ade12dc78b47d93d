#include "learnware/mixture/imputed_density.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/operations.hpp"
#include "learnware/columns.hpp"

namespace hetra::learnware {
namespace {

using Eigen::ArrayXd;

// e: the chance that all of a point's imputations are wrong. Without it, a learnware with poor donors would
// lose to any other, however well its own columns fit.
constexpr double kBackgroundShare = 0.05;
// The metric is tempered to suit the matching of single points. Between whole learnwares, a sharper
// likelihood keeps a small share of the task from being explained away by a large one nearby.
constexpr double kInverseTemperature = 1.5;

// Each row's log density under each run of `each` points.
//
// A column with missing cells gets a second one, in which a row has 1 if its cell is missing and a point has
// z^2 / 2. That adds z^2 to the exponent, which cancels the distance from a missing cell set to zero.
Dense log_densities(backend::Backend& backend, const Matrix& rows, const Matrix& points,
                    const ArrayXd& log_shares, Index each) {
  const Index width = rows.columns();
  if (width == 0) return Dense::Zero(rows.rows(), points.rows() / each);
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
  PointSets sets{std::move(right), {weights.begin(), weights.end()}};
  while (sets.offsets.back() < points.rows()) sets.offsets.push_back(sets.offsets.back() + each);
  const Matrix densities = mixture_densities(backend, left, sets);
  return as_dense(densities).colwise() + flags.rowwise().sum().matrix().eval();
}

ArrayXd of_each_imputation(const ArrayXd& log_shares, Index draws) {
  return log_shares.transpose().replicate(draws, 1).reshaped() +
         std::log((1 - kBackgroundShare) / static_cast<double>(draws));
}

}  // namespace

ImputedDensity::ImputedDensity(backend::Backend& backend, const CommonMetric& metric, Index member,
                               Index draws)
    : backend_(backend),
      metric_(metric),
      shared_(metric.alignment.members[member].shared_columns()),
      draws_(draws),
      points_(metric.shared_points(member)),
      log_shares_(as_vector(metric.mixtures[member].shares).array().log()) {
  if (std::ssize(shared_) < metric.alignment.user_columns)
    imputations_ = hot_deck_imputations(backend, metric, member, draws);
}

ArrayXd ImputedDensity::log_background(const Matrix& rows) const {
  ArrayXd logarithms = ArrayXd::Constant(rows.rows(), std::log(kBackgroundShare));
  for (Index j = 0; j < rows.columns(); ++j) {
    if (std::binary_search(shared_.begin(), shared_.end(), j)) continue;
    for (Index i = 0; i < rows.rows(); ++i) {
      if (!std::isnan(rows(i, j))) logarithms[i] -= metric_.minus_log_background(rows(i, j), j);
    }
  }
  return logarithms;
}

Eigen::VectorXd ImputedDensity::log_likelihood(const Matrix& rows) const {
  const ArrayXd own =
      log_densities(backend_, select_columns(rows, shared_), points_, log_shares_, points_.rows()).col(0);
  if (imputations_.rows() == 0) return kInverseTemperature * own;
  const ArrayXd background = own + log_background(rows);
  const ArrayXd imputed = log_densities(backend_, rows, imputations_, of_each_imputation(log_shares_, draws_),
                                        imputations_.rows())
                              .col(0);
  return kInverseTemperature * (imputed.max(background) + (-(imputed - background).abs()).exp().log1p());
}

Matrix ImputedDensity::point_probabilities(const Matrix& rows) const {
  Matrix of_points = squared_distances(backend_, select_columns(rows, shared_), points_);
  const Matrix to_imputations =
      squared_distances(backend_, rows, imputations_.rows() > 0 ? imputations_ : Matrix(0, rows.columns()));
  const ArrayXd background = log_background(rows);
  const ArrayXd log_imputation_shares = of_each_imputation(log_shares_, draws_).head(imputations_.rows());
  const Index size = points_.rows();
  std::vector<double> all(size + imputations_.rows());
  Eigen::Map<ArrayXd> entries(all.data(), std::ssize(all));
  for (Index i = 0; i < rows.rows(); ++i) {
    entries << log_shares_ + kInverseTemperature * (background[i] - as_vector(of_points.row(i)).array()),
        log_imputation_shares - kInverseTemperature * as_vector(to_imputations.row(i)).array();
    normalise_logarithms(all);
    std::copy_n(all.begin(), size, of_points.row(i).begin());
    for (Index c = 0; c < imputations_.rows(); ++c) of_points(i, c / draws_) += all[size + c];
  }
  return of_points;
}

Matrix ImputedDensity::log_joint(const Matrix& rows) const {
  Matrix joint = squared_distances(backend_, select_columns(rows, shared_), points_);
  as_dense(joint) = (-as_dense(joint)).rowwise() + log_shares_.matrix().transpose();
  if (imputations_.rows() == 0) return joint;
  std::vector<Index> lacked(rows.columns());
  std::iota(lacked.begin(), lacked.end(), 0);
  std::erase_if(lacked, [&](Index j) { return std::ranges::binary_search(shared_, j); });
  const Dense imputed =
      log_densities(backend_, select_columns(rows, lacked), select_columns(imputations_, lacked),
                    of_each_imputation(ArrayXd::Zero(points_.rows()), draws_), draws_);
  const ArrayXd background = log_background(rows);
  for (Index i = 0; i < rows.rows(); ++i) {
    const auto own = imputed.row(i).array();
    // The floor keeps subnormal numbers, which are slow, out of the sum.
    as_dense(joint).row(i).array() +=
        own.max(background[i]) + (1 + (-(own - background[i]).abs()).max(-40).exp()).log();
  }
  return joint;
}

}  // namespace hetra::learnware
