#include "learnware/mixture/metric.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/operations.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {
namespace {

// Columns are far from independent, and a product over all of them would be wildly overconfident. So those
// that the same specifications know count as at most 7 dimensions together, and the user's as at most 21.
// Both grow in proportion for rows that fill more than that.
constexpr double kComponentDimensions = 7;
constexpr double kUserDimensions = 21;
// The variance floor: a share of a specification's squared range, without which a column that rarely varies
// would rule, and of the market's variance, for a column that is constant within each specification.
constexpr double kOwnRangeShare = 0.02;
constexpr double kMarketVarianceShare = 1e-6;
// A specification whose variance is more than this times the median one's probably has other units, and is
// weighted down in the pooled variance.
constexpr double kMostExcess = 10;
// Whitened values are clipped here, far beyond any match, so that sums of their squares keep some precision.
constexpr double kFarthest = 1e6;

double square(double value) { return value * value; }

/// For a specification that does not give its spread, the gaps from some points to their neighbours.
std::vector<double> variance_from_gaps(const Spec& spec) {
  const Index size = spec.points.rows();
  const Matrix scaled = standardise(spec.points, spec.points.row(0), spec.scale);
  // A rough value serves, and each probe costs a pass over all points.
  const Index probes = std::min<Index>(size, 8);
  std::vector<double> variance(spec.scale.size());
  for (Index probe = 0; probe < probes; ++probe) {
    const Index a = probe * size / probes;
    Eigen::VectorXd gaps = (as_dense(scaled).rowwise() - as_dense(scaled).row(a)).rowwise().squaredNorm();
    gaps[a] = std::numeric_limits<double>::infinity();
    Index b = 0;
    gaps.minCoeff(&b);
    for (Index j = 0; j < std::ssize(variance); ++j) {
      variance[j] += square(size == 1 ? spec.deviation[j] : spec.points(a, j) - spec.points(b, j)) /
                     static_cast<double>(probes);
    }
  }
  return variance;
}

std::vector<double> variance_of_new_rows(const Spec& spec) {
  const Index size = spec.points.rows();
  if (spec.spread.empty() || spec.rows < 2 * size) return variance_from_gaps(spec);
  // The points were fitted to the rows, at a degree of freedom each.
  const double inflation = static_cast<double>(spec.rows) / static_cast<double>(spec.rows - size);
  std::vector<double> variance;
  variance.reserve(spec.spread.size());
  for (const double spread : spec.spread) variance.push_back(inflation * square(spread));
  return variance;
}

PointMixture point_mixture_of(const Spec& spec, const ColumnAlignment::Member& member) {
  const Index size = spec.points.rows();
  const Index width = std::ssize(member.known);
  PointMixture mixture{Matrix(size, width), row_shares(spec), std::vector<double>(width), spec.breadth};
  mixture.breadth.resize(size, 1);
  const auto variance = variance_of_new_rows(spec);
  for (Index k = 0; k < width; ++k) {
    const Index source = member.sources[k];
    if (source < 0) continue;
    mixture.variance[k] = variance[source];
    for (Index a = 0; a < size; ++a) mixture.points(a, k) = spec.points(a, source);
  }
  return mixture;
}

/// One specification's moments and range in one column.
struct ColumnSummary {
  Index member = 0;
  double mean = 0, between = 0, within = 0, low = 0, high = 0;
};

std::vector<std::vector<ColumnSummary>> summaries_by_column(const ColumnAlignment& alignment,
                                                            std::span<const PointMixture> mixtures) {
  std::vector<std::vector<ColumnSummary>> columns(alignment.width());
  for (Index l = 0; l < std::ssize(mixtures); ++l) {
    const PointMixture& mixture = mixtures[l];
    for (Index k = 0; k < mixture.points.columns(); ++k) {
      const double first = mixture.points(0, k);
      ColumnSummary summary{.member = l, .within = mixture.variance[k], .low = first, .high = first};
      for (Index a = 0; a < mixture.points.rows(); ++a) {
        const double value = mixture.points(a, k);
        summary.mean += mixture.shares[a] * (value - first);
        summary.between += mixture.shares[a] * square(value - first);
        summary.low = std::min(summary.low, value);
        summary.high = std::max(summary.high, value);
      }
      summary.between = std::max(0.0, summary.between - square(summary.mean));
      summary.mean += first;
      columns[alignment.members[l].known[k]].push_back(summary);
    }
  }
  return columns;
}

/// Each member's say in the metric, so that one with wrong units cannot blur all the others.
std::vector<double> influences(const std::vector<std::vector<ColumnSummary>>& columns, std::size_t members) {
  std::vector<std::vector<double>> excess(members);
  for (const auto& column : columns) {
    std::vector<double> totals;
    for (const ColumnSummary& summary : column) {
      if (summary.between + summary.within > 0) totals.push_back(summary.between + summary.within);
    }
    if (totals.empty()) continue;
    const double usual = median(totals);
    for (const ColumnSummary& summary : column)
      excess[summary.member].push_back((summary.between + summary.within) / usual);
  }
  std::vector<double> influence;
  influence.reserve(members);
  for (const auto& ratios : excess)
    influence.push_back(ratios.empty() ? 1 : kMostExcess / std::clamp(median(ratios), kMostExcess, 1e100));
  return influence;
}

/// How many independent dimensions the median member's rows fill. In d of them, m points leave the share
/// m^(-2/d) of the variance unexplained.
double intrinsic_dimensions(const std::vector<std::vector<ColumnSummary>>& columns,
                            std::span<const PointMixture> mixtures, const std::vector<double>& variance) {
  std::vector<double> within(mixtures.size(), 1e-12);
  std::vector<double> between(mixtures.size(), 1e-12);
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (variance[j] == 0) continue;
    for (const ColumnSummary& summary : columns[j]) {
      within[summary.member] += summary.within / variance[j];
      between[summary.member] += summary.between / variance[j];
    }
  }
  std::vector<double> dimensions;
  dimensions.reserve(mixtures.size());
  for (std::size_t l = 0; l < mixtures.size(); ++l)
    dimensions.push_back(2 * std::log(mixtures[l].points.rows()) / std::log1p(between[l] / within[l]));
  return dimensions.empty() ? 0 : median(dimensions);
}

}  // namespace

CommonMetric::CommonMetric(std::span<const Spec* const> specs, ColumnAlignment lined_up, double precision)
    : alignment(std::move(lined_up)) {
  for (std::size_t l = 0; l < specs.size(); ++l)
    mixtures.push_back(point_mixture_of(*specs[l], alignment.members[l]));
  const auto columns = summaries_by_column(alignment, mixtures);
  const auto influence = influences(columns, specs.size());
  std::vector<double> variance;
  for (const auto& column : columns) {
    const auto mean_of = [&](const auto& term) {
      double sum = 0;
      double total = 0;
      for (const ColumnSummary& summary : column) {
        sum += influence[summary.member] * term(summary);
        total += influence[summary.member];
      }
      return sum / total;
    };
    const double first = column[0].mean;
    const double mean = first + mean_of([&](const ColumnSummary& summary) { return summary.mean - first; });
    centre.push_back(mean);
    between.push_back(
        mean_of([&](const ColumnSummary& summary) { return summary.between + square(summary.mean - mean); }));
    variance_floor.push_back(kOwnRangeShare * mean_of([](const ColumnSummary& summary) {
                               return square(summary.high - summary.low);
                             }) +
                             kMarketVarianceShare * between.back());
    variance.push_back(variance_floor.back() +
                       mean_of([](const ColumnSummary& summary) { return summary.within; }));
  }
  weigh_columns(variance, std::max(1.0, intrinsic_dimensions(columns, mixtures, variance) / kUserDimensions));

  for (Index j = 0; j < alignment.width(); ++j) {
    whitening.push_back(weight[j] > 0 ? std::sqrt(precision * weight[j] / (2 * variance[j])) : 0);
    variance_floor[j] *= square(whitening[j]);
    between[j] *= square(whitening[j]);
  }
  for (std::size_t l = 0; l < mixtures.size(); ++l) {
    PointMixture& mixture = mixtures[l];
    for (Index k = 0; k < mixture.points.columns(); ++k) {
      const Index j = alignment.members[l].known[k];
      mixture.variance[k] *= square(whitening[j]);
      for (Index a = 0; a < mixture.points.rows(); ++a)
        mixture.points(a, k) =
            std::clamp((mixture.points(a, k) - centre[j]) * whitening[j], -kFarthest, kFarthest);
    }
  }
}

void CommonMetric::weigh_columns(const std::vector<double>& variance, double allowance) {
  std::vector<std::vector<Index>> takers(alignment.width());
  for (Index l = 0; l < std::ssize(alignment.members); ++l) {
    for (const Index j : alignment.members[l].known) takers[j].push_back(l);
  }
  std::map<std::pair<bool, std::vector<Index>>, std::vector<Index>> components;
  for (Index j = 0; j < alignment.width(); ++j) {
    // Less than this is the rounding of a constant.
    if (variance[j] > square(1e-14 * centre[j]) + 1e-280)
      components[{j < alignment.user_columns, std::move(takers[j])}].push_back(j);
  }
  weight.assign(alignment.width(), 0);
  for (const auto& [key, columns] : components) {
    for (const Index j : columns)
      weight[j] = std::min(1.0, allowance * kComponentDimensions / static_cast<double>(columns.size()));
  }
  const double total = std::accumulate(weight.begin(), weight.begin() + alignment.user_columns, 0.0);
  for (double& share : weight) share /= std::max(1.0, total / (allowance * kUserDimensions));
}

Matrix CommonMetric::transform(TableView table) const {
  Matrix rows = align_columns(table, alignment.user_names());
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.columns(); ++j)
      rows(i, j) = std::clamp((rows(i, j) - centre[j]) * whitening[j], -kFarthest, kFarthest);
  }
  return rows;
}

PointMixture CommonMetric::transform(const Spec& user_spec) const {
  PointMixture mixture{transform({user_spec.columns, user_spec.points, user_spec.categories}),
                       row_shares(user_spec), std::vector<double>(alignment.user_columns), user_spec.breadth};
  mixture.breadth.resize(user_spec.points.rows(), 1);
  if (user_spec.spread.empty()) return mixture;
  const Matrix spread = align_columns(
      {user_spec.columns, MatrixView::row_major(user_spec.spread.data(), 1, std::ssize(user_spec.spread)),
       user_spec.categories},
      alignment.user_names());
  for (Index j = 0; j < alignment.user_columns; ++j)
    mixture.variance[j] = square(std::min(spread(0, j) * whitening[j], kFarthest));
  return mixture;
}

double CommonMetric::shared_weight(Index member) const {
  double total = 0;
  for (const Index j : alignment.members[member].shared_columns()) total += weight[j];
  return total;
}

MatrixView CommonMetric::shared_points(Index member) const {
  MatrixView points = mixtures[member].points;
  points.columns = alignment.members[member].shared;
  return points;
}

double CommonMetric::minus_log_background(double value, Index column) const {
  const double widening = 1 + 2 * between[column];
  return square(value) / widening + std::log(widening) / 2;
}

// One product of [x^2, x, 1] with [1, -2 z, z^2], in which a missing cell's three entries are zero.
Matrix squared_distances(backend::Backend& backend, const Matrix& rows, MatrixView points) {
  const Index width = rows.columns();
  Matrix left(rows.rows(), 2 * width + 1);
  Matrix right(2 * width + 1, points.rows);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < width; ++j) {
      if (std::isnan(rows(i, j))) continue;
      left(i, j) = rows(i, j);
      left(i, width + j) = 1;
      left(i, 2 * width) += square(rows(i, j));
    }
  }
  for (Index a = 0; a < points.rows; ++a) {
    for (Index j = 0; j < width; ++j) {
      right(j, a) = -2 * points(a, j);
      right(width + j, a) = square(points(a, j));
    }
    right(2 * width, a) = 1;
  }
  return apply_map(backend, left, right);
}

}  // namespace hetra::learnware
