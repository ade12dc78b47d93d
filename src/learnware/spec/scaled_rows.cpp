#include "learnware/spec/scaled_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "learnware/columns.hpp"

namespace hetra::learnware {
namespace {

/// The k-th smallest of the values that it is shown.
class OrderStatistic {
 public:
  explicit OrderStatistic(Index k) : k_(k) {}

  void add(double value) {
    if (std::ssize(smallest_) == k_ && value >= smallest_.top()) return;
    smallest_.push(value);
    if (std::ssize(smallest_) > k_) smallest_.pop();
  }
  [[nodiscard]] double value() const { return smallest_.top(); }

 private:
  Index k_;
  std::priority_queue<double> smallest_;
};

struct Bounds {
  std::vector<double> low, high;
};

Bounds inner_bounds(TableView table, Index support) {
  const Index width = table.values.columns;
  // In a short table the two ends would meet, and every column would look constant.
  const Index rank = std::min(support, 1 + table.values.rows / 4);
  std::vector<OrderStatistic> lows(width, OrderStatistic(rank));
  std::vector<OrderStatistic> highs(width, OrderStatistic(rank));
  std::vector<Index> present(width);
  for (Index i = 0; i < table.values.rows; ++i) {
    for (Index j = 0; j < width; ++j) {
      const double value = table.values(i, j);
      if (std::isnan(value)) continue;
      ++present[j];
      lows[j].add(value);
      highs[j].add(-value);
    }
  }
  Bounds bounds;
  for (Index j = 0; j < width; ++j) {
    if (present[j] < support) {
      throw DataError(fmt::format("the column '{}' has a value in {} rows, and needs {}; leave it out",
                                  table.columns[j], present[j], support));
    }
    const double low = lows[j].value();
    const double high = -highs[j].value();
    const double margin = std::abs(high - low) / 2;
    bounds.low.push_back(low - margin);
    bounds.high.push_back(high + margin);
  }
  return bounds;
}

/// For each column the mean of term(clamped value, column) over the cells that are present.
template <class Term>
std::vector<double> column_means(MatrixView values, const Bounds& bounds, const Term& term) {
  std::vector<double> sums(values.columns);
  std::vector<double> counts(values.columns);
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.columns; ++j) {
      if (std::isnan(values(i, j))) continue;
      sums[j] += term(std::clamp(values(i, j), bounds.low[j], bounds.high[j]), j);
      ++counts[j];
    }
  }
  for (Index j = 0; j < values.columns; ++j) sums[j] /= counts[j];
  return sums;
}

double square(double value) { return value * value; }

}  // namespace

ScaledRows::ScaledRows(TableView table, const SpecOptions& options) {
  const MatrixView raw = table.values;
  const Bounds bounds = inner_bounds(table, options.min_support);
  // Summing about the low end keeps a constant column's mean exact.
  mean = column_means(raw, bounds, [&](double value, Index j) { return value - bounds.low[j]; });
  for (Index j = 0; j < raw.columns; ++j) mean[j] += bounds.low[j];
  deviation = column_means(raw, bounds, [&](double value, Index j) { return square(value - mean[j]); });
  for (double& variance : deviation) variance = std::sqrt(variance);

  // The scale is sqrt(m4 / 3 m2), from the central moments. For a normal column that is the deviation; for a
  // rare indicator it is 0.58, where the deviation would make each of its rows an outlier.
  scale.assign(raw.columns, 1);
  const auto is_scaled = [&](Index j) { return options.scaling == Scaling::Auto && deviation[j] > 0; };
  const auto kurtosis = column_means(raw, bounds, [&](double value, Index j) {
    return is_scaled(j) ? square(square((value - mean[j]) / deviation[j])) : 0;
  });
  for (Index j = 0; j < raw.columns; ++j) {
    if (is_scaled(j)) scale[j] = deviation[j] * std::sqrt(kurtosis[j] / 3);
    low.push_back((bounds.low[j] - mean[j]) / scale[j]);
    high.push_back((bounds.high[j] - mean[j]) / scale[j]);
  }

  values = standardise(raw, mean, scale);
  for (Index i = 0; i < raw.rows; ++i) {
    for (Index j = 0; j < raw.columns; ++j) {
      const bool is_missing = std::isnan(raw(i, j));
      if (is_missing) missing.push_back(i * raw.columns + j);
      // A column that varies in too few rows has no scale but theirs, and counts as constant.
      if (is_missing || (options.scaling == Scaling::Auto && deviation[j] == 0)) values(i, j) = 0;
    }
  }
}

double ScaledRows::variance() const {
  double total = 0;
  for (std::size_t j = 0; j < scale.size(); ++j) total += square(deviation[j] / scale[j]);
  return total;
}

Matrix ScaledRows::clamped(Matrix rows) const {
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.columns(); ++j) rows(i, j) = std::clamp(rows(i, j), low[j], high[j]);
  }
  return rows;
}

void ScaledRows::fill_missing(const Matrix& centres) {
  const Index width = values.columns();
  std::vector<double> distances(centres.rows());
  for (auto first = missing.begin(); first != missing.end();) {
    const Index i = *first / width;
    const auto last = std::lower_bound(first, missing.end(), (i + 1) * width);
    for (Index c = 0; c < centres.rows(); ++c) {
      for (auto cell = first; cell != last; ++cell) values(i, *cell % width) = centres(c, *cell % width);
      distances[c] = 0;
      for (Index j = 0; j < width; ++j) distances[c] += square(values(i, j) - centres(c, j));
    }
    const Index nearest = std::min_element(distances.begin(), distances.end()) - distances.begin();
    for (; first != last; ++first) values(i, *first % width) = centres(nearest, *first % width);
  }
}

void ScaledRows::describe_cells(const Matrix& points, std::span<const Index> point_of, Spec& spec) const {
  spec.support.assign(points.rows(), 0);
  spec.breadth.assign(points.rows(), 0);
  const Index width = values.columns();
  std::vector<double> sums(width);
  std::vector<double> counts(width);
  auto next_missing = missing.begin();
  for (Index i = 0; i < values.rows(); ++i) {
    ++spec.support[point_of[i]];
    for (Index j = 0; j < width; ++j) {
      if (next_missing != missing.end() && *next_missing == i * width + j) {
        ++next_missing;
        continue;
      }
      const double miss = square(std::clamp(values(i, j), low[j], high[j]) - points(point_of[i], j));
      sums[j] += miss;
      spec.breadth[point_of[i]] += miss;
      ++counts[j];
    }
  }
  for (Index j = 0; j < width; ++j) spec.spread.push_back(scale[j] * std::sqrt(sums[j] / counts[j]));
  const double mean_miss =
      std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(values.rows());
  for (Index p = 0; p < points.rows(); ++p) {
    const double expected = mean_miss * static_cast<double>(spec.support[p]);
    spec.breadth[p] = expected > 0 ? spec.breadth[p] / expected : 1;
  }
}

Matrix ScaledRows::in_own_units(Matrix points) const {
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.columns(); ++j) points(i, j) = mean[j] + scale[j] * points(i, j);
  }
  return points;
}

Matrix sample_rows(const Matrix& rows, Index count, Random& random) {
  if (rows.rows() <= count) return rows;
  std::vector<Index> all(rows.rows());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Index> chosen(count);
  std::sample(all.begin(), all.end(), chosen.begin(), count, random);
  return select_rows(rows, chosen);
}

}  // namespace hetra::learnware
