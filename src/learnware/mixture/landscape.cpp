#include "learnware/mixture/landscape.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/linear_algebra.hpp"
#include "core/operations.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"

namespace hetra::learnware {
namespace {

// Columns are far from independent, and a product over all of them would be wildly overconfident. So those
// that the same specifications know count as at most 7 dimensions together, and the user's as at most 21.
// Both grow in proportion for rows that fill more than that.
constexpr double kComponentDimensions = 7;
constexpr double kUserDimensions = 21;
// The slack: a share of a specification's squared range, without which a column that rarely varies would
// rule, and of the market's variance, for a column that is constant within each specification.
constexpr double kOwnRangeShare = 0.02;
constexpr double kMarketVarianceShare = 1e-6;
// A specification that varies more than this times the usual has less say in the metric.
constexpr double kMostExcess = 10;
constexpr double kFarthest = 1e6;

double square(double value) { return value * value; }

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// For a specification that does not give its spread, the gaps from some points to their neighbours.
std::vector<double> variance_from_gaps(const Spec& spec) {
  const Index size = spec.points.rows();
  const Matrix scaled = standardise(spec.points, spec.points.row(0), spec.scale);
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

Cloud cloud_of(const Spec& spec, const Frame::Member& member) {
  const Index size = spec.points.rows();
  const Index width = std::ssize(member.known);
  Cloud cloud{Matrix(size, width), row_shares(spec), std::vector<double>(width), spec.breadth};
  cloud.breadth.resize(size, 1);
  const auto variance = variance_of_new_rows(spec);
  for (Index k = 0; k < width; ++k) {
    const Index source = member.sources[k];
    if (source < 0) continue;
    cloud.variance[k] = variance[source];
    for (Index a = 0; a < size; ++a) cloud.points(a, k) = spec.points(a, source);
  }
  return cloud;
}

/// One cloud in one column.
struct Sighting {
  Index member = 0;
  double mean = 0, between = 0, within = 0, low = 0, high = 0;
};

std::vector<std::vector<Sighting>> sightings_by_column(const Frame& frame, std::span<const Cloud> clouds) {
  std::vector<std::vector<Sighting>> columns(frame.width());
  for (Index l = 0; l < std::ssize(clouds); ++l) {
    const Cloud& cloud = clouds[l];
    for (Index k = 0; k < cloud.points.columns(); ++k) {
      const double first = cloud.points(0, k);
      Sighting seen{.member = l, .within = cloud.variance[k], .low = first, .high = first};
      for (Index a = 0; a < cloud.points.rows(); ++a) {
        const double value = cloud.points(a, k);
        seen.mean += cloud.shares[a] * (value - first);
        seen.between += cloud.shares[a] * square(value - first);
        seen.low = std::min(seen.low, value);
        seen.high = std::max(seen.high, value);
      }
      seen.between = std::max(0.0, seen.between - square(seen.mean));
      seen.mean += first;
      columns[frame.members[l].known[k]].push_back(seen);
    }
  }
  return columns;
}

/// Each member's say in the metric, so that one with wrong units cannot blur all the others.
std::vector<double> influences(const std::vector<std::vector<Sighting>>& columns, std::size_t members) {
  std::vector<std::vector<double>> excess(members);
  for (const auto& column : columns) {
    std::vector<double> totals;
    for (const Sighting& seen : column) {
      if (seen.between + seen.within > 0) totals.push_back(seen.between + seen.within);
    }
    if (totals.empty()) continue;
    const double usual = median(totals);
    for (const Sighting& seen : column) excess[seen.member].push_back((seen.between + seen.within) / usual);
  }
  std::vector<double> influence;
  influence.reserve(members);
  for (const auto& ratios : excess)
    influence.push_back(ratios.empty() ? 1 : kMostExcess / std::clamp(median(ratios), kMostExcess, 1e100));
  return influence;
}

/// How many independent dimensions the median member's rows fill. In d of them, m points leave the share
/// m^(-2/d) of the variance unexplained.
double intrinsic_dimensions(const std::vector<std::vector<Sighting>>& columns, std::span<const Cloud> clouds,
                            const std::vector<double>& variance) {
  std::vector<double> within(clouds.size(), 1e-12);
  std::vector<double> between(clouds.size(), 1e-12);
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (variance[j] == 0) continue;
    for (const Sighting& seen : columns[j]) {
      within[seen.member] += seen.within / variance[j];
      between[seen.member] += seen.between / variance[j];
    }
  }
  std::vector<double> dimensions;
  dimensions.reserve(clouds.size());
  for (std::size_t l = 0; l < clouds.size(); ++l)
    dimensions.push_back(2 * std::log(clouds[l].points.rows()) / std::log1p(between[l] / within[l]));
  return dimensions.empty() ? 0 : median(dimensions);
}

}  // namespace

Landscape::Landscape(std::span<const Spec* const> specs, Frame lined_up) : frame(std::move(lined_up)) {
  for (std::size_t l = 0; l < specs.size(); ++l) clouds.push_back(cloud_of(*specs[l], frame.members[l]));
  const auto columns = sightings_by_column(frame, clouds);
  const auto influence = influences(columns, specs.size());
  std::vector<double> variance;
  for (const auto& column : columns) {
    const auto mean_of = [&](const auto& term) {
      double sum = 0;
      double total = 0;
      for (const Sighting& seen : column) {
        sum += influence[seen.member] * term(seen);
        total += influence[seen.member];
      }
      return sum / total;
    };
    const double first = column[0].mean;
    const double mean = first + mean_of([&](const Sighting& seen) { return seen.mean - first; });
    centre.push_back(mean);
    between.push_back(mean_of([&](const Sighting& seen) { return seen.between + square(seen.mean - mean); }));
    slack.push_back(kOwnRangeShare *
                        mean_of([](const Sighting& seen) { return square(seen.high - seen.low); }) +
                    kMarketVarianceShare * between.back());
    variance.push_back(slack.back() + mean_of([](const Sighting& seen) { return seen.within; }));
  }
  weigh_columns(variance, std::max(1.0, intrinsic_dimensions(columns, clouds, variance) / kUserDimensions));

  for (Index j = 0; j < frame.width(); ++j) {
    factor.push_back(weight[j] > 0 ? std::sqrt(weight[j] / (2 * variance[j])) : 0);
    slack[j] *= square(factor[j]);
    between[j] *= square(factor[j]);
  }
  for (std::size_t l = 0; l < clouds.size(); ++l) {
    Cloud& cloud = clouds[l];
    for (Index k = 0; k < cloud.points.columns(); ++k) {
      const Index j = frame.members[l].known[k];
      cloud.variance[k] *= square(factor[j]);
      for (Index a = 0; a < cloud.points.rows(); ++a)
        cloud.points(a, k) = std::clamp((cloud.points(a, k) - centre[j]) * factor[j], -kFarthest, kFarthest);
    }
  }
}

void Landscape::weigh_columns(const std::vector<double>& variance, double allowance) {
  std::vector<std::vector<Index>> takers(frame.width());
  for (Index l = 0; l < std::ssize(frame.members); ++l) {
    for (const Index j : frame.members[l].known) takers[j].push_back(l);
  }
  std::map<std::pair<bool, std::vector<Index>>, std::vector<Index>> components;
  for (Index j = 0; j < frame.width(); ++j) {
    // Less than this is the rounding of a constant.
    if (variance[j] > square(1e-14 * centre[j]) + 1e-280)
      components[{j < frame.held, std::move(takers[j])}].push_back(j);
  }
  weight.assign(frame.width(), 0);
  for (const auto& [key, columns] : components) {
    for (const Index j : columns)
      weight[j] = std::min(1.0, allowance * kComponentDimensions / static_cast<double>(columns.size()));
  }
  const double total = std::accumulate(weight.begin(), weight.begin() + frame.held, 0.0);
  for (double& share : weight) share /= std::max(1.0, total / (allowance * kUserDimensions));
}

Matrix Landscape::place(TableView table) const {
  Matrix rows = align_columns(table, frame.held_names());
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.columns(); ++j)
      rows(i, j) = std::clamp((rows(i, j) - centre[j]) * factor[j], -kFarthest, kFarthest);
  }
  return rows;
}

Cloud Landscape::place(const Spec& need) const {
  Cloud cloud{place({need.columns, need.points, need.categories}), row_shares(need),
              std::vector<double>(frame.held), need.breadth};
  cloud.breadth.resize(need.points.rows(), 1);
  if (need.spread.empty()) return cloud;
  const Matrix spread = align_columns(
      {need.columns, MatrixView::row_major(need.spread.data(), 1, std::ssize(need.spread)), need.categories},
      frame.held_names());
  for (Index j = 0; j < frame.held; ++j)
    cloud.variance[j] = square(std::min(spread(0, j) * factor[j], kFarthest));
  return cloud;
}

double Landscape::shared_weight(Index member) const {
  double total = 0;
  for (const Index j : frame.members[member].shared_columns()) total += weight[j];
  return total;
}

MatrixView Landscape::shared_points(Index member) const {
  MatrixView points = clouds[member].points;
  points.columns = frame.members[member].shared;
  return points;
}

double Landscape::surprise(double value, Index column) const {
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
