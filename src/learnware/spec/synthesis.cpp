#include "learnware/spec/synthesis.hpp"

#include <numeric>

#include "core/checks.hpp"
#include "learnware/columns.hpp"
#include "learnware/fourier_features.hpp"
#include "learnware/spec/private_queries.hpp"
#include "numerics/discrete_gaussian.hpp"
#include "numerics/large_algebra.hpp"
#include "support/packet.hpp"
#include "support/random.hpp"

namespace hetra::learnware {
namespace {

// The queries' shares of the budget. The histograms set the scales, on which all else rests.
constexpr double kCountShare = 0.03;
constexpr double kHistogramShare = 0.62;
constexpr double kFeatureShare = 1 - kCountShare - kHistogramShare;
constexpr Index kPrivateFrequencies = 64;
constexpr Index kPoolRows = 8000;
constexpr Index kLeastSyntheticRows = 50;
constexpr Index kMostSyntheticRows = 4000;
// A bin shows that it has rows only if its count is so many deviations of the noise.
constexpr double kEvident = 3;

/// Answers queries for all ranks.
class Curator {
 public:
  Curator(Communicator& ranks, Guarantee guarantee)
      : ranks_(ranks), rho_(concentrated_budget(guarantee.epsilon, guarantee.delta)) {}

  [[nodiscard]] double deviation(double squared_sensitivity, double share) const {
    return std::sqrt(static_cast<double>(noise_variance(squared_sensitivity, share * rho_)));
  }

  std::vector<double> release(std::vector<double> sums, double squared_sensitivity, double share) {
    const std::uint64_t variance = noise_variance(squared_sensitivity, share * rho_);
    for (double& sum : sums) sum += ranks_.rank() == 0 ? static_cast<double>(noise_(variance)) : 0;
    ranks_.sum(sums);
    return sums;
  }

 private:
  Communicator& ranks_;
  double rho_;
  DiscreteGaussian noise_;
};

/// Where the bounds are whole numbers and near, whole numbers fall on knots.
std::vector<double> even_knots(double low, double high, Index steps) {
  const double range = high - low;
  if (low == std::floor(low) && high == std::floor(high) && range <= 2 * static_cast<double>(steps))
    steps = static_cast<Index>(range * std::max(1.0, std::floor(static_cast<double>(steps) / range)));
  std::vector<double> knots(steps + 1);
  for (Index k = 0; k <= steps; ++k)
    knots[k] = low + range * static_cast<double>(k) / static_cast<double>(steps);
  return knots;
}

/// Gives the table the schema's names.
std::vector<BinnedColumn> lay_out(const Schema& schema, Index steps, Table& table) {
  std::vector<BinnedColumn> columns;
  for (const auto& [name, domain] : schema) {
    BinnedColumn column{std::ssize(table.columns), std::ssize(domain.levels), domain.numbers,
                        domain.numbers.size() == 2};
    if (column.is_continuous) column.knots = even_knots(domain.numbers[0], domain.numbers[1], steps);
    (domain.levels.empty() ? table.columns : table.categories).push_back(name);
    for (const std::string& level : domain.levels)
      table.columns.push_back(std::string(name).append("=").append(level));
    columns.push_back(std::move(column));
  }
  return columns;
}

/// The nearest counts that are not negative and have this total, as shares. Noise in empty bins would widen a
/// column, so a bin needs evidence if it is for blanks or other levels, and a number's needs some in its
/// surroundings.
std::vector<double> shares_of(std::span<const double> noisy, const BinnedColumn& column, double total,
                              double deviation) {
  std::vector counts(noisy.begin(), noisy.end());
  const Index plain = column.bins() - (column.levels > 0 ? 2 : 1);
  const Index fullest = std::max_element(noisy.begin(), noisy.begin() + plain) - noisy.begin();
  for (Index b = 0; b < column.bins(); ++b) {
    const double around = std::accumulate(noisy.begin() + std::max<Index>(b - 1, 0),
                                          noisy.begin() + std::min(b + 2, std::max(plain, b)), 0.0);
    const bool is_plausible = b < plain && (!column.is_continuous || around > kEvident * deviation);
    if (!is_plausible && b != fullest && noisy[b] <= kEvident * deviation) counts[b] = -HUGE_VAL;
  }
  std::vector sorted = counts;
  std::ranges::sort(sorted, std::greater());
  double cut = -HUGE_VAL;
  double sum = 0;
  for (std::size_t k = 0; k < sorted.size(); ++k)
    cut = std::max(cut, ((sum += sorted[k]) - total) / static_cast<double>(k + 1));
  for (double& count : counts) count = std::max(count - cut, 0.0) / total;
  // Where the noise is as large as the counts, the fullest bins are chance, and the bounds are all that is
  // known.
  const double drowned = std::pow(deviation * deviation * static_cast<double>(plain) / (total * total), 2);
  const double doubt = drowned / (drowned + 0.1);
  for (Index b = 0; b < column.bins() && doubt > 0.05; ++b)
    counts[b] = std::lerp(counts[b], b < plain ? 1 / static_cast<double>(plain) : 0, doubt);
  return counts;
}

/// So many places among the shares, at even steps through their running sum.
std::vector<Index> systematic_sample(std::span<const double> shares, Index count) {
  std::vector<Index> places(count);
  Index place = 0;
  double sum = shares[0];
  for (Index k = 0; k < count; ++k) {
    while (sum * static_cast<double>(count) < static_cast<double>(k) + 0.5 && place + 1 < std::ssize(shares))
      sum += shares[++place];
    places[k] = place;
  }
  return places;
}

/// A number is spread over its bin, but only towards bins that have rows too: a column of 0 and 1 stays so.
void draw_column(const BinnedColumn& column, std::span<const double> shares, Random& random, Matrix& pool) {
  auto bins = systematic_sample(shares, pool.rows());
  shuffle_items(bins, random);
  for (Index i = 0; i < pool.rows(); ++i) {
    const Index bin = bins[i];
    const auto cells = pool.row(i).subspan(column.first, std::max<Index>(1, column.levels));
    if (bin == column.bins() - 1) {
      std::ranges::fill(cells, NAN);
    } else if (column.levels > 0) {
      if (bin < column.levels) cells[bin] = 1;
    } else {
      const double shift = uniform(random, -0.5, 0.5);
      const Index next = std::clamp<Index>(bin + (shift < 0 ? -1 : 1), 0, std::ssize(column.knots) - 1);
      const bool spreads = column.is_continuous && shares[next] > 0;
      cells[0] = std::lerp(column.knots[bin], column.knots[next], spreads ? std::abs(shift) : 0);
    }
  }
}

/// Random features under scales that come from the pool, and so from the noisy histograms.
class Embedding {
 public:
  Embedding(const Job& job, const Table& pool, std::uint64_t seed)
      : job_(job),
        moments_(column_moments(filled_with_means(pool))),
        frequencies_(draw_frequencies(pool.columns, kPrivateFrequencies, seed)),
        gamma_(0.5 / static_cast<double>(source_columns(pool.columns, pool.categories).size())) {
    const auto category = match_categories(pool.columns, pool.categories);
    for (std::size_t j = 0; j < category.size(); ++j) {
      double& deviation = moments_.deviation[j];
      deviation = deviation == 0 ? HUGE_VAL : category[j] >= 0 ? std::sqrt(0.5) : deviation;
    }
  }

  [[nodiscard]] Matrix of(MatrixView rows) const {
    constexpr double kFarthest = 4;
    Matrix scaled = standardise(rows, moments_.mean, moments_.deviation);
    auto values = as_dense(scaled).array();
    values = values.isNaN().select(0, values.max(-kFarthest).min(kFarthest));
    return fourier_features(job_, scaled, frequencies_, gamma_);
  }

 private:
  const Job& job_;
  ColumnMoments moments_;
  Matrix frequencies_;
  double gamma_;
};

/// Weights in proportion to exp(features . tilt), where the tilt minimises
///   log sum exp(features . tilt) - target . tilt + slack |tilt|^2 / 2.
/// They have the most entropy of all that come as near to the target. Newton's steps are damped.
std::vector<double> tilted_weights(const Job& job, const Matrix& pool, const Eigen::VectorXd& target,
                                   double slack) {
  constexpr int kMostSteps = 30;
  const auto features = as_dense(pool);
  Eigen::VectorXd tilt = Eigen::VectorXd::Zero(target.size());
  std::vector<double> weights(pool.rows());
  for (int step = 0; step < kMostSteps; ++step) {
    job.pulse();
    Eigen::Map<Eigen::VectorXd>(weights.data(), pool.rows()) = features * tilt;
    normalise_logarithms(weights);
    const Eigen::VectorXd mean = features.transpose() * as_vector(weights);
    const Dense centred = features.rowwise() - mean.transpose();
    Dense hessian = large_gram(job, view_of(as_vector(weights).cwiseSqrt().asDiagonal() * centred));
    hessian.diagonal().array() += slack;
    const Eigen::VectorXd change = solve_general(hessian, mean - target + slack * tilt);
    const double largest = (centred * change).cwiseAbs().maxCoeff();
    if (largest < 0.01) break;
    tilt -= change / std::max(1.0, largest / 2);
  }
  return weights;
}

}  // namespace

Synthetic synthesise(const Context& context, TableView table, const SpecOptions& options) {
  require(table.values.location == Location::Host, "a private specification needs its rows in host memory");
  require_shape(table.values);
  require_names(table.columns, table.values.columns);
  Job job = Job::collective(context, {WorkKind::Maps});
  job.stage("noisy sums");
  const Guarantee guarantee = options.guarantee.value_or(Guarantee());
  const auto width = static_cast<double>(options.schema.size());
  require_agreement(job.ranks(), "guarantee", guarantee.epsilon, guarantee.delta, width);
  Curator curator(job.ranks(), guarantee);
  const double count =
      std::max(1.0, curator.release({static_cast<double>(table.values.rows)}, 1, kCountShare)[0]);

  // With so many bins, rows that fill a third of the range are evident in each.
  const double deviation = curator.deviation(width, kHistogramShare);
  Table pool;
  const auto columns =
      lay_out(options.schema, static_cast<Index>(std::clamp(count / deviation, 6.0, 256.0)), pool);
  const Matrix rows = align_columns(table, pool.columns);
  const auto counts = curator.release(histograms(rows, columns), width, kHistogramShare);
  pool.values = Matrix(kPoolRows, rows.columns());
  Random random = random_stream(options.seed, 1);
  Synthetic made{{pool.columns, Matrix(0, rows.columns()), pool.categories}, static_cast<Index>(count)};
  std::span rest(counts);
  auto name = options.schema.begin();
  for (const BinnedColumn& column : columns) {
    auto shares = shares_of(rest.first(column.bins()), column, count, deviation);
    // The reduction needs values in every column.
    constexpr double kMostBlank = 0.7;
    const double excess = std::max(0.0, shares.back() - kMostBlank);
    shares.back() -= excess;
    *std::max_element(shares.begin(), shares.end() - 1) += excess;
    draw_column(column, shares, random, pool.values);
    if (column.levels > 0 && shares[column.levels] > 0) made.partial_categories.push_back(name->first);
    rest = rest.subspan(column.bins());
    ++name;
  }

  const Embedding embedding(job, pool, options.seed);
  std::vector<double> sums(2 * kPrivateFrequencies);
  for (Index first = 0; first < rows.rows(); first += kPoolRows) {
    job.progress(first, rows.rows());
    add_features(embedding.of(MatrixView(rows).slice(first, std::min(kPoolRows, rows.rows() - first))), sums);
  }
  constexpr double kSensitivity = kFeatureUnit * kFeatureUnit;
  sums = curator.release(std::move(sums), kSensitivity, kFeatureShare);
  if (job.ranks().rank() > 0) return made;

  // The slack is the noise's variance over the variance that a feature's true mean may have.
  const double error = curator.deviation(kSensitivity, kFeatureShare) / kFeatureUnit / count;
  const auto weights = tilted_weights(job, embedding.of(pool.values), as_vector(sums) / kFeatureUnit / count,
                                      error * error * kPrivateFrequencies / 2 + 1e-4);
  const Index size = std::clamp(made.rows, std::max(kLeastSyntheticRows, 5 * options.min_support),
                                std::max(kMostSyntheticRows, 5 * options.min_support));
  made.table.values = select_rows(pool.values, systematic_sample(weights, size));
  return made;
}

}  // namespace hetra::learnware
