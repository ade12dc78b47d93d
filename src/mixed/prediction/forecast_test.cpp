#include "mixed/prediction/forecast_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "mixed/model/nuisance.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/prediction/model.hpp"
#include "mixed/prediction/series.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

constexpr double kMissedShare = 0.05;
// In standard errors among the domains, whose rows miss together.
constexpr double kBeyondChance = 2;
// Of a domain's last third, evenly spread; more would add little, as they are correlated.
constexpr Index kMostForecasts = 32;
// Of a term that orders the rows, the share that may equal the row before.
constexpr double kMostRepeats = 0.2;

Index earlier_rows(Index rows) { return rows < 3 ? rows : rows - std::max<Index>(1, (rows + 1) / 3); }

Matrix earlier_part(const Matrix& series) {
  return Matrix(MatrixView(series).slice(0, earlier_rows(series.rows())));
}

/// The fit has seen the last rows, and has taken in what the domains share of their surprise. So its
/// coefficients and the scale of its variances are estimated again from the earlier rows, by generalised
/// least squares.
void refit(Communicator& ranks, Model& model, std::span<const Matrix> series) {
  const Index count = model.terms.size();
  const Index q = std::ssize(model.terms.varying);
  const Dense ratio = as_dense(model.variances.effect_covariance) / model.variances.noise;
  Dense total = Dense::Zero(count + 1, count + 1);
  Index rows = 0;
  for (const Matrix& own : series) {
    const Dense gram = whitened_gram(earlier_part(own), model.terms, model.centring, model.correlation);
    const Dense products = gram.middleRows(count - q, q);
    const Dense inner = product(products.middleCols(count - q, q), ratio) + Dense::Identity(q, q);
    total += gram - product(products.transpose(), product(ratio, solve_general(inner, products)));
    rows += earlier_rows(own.rows());
  }
  ranks.sum(std::span(total.data(), total.size()));
  Model::Subgroup& fitted = model.subgroups[0];
  const Eigen::VectorXd is_free = (as_dense(fitted.covariance).diagonal().array() > 0).cast<double>();
  const Dense normal = sandwich(is_free.asDiagonal(), total.topLeftCorner(count, count));
  const PartialInverse found = invert_independent(normal, normal.diagonal());
  const Eigen::VectorXd coefficients = found.inverse.lazyProduct(total.col(count).head(count));
  const auto freedom = static_cast<double>(ranks.total(rows) - count + std::ssize(found.dependent));
  const double noise = (total(count, count) - coefficients.dot(total.col(count).head(count))) / freedom;
  // The earlier rows may lack a level, or be too few.
  if (static_cast<double>(count - std::ssize(found.dependent)) < is_free.sum() || freedom <= 0 ||
      !(noise > 1e-3 * model.variances.noise))
    return;
  std::ranges::copy(coefficients, fitted.coefficients.begin());
  fitted.covariance = to_matrix(noise * found.inverse);
  model.variances = {noise, to_matrix(noise * ratio)};
}

/// `model` has no domain yet, and the series are as `series_of` gives them.
double widening_of(Communicator& ranks, Model model, std::span<const Matrix> series,
                   std::vector<Index> subgroup_of) {
  model.factors.clear();
  model.elsewhere = {};
  model.outliers.clear();
  if (model.subgroups.size() == 1) refit(ranks, model, series);
  model.subgroup_of = std::move(subgroup_of);
  for (const Matrix& rows : series) {
    model.domains.push_back(std::to_string(model.domains.size()));
    add_series(model, earlier_part(rows), std::ssize(model.domains) - 1);
  }
  if (!model.correlation) model.series.clear();
  Predictor predictor(std::move(model));
  const Terms& terms = predictor.model().terms;
  std::vector<double> errors;  // in half widths of their intervals
  // The sums of each domain's misses beyond the expected, and of their squares.
  std::array<double, 2> excess{};
  for (Index s = 0; s < std::ssize(series); ++s) {
    const Matrix& rows = series[s];
    const Index first = earlier_rows(rows.rows());
    double own = 0;
    for (Index i = rows.rows() - 1; i >= first; i -= backend::ceil_div(rows.rows() - first, kMostForecasts)) {
      const auto row = rows.row(i);
      const Prediction found = predictor.predict(predictor.model().domains[s], row.subspan(1, terms.size()),
                                                 {.time = row.front(), .weight = weight_of(rows, i, terms)});
      errors.push_back(std::abs(row[terms.size() + 1] - found.value) / (found.upper - found.value));
      own += static_cast<double>(errors.back() > 1) - kMissedShare;
    }
    excess = {excess[0] + own, excess[1] + own * own};
  }
  ranks.sum(excess);
  if (excess[0] <= kBeyondChance * std::sqrt(excess[1])) return 1;
  errors = joined(ranks, errors);
  std::ranges::sort(errors);
  return std::max(1.0,
                  errors[static_cast<std::size_t>((1 - kMissedShare) * static_cast<double>(errors.size()))]);
}

/// Kept rows are taken without the further factors' effects.
RowSample own_sample(const Sums& sums, const Fit& fit) {
  const Observations& kept = sums.kept;
  if (sums.structure.plan(false, !kept.factors.empty()).is_direct()) return sums.sample;
  const auto weights = noise_weights(kept, fit.nuisance);
  const auto known = known_parts(fit.factors, kept);
  const GroupedRows grouped(kept.domains.of_row, sums.size());
  RowSample sample;
  for (Index domain = 0; domain < sums.size(); ++domain) {
    sample.add(sums.names[domain], std::ssize(grouped[domain]), sums.width(),
               [&](Index k, std::span<double> row) {
                 const Index i = grouped[domain][k];
                 std::ranges::copy(kept.rows.row(i), row.begin());
                 row[sums.width() - 1] -= known[i];
                 row.back() = weights.empty() ? 1 : weights[i];
               });
  }
  return sample;
}

/// Of all ranks, and only of the domains that have rows to forecast.
std::vector<RowSample::Domain> whole_sample(Communicator& ranks, const RowSample& own, Index width) {
  std::vector<std::uint64_t> keys;
  std::vector<Index> counts;  // of the rows that each has, and that it has seen
  std::vector<double> cells;
  for (const auto& [key, domain] : own.domains) {
    keys.push_back(key);
    counts.insert(counts.end(), {domain.rows.rows(), domain.seen});
    std::ranges::copy(cells_of(domain.rows), std::back_inserter(cells));
  }
  keys = joined(ranks, keys);
  counts = joined(ranks, counts);
  cells = joined(ranks, cells);
  std::map<std::uint64_t, RowSample::Domain> all;
  const double* next = cells.data();
  for (std::size_t s = 0; s < keys.size(); ++s) {
    auto& domain = all.try_emplace(keys[s], RowSample::Domain{Matrix(0, width + 1)}).first->second;
    for (Index k = 0; k < counts[2 * s]; ++k)
      domain.rows.append_row(std::span(std::exchange(next, next + width + 1), width + 1));
    domain.seen += counts[2 * s + 1];
  }
  while (all.size() > RowSample::kMostDomains) all.erase(std::prev(all.end()));
  std::vector<RowSample::Domain> chosen;
  for (auto& [key, domain] : all) {
    if (earlier_rows(domain.rows.rows()) < domain.rows.rows()) chosen.push_back(std::move(domain));
  }
  return chosen;
}

std::vector<Index> order_by(const Matrix& rows, Index term) {
  std::vector<Index> order(rows.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](Index i) { return std::pair(rows(i, term), rows(i, rows.columns() - 2)); });
  return order;
}

/// Of those that seldom repeat within a domain, or -1. Of equals it is the last, since time usually varies.
Index ordering_term(std::span<const RowSample::Domain> domains, const Fit& fit, Index terms) {
  Eigen::VectorXd to_residual = Eigen::VectorXd::Unit(terms + 2, terms);
  for (Index k = 0, p = std::ssize(fit.global); k < terms; ++k)
    to_residual[k] = -(k < p ? fit.global[k] : fit.subgroups[0].coefficients[k - p]).estimate;
  Eigen::ArrayXd changes = Eigen::ArrayXd::Zero(terms);
  Eigen::ArrayXd repeats = changes;
  double pairs = 0;
  for (const auto& [rows, seen, stride] : domains) {
    const Eigen::VectorXd residuals = as_dense(rows).lazyProduct(to_residual);
    pairs += static_cast<double>(rows.rows() - 1);
    for (Index term = 0; term < terms; ++term) {
      const auto order = order_by(rows, term);
      for (std::size_t k = 1; k < order.size(); ++k) {
        changes[term] += std::pow(residuals[order[k]] - residuals[order[k - 1]], 2);
        repeats[term] += static_cast<double>(rows(order[k], term) == rows(order[k - 1], term));
      }
    }
  }
  Index best = -1;
  for (Index term = 0; term < terms; ++term) {
    if (repeats[term] < kMostRepeats * pairs && (best < 0 || changes[term] <= changes[best])) best = term;
  }
  return best;
}

}  // namespace

Forecasts test_forecasts(Communicator& ranks, const DomainSet& domains, const Fit& fit) {
  const Sums& sums = *domains.sums;
  if (fit.correlation) {
    return {widening_of(ranks, model_without_domains(sums.terms, fit),
                        picked(series_of(sums, fit.factors, fit.nuisance), domains.chosen),
                        picked(fit.subgroup_of, domains.chosen))};
  }
  // A domain's mean is known from its products with the intercept.
  if (sums.intercept < sums.global()) return {};
  const auto sample = whole_sample(ranks, own_sample(sums, fit), sums.width());
  const Index term = ordering_term(sample, fit, sums.terms.size());
  if (term < 0) return {};
  std::vector<Matrix> series;
  series.reserve(sample.size());
  std::array<double, 2> reach{};  // the sums of the ranges, and of the gaps in them
  for (const auto& [rows, seen, stride] : sample) {
    const auto order = order_by(rows, term);
    Matrix& own = series.emplace_back(rows.rows(), rows.columns() + 1);
    for (Index k = 0; k < rows.rows(); ++k) {
      own(k, 0) = static_cast<double>(k);
      std::ranges::copy(rows.row(order[k]), &own(k, 1));
    }
    reach[0] += 2 * (rows(order.back(), term) - as_dense(rows).col(term).mean());
    reach[1] += static_cast<double>(seen * (rows.rows() - 1)) / static_cast<double>(rows.rows());
  }
  Communicator alone;
  const double widening = widening_of(alone, model_without_domains(sums.terms, fit), series,
                                      std::vector<Index>(series.size(), -1));
  return widening > 1 ? Forecasts{widening, term, reach[0] / reach[1]} : Forecasts();
}

}  // namespace hetra::diffs
