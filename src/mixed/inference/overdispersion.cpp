#include "mixed/inference/overdispersion.hpp"

#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

using backend::PearsonSquares;

// Below this, a test at 5% rejects under 6.2% of the time.
constexpr double kOverdispersed = 1.1;
constexpr double kDispersionZ = 2;

bool can_be_overdispersed(Communicator& ranks, const Sums& sums) {
  const FamilyTraits& family = sums.family();
  if (!family.has_trials) return family.is_count && !family.has_dispersion;
  // A row of one trial cannot show it.
  const MatrixView response = last_column(sums.kept.rows);
  Index partial = 0;
  for (Index i = 0; i < response.rows; ++i)
    partial += static_cast<Index>(response(i, 0) * (1 - response(i, 0)) > 0);
  return ranks.total(partial) > 0;
}

/// By least squares, in which each row counts by the precision that the last round gives it. `share` is what
/// the coefficients leave of the rows' degrees of freedom.
Overdispersion fit_excess(Communicator& ranks, const Dense& rows, double share, double pearson) {
  constexpr int kRounds = 6;
  Overdispersion found{pearson - 1, 0, pearson};
  for (int round = 0; round < kRounds; ++round) {
    Eigen::Matrix3d sums = Eigen::Matrix3d::Zero();
    for (Index i = 0; i < rows.rows(); ++i) {
      if (rows(i, PearsonSquares::kSpread) == 0) continue;
      const double weight = rows(i, PearsonSquares::kWeight);
      const double freedom = share * rows(i, PearsonSquares::kFreedom);
      const Eigen::Vector3d row =
          Eigen::Vector3d(freedom, freedom * weight, rows(i, PearsonSquares::kSquare) - freedom) /
          (1 + found.linear + found.quadratic * weight);
      sums += row * row.transpose() / rows(i, PearsonSquares::kSpread);
    }
    ranks.sum(std::span(sums.data(), 9));
    const double slope = sums(0, 1) / sums(0, 0);
    const double rest = sums(1, 1) - slope * sums(0, 1);
    const double quadratic = rest > 1e-8 * sums(1, 1) ? (sums(1, 2) - slope * sums(0, 2)) / rest : 0;
    found.quadratic = std::clamp(quadratic, 0.0, std::max(0.0, sums(1, 2) / sums(1, 1)));
    found.linear = std::max(0.0, sums(0, 2) / sums(0, 0) - slope * found.quadratic);
  }
  // The excess may lie in a few rows of tiny means, which these weights pass over.
  return found ? found : Overdispersion{pearson - 1, 0, pearson};
}

/// `factors` has each row's e.
Dense excess_of(MixedLikelihood& likelihood, const Dense& covariance, const Eigen::VectorXd& factors) {
  const ResidentRows& rows = likelihood.rows();
  const NormalEquations& equations = likelihood.equations();
  const Index count = factors.size();
  const Eigen::VectorXd squares = factors.cwiseAbs2();
  const Buffer<double> staged(rows.backend(), std::span(squares.data(), count));
  const auto beside_effects = [&](Buffer<double> weighted) {
    for (int pass = 0; pass < 2; ++pass)
      weighted = rows.less_weighted(weighted.data(), {}, equations.solve(weighted.data(), nullptr).data());
    return weighted;
  };
  Dense half = Dense::Zero(covariance.rows(), covariance.rows());
  for (Index k = 0; k < covariance.rows(); ++k) {
    likelihood.job().pulse();
    if (covariance(k, k) == 0) continue;
    const Buffer<double> column = beside_effects(rows.less_weighted(nullptr, -covariance.row(k), nullptr));
    Buffer<double> scaled(rows.backend(), count);
    run(rows.backend(),
        backend::ReweighRows{column.rows(1), {.weights = staged.data()}, {scaled.data(), count, 1}}, count);
    half.row(k) = equations.coefficient_scores(beside_effects(std::move(scaled)).data());
  }
  const Dense excess = product(half, covariance);
  return (excess + Dense(excess.transpose())) / 2;
}

}  // namespace

bool is_overdispersed(const double* sums, Index coefficients) {
  const double freedom = sums[PearsonSquares::kFreedom] - static_cast<double>(coefficients);
  const double squares = sums[PearsonSquares::kSquare];
  return freedom >= 1 && squares >= kOverdispersed * freedom &&
         squares - freedom >= kDispersionZ * std::sqrt(sums[PearsonSquares::kSpread]);
}

void measure_overdispersion(MixedLikelihood& likelihood, Estimate& estimate, Estimates& estimates) {
  Communicator& ranks = likelihood.job().ranks();
  if (!can_be_overdispersed(ranks, likelihood.sums())) return;
  const ResidentRows& rows = likelihood.rows();
  const Index count = rows.design().size();
  likelihood.equations().invert(nullptr);
  const Buffer<double> squares(rows.backend(), PearsonSquares::kColumns * count);
  run(rows.backend(),
      PearsonSquares{rows.outcomes(),
                     rows.expansions().predictors,
                     likelihood.equations().row_variances(nullptr).data(),
                     {squares.data(), count, PearsonSquares::kColumns}},
      count);
  Eigen::VectorXd sums = column_sums(rows.backend(), squares.rows(PearsonSquares::kColumns));
  ranks.sum(std::span(sums.data(), sums.size()));
  const double freedom = sums[PearsonSquares::kFreedom] - static_cast<double>(estimates.coefficients);
  if (freedom < 1) return;
  const double pearson = sums[PearsonSquares::kSquare] / freedom;
  estimates.dispersion = pearson;
  if (!is_overdispersed(sums.data(), estimates.coefficients)) return;
  const Dense each = fetched(rows.backend(), squares.rows(PearsonSquares::kColumns));
  const Overdispersion found = fit_excess(ranks, each, freedom / sums[PearsonSquares::kFreedom], pearson);
  estimates.nuisance.overdispersion = found;
  estimate.excess = excess_of(likelihood, estimate.covariance,
                              found.linear + found.quadratic * each.col(PearsonSquares::kWeight).array());
}

}  // namespace hetra::diffs
