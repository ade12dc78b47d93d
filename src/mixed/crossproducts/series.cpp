#include "mixed/crossproducts/series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mixed/crossproducts/segment_grams.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// Finite, so that a product with it is a number.
constexpr double kEndlessGap = 1e150;

Matrix first_spacer(Index width) {
  Matrix rows(1, width + 1);
  rows(0, 0) = kEndlessGap;
  return rows;
}

/// Each row as its gap to the next, and its centred values.
void append_with_gaps(const Matrix& ordered, const Centring& centring, Matrix& rows) {
  for (Index i = 0; i < ordered.rows(); ++i) {
    rows.append_row(ordered.row(i));
    const auto added = rows.row(rows.rows() - 1);
    added[0] = i + 1 < ordered.rows() ? ordered(i + 1, 0) - ordered(i, 0) : kEndlessGap;
    for (std::size_t j = 0; j < centring.origin.size(); ++j) added[1 + j] -= centring.origin[j];
  }
}

backend::Decorrelate decorrelation(const Matrix& rows, double correlation_time) {
  return {static_cast<int>(rows.columns() - 1), 1 / correlation_time};
}

std::vector<Index> time_order(const Matrix& series) {
  std::vector<Index> order(series.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return series(i, 0); });
  return order;
}

std::optional<double> first_repeat(const Matrix& series, std::span<const Index> order) {
  const auto repeat = std::ranges::adjacent_find(order, {}, [&](Index i) { return series(i, 0); });
  return repeat == order.end() ? std::nullopt : std::optional(series(*repeat, 0));
}

}  // namespace

std::optional<RepeatedTime> Summaries::repeated_time() const {
  for (std::size_t i = 0; i < sums().series.size(); ++i) {
    const Matrix& series = sums().series[i];
    if (const auto time = first_repeat(series, time_order(series))) return RepeatedTime{names()[i], *time};
  }
  return std::nullopt;
}

Matrix in_time_order(const Matrix& series, const std::string& domain) {
  const auto order = time_order(series);
  if (const auto time = first_repeat(series, order))
    throw DataError(fmt::format("domain '{}' has two rows at the time {}", domain, *time));
  Matrix ordered(0, series.columns());
  ordered.reserve_rows(series.rows());
  for (const Index i : order) ordered.append_row(series.row(i));
  return ordered;
}

Dense decorrelated_gram(const Matrix& ordered, const Centring& centring, double correlation_time) {
  Matrix rows = first_spacer(ordered.columns() - 1);
  append_with_gaps(ordered, centring, rows);
  const auto task = decorrelation(rows, correlation_time);
  Dense independent(ordered.rows(), task.values);
  for (Index i = 0; i < ordered.rows(); ++i) {
    task.run<backend::ScalarMath, backend::Alone, double>({}, 0, rows.row(i).data(), nullptr,
                                                          independent.row(i).data());
  }
  return product(independent.transpose(), independent);
}

Series::Series(const Job& job, backend::Backend& backend, DomainSet domains)
    : job_(job),
      backend_(backend),
      domains_(std::move(domains)),
      rows_(first_spacer(domains_.sums->width())),
      intercept_(varying_intercept(*domains_.sums, domains_.total(job.ranks()),
                                   job.ranks().total(domains_.rows()))) {
  const Sums& sums = *domains_.sums;
  job.require_memory(size_product(domains_.rows(), rows_.columns(), sizeof(double)),
                     "putting the rows in time order");
  rows_.reserve_rows(domains_.rows() + 1);
  for (const Index i : domains_.chosen) {
    append_with_gaps(in_time_order(sums.series[i], sums.names[i]), sums.centring, rows_);
    offsets_.push_back(rows_.rows() - 1);
  }
}

double Series::typical_gap() const {
  std::vector<double> medians;
  for (Index s = 0; s < domains_.size(); ++s) {
    std::vector<double> gaps;
    for (Index i = offsets_[s] + 1; i < offsets_[s + 1]; ++i) gaps.push_back(rows_(i, 0));
    if (!gaps.empty()) medians.push_back(median(std::move(gaps)));
  }
  medians = joined(job_.ranks(), medians);
  return medians.empty() ? 0 : median(std::move(medians));
}

Sums Series::decorrelated(double correlation_time) const {
  const Sums& given = *domains_.sums;
  Sums sums{.terms = given.terms,
            .grams = Matrix(domains_.size(), given.grams.columns()),
            .centring = given.centring,
            .log_determinants = std::vector<double>(domains_.size()),
            .intercept = intercept_};
  for (Index s = 0; s < domains_.size(); ++s) {
    sums.names.push_back(domains_.name(s));
    sums.rows.push_back(offsets_[s + 1] - offsets_[s]);
    for (Index i = offsets_[s] + 1; i < offsets_[s + 1]; ++i) {
      const double innovation = -std::expm1(-2 * rows_(i, 0) / correlation_time);
      sums.log_determinants[s] += std::log(std::max(innovation, backend::Decorrelate::kLeastInnovation));
    }
  }
  const auto task = decorrelation(rows_, correlation_time);
  const auto stage = [&](backend::Backend& backend, Index first, Index count) {
    StagedRows part;
    const auto& input = part.input.emplace(backend, MatrixView(rows_).slice(first, count + 1));
    const auto& result = part.result.emplace(backend, count * task.values);
    backend.map_domains(task, {input.data(), count, rows_.columns()}, result.data());
    part.rows = result.rows(task.values);
    return part;
  };
  Index done = 0;
  sum_segments(job_, backend_, {task.values, Location::Host, stage}, offsets_, done,
               [&](Index s, Index /*rows*/, std::span<const double> gram) { sums.add_square(s, gram); });
  return sums;
}

Folds Series::decorrelated_folds(double correlation_time) const {
  const auto task = decorrelation(rows_, correlation_time);
  Folds folds;
  for (Index s = 0; s < domains_.size(); ++s) {
    if (!domains_.sums->folds.domains.contains(domains_.name(s))) continue;
    Matrix independent(offsets_[s + 1] - offsets_[s], task.values);
    job_.host().map_domains(task, {rows_.row(offsets_[s]).data(), independent.rows(), rows_.columns()},
                            independent.data());
    const std::array<Index, 2> offsets{0, independent.rows()};
    folds.add(job_, MatrixView(independent), {{}, offsets, std::span(&domains_.name(s), 1)}, {},
              Folds::Dealing::InTurn);
  }
  return folds;
}

}  // namespace hetra::diffs
