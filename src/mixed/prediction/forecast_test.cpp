#include "mixed/prediction/forecast_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "mixed/prediction/model.hpp"
#include "mixed/prediction/series.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

constexpr double kMissedShare = 0.05;
// In standard errors among the domains, whose rows miss together.
constexpr double kBeyondChance = 2;
// Of a domain's last fifth, evenly spread; more would add little, as they are correlated.
constexpr Index kMostForecasts = 32;

Index earlier_rows(Index rows) { return rows < 3 ? rows : rows - std::max<Index>(1, (rows + 2) / 5); }

}  // namespace

double forecast_widening(Communicator& ranks, const DomainSet& domains, const Fit& fit) {
  const Sums& sums = *domains.sums;
  Model model = model_without_domains(sums.terms, fit);
  const auto series = series_of(sums, std::exchange(model.factors, {}));
  for (const Index i : domains.chosen) {
    model.domains.push_back(sums.names[i]);
    model.subgroup_of.push_back(fit.subgroup_of[i]);
    add_series(model, Matrix(MatrixView(series[i]).slice(0, earlier_rows(series[i].rows()))),
               std::ssize(model.domains) - 1);
  }
  Predictor predictor(std::move(model));
  std::vector<double> errors;  // in half widths of their intervals
  std::array<double, 2>
      excess{};  // the sums of each domain's misses beyond the expected, and of their squares
  for (Index s = 0; s < domains.size(); ++s) {
    const Matrix& rows = series[domains.chosen[s]];
    const Index first = earlier_rows(rows.rows());
    double own = 0;
    for (Index i = rows.rows() - 1; i >= first; i -= backend::ceil_div(rows.rows() - first, kMostForecasts)) {
      const auto row = rows.row(i);
      const Prediction found =
          predictor.predict(domains.name(s), row.subspan(1, sums.terms.size()),
                            {.time = row.front(), .weight = weight_of(rows, i, sums.terms)});
      errors.push_back(std::abs(row[sums.width()] - found.value) / (found.upper - found.value));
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

}  // namespace hetra::diffs
