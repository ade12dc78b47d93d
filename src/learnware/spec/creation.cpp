#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/sent_rows.hpp"
#include "hetra/spec.hpp"
#include "learnware/spec/privacy.hpp"
#include "learnware/spec/reduced_set.hpp"
#include "learnware/spec/scaled_rows.hpp"
#include "learnware/spec/synthesis.hpp"
#include "numerics/kmeans.hpp"
#include "support/packet.hpp"

namespace hetra::learnware {
namespace {

// Rows for each point. More would cost time, and hardly move the start or the early steps.
constexpr Index kRowsToCluster = 64;
constexpr Index kRowsToDescend = 200;
// The last steps take a sample this many times as large. Its embedding is far nearer to the table's than any
// reduced set's is.
constexpr Index kLastSampleFactor = 10;
// A start matters most when there are few points, and then costs least.
constexpr Index kPointsInAllStarts = 60;
// Rounds of reseating. The privacy guard deals with any point that is still starved after them.
constexpr Index kRepairs = 3;

/// Its cost is the mean squared distance of a row from its centre.
Clustering starting_clusters(const ScaledTable& table, const RowOrder& order, Index size, Index min_support,
                             Random& random) {
  const Index count = std::max(kRowsToCluster, 4 * min_support) * std::max<Index>(size, 16);
  const RowOrder sample = sample_rows(table.job().ranks(), order, count, random);
  Clustering clusters = kmeans(table.job(), table.rows_to_cluster(sample.numbers),
                               std::vector<double>(sample.numbers.size(), 1), size,
                               std::clamp<Index>(kPointsInAllStarts / size, 1, 5), random, sample.places);
  clusters.cost /= static_cast<double>(sample.total);
  return clusters;
}

/// The kernel falls to exp(-1/2) at a typical row of a cluster. Under a wider one the points leave their
/// clusters to match the table's moments, and then match other tables worse.
double default_gamma(const ScaledTable& table, const Clustering& clusters) {
  const double variance = table.variance();
  if (!std::isnormal(variance)) return 1;
  const double gamma = 0.5 / std::clamp(clusters.cost, variance / 200, variance / 3);
  return snapped(gamma, step_for(gamma, 20));
}

/// In single precision an exponent's rounding error is about 1e-7 of gamma times the variance.
Precision safe_precision(const ScaledTable& table, double gamma, const SpecOptions& options) {
  return gamma * table.variance() < 20 ? options.precision : Precision::Double;
}

struct Descent {
  Index size = 0;
  Index steps = 0;
  double gamma = 0;
};

/// Descends on these rows. Steps can starve a point of rows; it is then reseated, and a few more follow.
Descended fit_points(const ScaledRows& rows, Matrix points, const Descent& descent,
                     const SpecOptions& options) {
  const auto [size, steps, gamma] = descent;
  const PrivacyGuard guard(rows, options.min_support);
  const MmdObjective objective(rows, gamma, options.weights, 0, safe_precision(rows.table(), gamma, options));
  guard.reseat(points, size);
  Descended found = objective.descend(points, steps);
  for (Index repair = 0; guard.reseat(found.points, size) && repair < kRepairs; ++repair)
    found.points = objective.descend(found.points, steps / 5).points;
  return found;
}

ReducedSet final_weights(const ScaledRows& rows, const Matrix& points, double gamma,
                         const SpecOptions& options) {
  const double least_share = options.min_support > 1 ? static_cast<double>(options.min_support) /
                                                           static_cast<double>(rows.order().total)
                                                     : 0;
  ReducedSet set = MmdObjective(rows, gamma, options.weights, least_share).at(points);
  const auto is_blind = [&] { return *std::max_element(set.weights.begin(), set.weights.end()) == 0; };
  // In a very short table each row can be an outlier in some column. The default kernel must serve all the
  // same.
  if (is_blind() && !options.gamma) set = MmdObjective(rows, gamma, Weights::Simplex, least_share).at(points);
  if (is_blind()) {
    throw DataError(fmt::format(
        "with gamma {} the kernel between rows and points is zero; lower it or scale the columns", gamma));
  }
  return set;
}

/// Returns the rows on all ranks.
Index checked_rows(Communicator& ranks, Index own_rows, std::span<const std::string> sorted_columns,
                   const SpecOptions& options) {
  require_agreement(ranks, "columns and options", sorted_columns, options.size, options.gamma.value_or(0),
                    options.scaling, options.weights, options.min_support, options.steps, options.exact_rows,
                    options.seed, options.precision);
  const Index count = ranks.total(own_rows);
  if (count == 0) throw DataError("the table has no rows");
  if (count < options.min_support) {
    throw DataError(
        fmt::format("a point must stand for {} rows, and the table has {}; lower the minimum support",
                    options.min_support, count));
  }
  return count;
}

template <class T>
SpecResult reduce_table(const Context& context, std::span<const std::string> names, BasicMatrixView<T> values,
                        std::span<const std::string> categories, const SpecOptions& options) {
  options.validate();
  require_shape(values);
  require_names(names, values.columns);
  // The steps magnify rounding, so the columns are sorted for their order not to matter.
  std::vector<std::string> columns(names.begin(), names.end());
  std::sort(columns.begin(), columns.end());
  const Index count = checked_rows(context.ranks(), values.rows, columns, options);
  const Index size = std::min(options.size, count / options.min_support);
  const Index compared = std::min(count, options.exact_rows);
  const double pairs = size_product(size, count, 10 + options.steps / 2) + size_product(compared, compared);
  Job job = Job::collective(
      context,
      {WorkKind::KernelSums, pairs * size_product(kernel_operations(values.columns)),
       size_product(values.rows, values.columns, sizeof(double)), size_product(options.steps + 30)},
      values.location);
  job.require_memory(size_product(size, size, 4 * sizeof(double)),
                     fmt::format("a specification of {} points", size));
  const SentRows<T> sent(job, values);
  require_bounded(job, sent.view(), "the table", names, MissingCells::Allowed);

  job.stage("clustering");
  ScaledTable scaled(job, Source<>(sent.view()), names, columns, options);
  Random random = random_stream(options.seed, 0);
  RowOrder order = scaled.order(random);
  Clustering start = starting_clusters(scaled, order, size, options.min_support, random);
  for (int pass = 0; pass < 2 && scaled.missing_cells() > 0; ++pass) {
    scaled.fill_from(start.centres);
    start = starting_clusters(scaled, order, size, options.min_support, random);
  }
  const double gamma = options.gamma.value_or(default_gamma(scaled, start));
  Matrix points = std::move(start.centres);

  job.stage("quasi-Newton steps");
  const Index sampled = std::max(kRowsToDescend, 4 * options.min_support) * std::max<Index>(size, 50);
  Descent descent{size, options.steps, gamma};
  Convergence convergence{start.has_converged,
                          start.has_converged ? "k-means settled" : "k-means stopped at its iteration limit"};
  const auto descend_on = [&](const ScaledRows& some) {
    Descended found = fit_points(some, points, descent, options);
    points = std::move(found.points);
    convergence = found.convergence.value_or(convergence);
  };
  if (count > 2 * sampled) {
    descent.steps = options.steps * 3 / 5;
    descend_on({scaled, sample_rows(job.ranks(), order, sampled, random)});
    descent.steps /= 5;
  }
  const bool ends_on_sample = count > 2 * kLastSampleFactor * sampled;
  if (ends_on_sample)
    descend_on({scaled, sample_rows(job.ranks(), order, kLastSampleFactor * sampled, random)});
  const ScaledRows rows(scaled, std::move(order));
  if (!ends_on_sample) descend_on(rows);
  job.stopped(convergence);

  job.stage("privacy audit");
  const Audit audit = PrivacyGuard(rows, options.min_support).enforce(points);
  const ReducedSet set = final_weights(rows, points, gamma, options);
  Spec spec{.columns = std::move(columns),
            .points = scaled.in_own_units(points),
            .weights = set.weights,
            .gamma = gamma,
            .scale = scaled.statistics().scale,
            .deviation = scaled.statistics().deviation,
            .rows = count,
            .categories = {categories.begin(), categories.end()}};
  scaled.describe_cells(points, rows.order().numbers, rows.nearest_points(points), spec);

  spec.has_blanks = scaled.missing_cells() > 0;
  job.stage("squared MMD");
  const double mmd2 =
      compared == 0
          ? NAN
          : squared_mmd(set, gamma, {scaled, sample_rows(job.ranks(), rows.order(), compared, random)},
                        safe_precision(scaled, gamma, options));
  return {.spec = with_columns(spec, names),
          .mmd2 = mmd2,
          .mmd2_exact = compared == count,
          .audit = audit,
          .filled_cells = scaled.missing_cells(),
          .report = job.finish()};
}

void require_sound(const Schema& schema) {
  require(!schema.empty(), "a guarantee needs a schema with the columns' public bounds or levels");
  for (const auto& [name, domain] : schema) {
    const auto& numbers = domain.numbers;
    const bool rises = std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
    if (numbers.empty() == domain.levels.empty() ||
        (!numbers.empty() &&
         (numbers.size() < 2 || !rises || !std::isfinite(numbers.back() - numbers.front()))))
      throw InvalidArgument(
          fmt::format("the schema must give '{}' either levels, or two or more rising numbers", name));
    require_distinct(domain.levels, "level");
  }
}

/// Only the synthesis sees the table, and it is not tried again after a GPU's failure: that would spend more.
SpecResult reduce_privately(const Context& context, TableView table, SpecOptions options) {
  options.validate();
  Synthetic made = context.ranks().together([&] { return synthesise(context, table, options); });
  const auto guarantee = std::exchange(options.guarantee, std::nullopt);
  options.schema.clear();
  // A made-up row needs no guard, and may be all that a column has.
  const Index size = context.ranks().total(made.table.values.rows());
  options.size = std::min(options.size, size / options.min_support);
  options.min_support = 1;
  SpecResult result = create_spec(context, made.table, options);
  result.spec.guarantee = guarantee;
  result.spec.rows = made.rows;
  result.spec.partial_categories = std::move(made.partial_categories);
  for (Index& rows : result.spec.support) rows = std::max<Index>(1, rows * made.rows / size);
  return result;
}

}  // namespace

void SpecOptions::validate() const {
  require(size >= 1, "the size must be at least 1");
  require(!gamma || is_positive(*gamma), "gamma must be positive");
  require(min_support >= 1, "the minimum support must be at least 1");
  require(steps >= 0 && steps <= 1'000'000, "the steps must lie between 0 and a million");
  require(exact_rows == 0 || exact_rows >= 2, "the squared MMD needs at least 2 rows");
  if (!guarantee) return;
  require(guarantee->epsilon >= 0.001 && guarantee->epsilon <= 1000,
          "epsilon must lie between 0.001 and 1,000");
  require(guarantee->delta >= 1e-15 && guarantee->delta <= 0.01, "delta must lie between 1e-15 and 0.01");
  require_sound(schema);
}

SpecResult create_spec(const Context& context, TableView table, const SpecOptions& options) {
  if (options.guarantee) return reduce_privately(context, table, options);
  return together_with_fallback(
      context, [&] { return reduce_table(context, table.columns, table.values, table.categories, options); });
}

SpecResult create_spec(const Context& context, std::span<const std::string> columns, FloatMatrixView rows,
                       const SpecOptions& options) {
  require(!options.guarantee, "a private specification needs its rows in double precision");
  return together_with_fallback(context, [&] { return reduce_table(context, columns, rows, {}, options); });
}

}  // namespace hetra::learnware
