#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/operations.hpp"
#include "hetra/spec.hpp"
#include "learnware/columns.hpp"
#include "learnware/kmeans.hpp"
#include "learnware/spec/privacy.hpp"
#include "learnware/spec/reduced_set.hpp"
#include "learnware/spec/scaled_rows.hpp"

namespace hetra::learnware {
namespace {

// Rows for each point. More would cost time, and hardly move the start or the early steps.
constexpr Index kRowsToCluster = 64;
constexpr Index kRowsToDescend = 200;
// A start matters most when there are few points, and then costs least.
constexpr Index kPointsInAllStarts = 60;
constexpr Index kRepairs = 3;

/// Its cost is the mean squared distance of a row from its centre.
Clustering starting_clusters(const Job& job, const ScaledRows& rows, Index size, Index min_support,
                             Random& random) {
  const Index count = std::max(kRowsToCluster, 4 * min_support) * std::max<Index>(size, 16);
  const Matrix sample = rows.clamped(sample_rows(rows.values, count, random));
  const std::vector<double> weights(sample.rows(), 1 / static_cast<double>(sample.rows()));
  return kmeans(job, sample, weights, size, std::clamp<Index>(kPointsInAllStarts / size, 1, 5), random);
}

/// The kernel falls to exp(-1/2) at a typical row of a cluster. Under a wider one the points leave their
/// clusters to match the table's moments, and then match other tables worse.
double default_gamma(const ScaledRows& rows, const Clustering& clusters) {
  const double variance = rows.variance();
  return std::isnormal(variance) ? 0.5 / std::clamp(clusters.cost, variance / 200, variance / 3) : 1;
}

struct Descent {
  Index size = 0;
  Index steps = 0;
  double gamma = 0;
  bool in_single_precision = false;
};

/// Descends on these rows. Steps can starve a point of rows; it is then reseated, and a few more follow.
Matrix fit_points(const Job& job, const Matrix& rows, Matrix points, const Descent& descent,
                  const SpecOptions& options) {
  const auto [size, steps, gamma, in_single_precision] = descent;
  const Input<> resident(job.backend(), rows);
  const PrivacyGuard guard(job.backend(), rows, resident.rows(), options.min_support);
  MmdObjective objective(job, resident.rows(), gamma, options.weights, 0);
  if (in_single_precision) objective.use_single_precision(rows);
  guard.reseat(points, size);
  points = objective.descend(points, steps);
  for (Index repair = 0; guard.reseat(points, size) && repair < kRepairs; ++repair)
    points = objective.descend(points, steps / 5);
  return points;
}

}  // namespace

void SpecOptions::validate() const {
  require(size >= 1, "the size must be at least 1");
  require(!gamma || is_positive(*gamma), "gamma must be positive");
  require(min_support >= 1, "the minimum support must be at least 1");
  require(steps >= 0 && steps <= 1'000'000, "the steps must lie between 0 and a million");
  require(exact_rows >= 2, "the squared MMD needs at least 2 rows");
}

SpecResult create_spec(const Context& context, TableView table, const SpecOptions& options) {
  options.validate();
  require_valid(table, MissingCells::Allowed);
  const Index count = table.values.rows;
  if (count < options.min_support) {
    throw DataError(
        fmt::format("a point must stand for {} rows, and the table has {}; lower the minimum support",
                    options.min_support, count));
  }
  const Index size = std::min(options.size, count / options.min_support);
  const Index compared = std::min(count, options.exact_rows);
  require_memory(size_product(size, size, 4 * sizeof(double)),
                 fmt::format("a specification of {} points", size));
  const double pairs = size_product(size, count, 10 + options.steps / 2) + size_product(compared, compared);
  Job job(context, pairs * size_product(table.values.columns + 20));

  job.stage("clustering");
  // The steps magnify rounding, so the columns are sorted for their order not to matter.
  std::vector<std::string> columns(table.columns.begin(), table.columns.end());
  std::sort(columns.begin(), columns.end());
  ScaledRows rows({columns, select_columns(table.values, match_columns(columns, table.columns))}, options);
  Random random = random_stream(options.seed, 0);
  Clustering start = starting_clusters(job, rows, size, options.min_support, random);
  for (int pass = 0; pass < 2 && !rows.missing.empty(); ++pass) {
    rows.fill_missing(start.centres);
    start = starting_clusters(job, rows, size, options.min_support, random);
  }
  const double gamma = options.gamma.value_or(default_gamma(rows, start));
  Matrix points = std::move(start.centres);

  job.stage("quasi-Newton steps");
  const Index sampled = std::max(kRowsToDescend, 4 * options.min_support) * std::max<Index>(size, 50);
  Descent descent{size, options.steps, gamma};
  if (count > 2 * sampled) {
    // An exponent's rounding error is about 1e-7 of gamma times the variance.
    descent = {size, options.steps * 3 / 5, gamma, gamma * rows.variance() < 20};
    points = fit_points(job, sample_rows(rows.values, sampled, random), points, descent, options);
    descent.steps /= 5;
  }
  points = fit_points(job, rows.values, points, descent, options);

  job.stage("privacy audit");
  const Input<> resident(job.backend(), rows.values);
  const PrivacyGuard guard(job.backend(), rows.values, resident.rows(), options.min_support);
  const Audit audit = guard.enforce(points);
  const double least_share =
      options.min_support > 1 ? static_cast<double>(options.min_support) / static_cast<double>(count) : 0;
  ReducedSet set = MmdObjective(job, resident.rows(), gamma, options.weights, least_share).at(points);
  const auto is_blind = [&] { return *std::max_element(set.weights.begin(), set.weights.end()) == 0; };
  // In a very short table each row can be an outlier in some column. The default kernel must serve all the
  // same.
  if (is_blind() && !options.gamma)
    set = MmdObjective(job, resident.rows(), gamma, Weights::Simplex, least_share).at(points);
  if (is_blind()) {
    throw DataError(fmt::format(
        "with gamma {} the kernel between rows and points is zero; lower it or scale the columns", gamma));
  }

  job.stage("squared MMD");
  const double mmd2 =
      squared_mmd(job.backend(), set, gamma, sample_rows(rows.values, compared, random), count);
  Spec spec{.columns = std::move(columns),
            .points = rows.in_own_units(points),
            .weights = std::move(set.weights),
            .gamma = gamma,
            .scale = rows.scale,
            .deviation = rows.deviation,
            .rows = count,
            .categories = {table.categories.begin(), table.categories.end()}};
  rows.describe_cells(points, nearest(job.backend(), resident.rows(), points).centres, spec);
  return {.spec = with_columns(spec, table.columns),
          .mmd2 = mmd2,
          .mmd2_exact = compared == count,
          .audit = audit,
          .filled_cells = std::ssize(rows.missing),
          .report = job.finish()};
}

}  // namespace hetra::learnware
