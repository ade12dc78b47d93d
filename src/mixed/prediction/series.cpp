#include "mixed/prediction/series.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "mixed/model/nuisance.hpp"
#include "mixed/model/observations.hpp"
#include "shared/row_tasks.hpp"

namespace hetra::diffs {

std::vector<Matrix> series_of(const Sums& sums, std::span<const LevelEffects> factors,
                              const Nuisance& nuisance) {
  const Observations& kept = sums.kept;
  const auto known = known_parts(factors, kept);
  const auto weights = noise_weights(kept, nuisance);
  const GroupedRows grouped(kept.domains.of_row, sums.size(), kept.times);
  std::vector<Matrix> all;
  for (Index domain = 0; domain < sums.size(); ++domain) {
    Matrix& series = all.emplace_back(std::ssize(grouped[domain]), sums.width() + (weights.empty() ? 1 : 2));
    for (Index k = 0; k < series.rows(); ++k) {
      const Index i = grouped[domain][k];
      series(k, 0) = kept.times[i];
      std::ranges::copy(kept.rows.row(i), &series(k, 1));
      series(k, sums.width()) -= known[i];
      if (!weights.empty()) series.row(k).back() = weights[i];
    }
  }
  return all;
}

Matrix merged(const Matrix& one, const Matrix& other, const Terms& terms, const std::string& domain) {
  Matrix all(one.rows() + other.rows(), std::max(one.columns(), other.columns()));
  for (Index i = 0, j = 0; i + j < all.rows();) {
    const Index at = i + j;
    const bool takes_first = j == other.rows() || (i < one.rows() && one(i, 0) < other(j, 0));
    if (all.columns() > terms.size() + 2) all.row(at).back() = 1;
    std::ranges::copy(takes_first ? one.row(i++) : other.row(j++), all.row(at).begin());
    if (at > 0 && all(at - 1, 0) == all(at, 0))
      throw DataError(fmt::format("domain '{}' has two rows at the time {}", domain, all(at, 0)));
  }
  return all;
}

Dense whitened_gram(const Matrix& series, const Terms& terms, const Centring& centring,
                    const SerialCorrelation& correlation) {
  const Index count = series.rows();
  Dense rows = as_dense(series).middleCols(1, terms.size() + 1);
  if (!centring.origin.empty()) rows.rowwise() -= as_vector(centring.origin).transpose();
  const Eigen::VectorXd times = as_dense(series).col(0);
  std::vector<double> weights(count);
  for (Index i = 0; i < count; ++i) weights[i] = weight_of(series, i, terms);
  const Index start = 0;
  const std::vector<backend::Place> level_of(count);
  Dense whitened(count, rows.cols());
  std::vector<double> unused(count);
  const backend::WhitenRows task{
      {.starts = &start, .level_of = level_of.data(), .dense = {rows.data(), count, rows.cols()}},
      weights.data(),
      nullptr,
      times.data(),
      1 / correlation.time,
      {whitened.data(), count, rows.cols()},
      {},
      unused.data(),
      correlation.step};
  for (Index i = 0; i < count; ++i) task(i, 0);
  return product(whitened.transpose(), whitened);
}

}  // namespace hetra::diffs
