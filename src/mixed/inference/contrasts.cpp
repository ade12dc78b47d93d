// The variance v = l'C l of a contrast is itself estimated, with the variance sum_k (l'S_k l)^2 for the
// slopes S_k. Satterthwaite's degrees of freedom are those of a chi-square with that spread: 2 v^2 over that
// sum.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "hetra/inference.hpp"
#include "hetra/spelling.hpp"
#include "numerics/distributions.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

constexpr double kTail = 0.025;

/// The same contrasts, as rows, for the centred columns; and what the response's origin adds to each.
std::pair<Dense, VectorXd> for_centred(const FixedEffects& effects, Dense contrasts) {
  require(contrasts.cols() == std::ssize(effects.terms), "a contrast needs a weight for each term");
  const auto& [intercept, origin] = effects.centring;
  if (origin.empty()) return {contrasts, VectorXd::Zero(contrasts.rows())};
  const VectorXd on_intercept = contrasts.col(intercept);
  contrasts -= on_intercept.lazyProduct(as_vector(origin).head(contrasts.cols()).transpose());
  return {std::move(contrasts), origin.back() * on_intercept};
}

/// Most contrasts have few terms.
double quadratic_form(const Matrix& matrix, const VectorXd& weights) {
  double sum = 0;
  for (Index i = 0; i < weights.size(); ++i) {
    if (weights[i] != 0) sum += weights[i] * as_vector(matrix.row(i)).dot(weights);
  }
  return sum;
}

double satterthwaite(const FixedEffects& effects, const VectorXd& weights, double variance) {
  double spread = 0;
  for (const Matrix& slope : effects.slopes) spread += std::pow(quadratic_form(slope, weights) / variance, 2);
  return spread > 0 ? 2 / spread : HUGE_VAL;
}

/// Those of the F distribution whose mean is that of the mean of squared t statistics with these. If one of
/// them has no mean, they are 2.
double matched_freedom(std::span<const double> each) {
  const auto [least, most] = std::ranges::minmax(each);
  if (most <= least * (1 + 1e-3)) return least;
  if (least <= 2) return 2;
  double excess = 0;
  for (const double freedom : each) excess += 2 / (freedom - 2);
  return 2 + 2 * static_cast<double>(each.size()) / excess;
}

bool has_estimate(const Coefficient& coefficient) {
  return is_positive(coefficient.std_error) && std::isfinite(coefficient.estimate / coefficient.std_error);
}

Inference at_level(const Coefficient& coefficient, double tail) {
  const double estimate = coefficient.estimate;
  const double error = coefficient.adjusted_error();
  const double freedom = coefficient.degrees_of_freedom;
  require(freedom > 0, "the degrees of freedom must be positive");
  if (!has_estimate(coefficient)) return {NAN, NAN, NAN};
  const double half_width = error * student_upper_quantile(freedom, tail);
  return {estimate - half_width, estimate + half_width, p_value_of(coefficient)};
}

}  // namespace

double p_value_of(const Coefficient& coefficient) {
  if (!has_estimate(coefficient)) return NAN;
  const double t = std::min(std::abs(coefficient.estimate) / coefficient.adjusted_error(), 1e150);
  return f_upper_tail(t * t, 1, coefficient.degrees_of_freedom);
}

std::vector<double> adjusted(std::vector<double> p_values, Adjustment adjustment) {
  std::vector<std::pair<double, Index>> rising;
  for (Index k = 0; k < std::ssize(p_values); ++k) {
    if (!std::isnan(p_values[k])) rising.emplace_back(p_values[k], k);
  }
  std::ranges::sort(rising);
  const Index count = std::ssize(rising);
  double bound = adjustment == Adjustment::Holm ? 0 : 1;
  for (Index k = 0; adjustment == Adjustment::Holm && k < count; ++k)
    p_values[rising[k].second] = bound =
        std::clamp(static_cast<double>(count - k) * rising[k].first, bound, 1.0);
  for (Index k = count; adjustment == Adjustment::FalseDiscovery && k > 0; --k)
    p_values[rising[k - 1].second] = bound =
        std::min(bound, rising[k - 1].first * static_cast<double>(count) / static_cast<double>(k));
  return p_values;
}

Inference infer(const Coefficient& coefficient) { return at_level(coefficient, kTail); }

std::vector<Inference> infer(std::span<const Coefficient> contrasts, Adjustment adjustment, Index means) {
  const auto count = static_cast<double>(std::ranges::count_if(contrasts, has_estimate));
  std::vector<Inference> found;
  std::pair known{0.0, 0.0};  // degrees of freedom, and the range's quantile there
  for (const Coefficient& contrast : contrasts) {
    found.push_back(at_level(contrast, adjustment == Adjustment::Holm ? kTail / count : kTail));
    if (adjustment != Adjustment::Tukey || means <= 2 || !has_estimate(contrast)) continue;
    const auto [estimate, error, freedom, inflation] = contrast;
    if (!(std::abs(1 / freedom - 1 / known.first) < 1e-6))
      known = {freedom, range_upper_quantile(means, freedom, 2 * kTail)};
    const double unit = inflation * error / std::sqrt(2.0);
    found.back() = {estimate - known.second * unit, estimate + known.second * unit,
                    range_upper_tail(std::abs(estimate) / unit, means, freedom)};
  }
  std::vector<double> p_values(found.size());
  std::ranges::transform(found, p_values.begin(), &Inference::p_value);
  p_values = adjusted(std::move(p_values), adjustment);
  for (std::size_t k = 0; k < found.size(); ++k) found[k].p_value = p_values[k];
  return found;
}

Coefficient FixedEffects::contrast(std::span<const double> weights) const {
  const auto [row, shift] = for_centred(*this, as_vector(weights).transpose());
  const VectorXd own = row.row(0);
  const double variance = quadratic_form(covariance, own);
  const double estimate = own.dot(as_vector(estimates)) + shift[0];
  if (!(variance > 0)) return {estimate, NAN};
  return {estimate, std::sqrt(variance), satterthwaite(*this, own, variance),
          adjusted.rows() > 0 ? std::sqrt(std::max(1.0, quadratic_form(adjusted, own) / variance)) : 1};
}

FTest FixedEffects::test(const Matrix& contrasts) const {
  auto [rows, values] = for_centred(*this, as_dense(contrasts));
  values += rows.lazyProduct(as_vector(estimates));
  const Dense spread = sandwich(rows, as_dense(adjusted.rows() > 0 ? adjusted : covariance));
  const PartialInverse precision = invert_independent(spread, spread.diagonal());
  FTest found{.df = rows.rows() - std::ssize(precision.dependent)};
  if (found.df == 0) return found;
  const double chi_square = values.dot(precision.inverse.lazyProduct(values));
  if (!slopes.empty()) {
    const Dense independent = product(spectrum(spread).vectors.rightCols(found.df).transpose(), rows);
    std::vector<double> each(found.df);
    for (Index k = 0; k < found.df; ++k)
      each[k] = satterthwaite(*this, independent.row(k), quadratic_form(covariance, independent.row(k)));
    found.denominator_df = matched_freedom(each);
  }
  found.f_value = chi_square / static_cast<double>(found.df);
  if (is_nonnegative(chi_square)) found.p_value = f_upper_tail(chi_square, found.df, found.denominator_df);
  return found;
}

Matrix FixedEffects::raw_covariance() const {
  const Dense identity = Dense::Identity(covariance.rows(), covariance.rows());
  return to_matrix(sparse_sandwich(for_centred(*this, identity).first, as_dense(covariance)));
}

void FixedEffects::validate() const {
  const Index count = std::ssize(terms);
  const auto is_square = [&](const Matrix& matrix) {
    return matrix.rows() == count && matrix.columns() == count;
  };
  require(std::ssize(estimates) == count && is_square(covariance) &&
              (adjusted.rows() == 0 || is_square(adjusted)) && std::ranges::all_of(slopes, is_square),
          "each fixed effect needs an estimate, and covariances with all others");
  require(centring.origin.empty() || (std::ssize(centring.origin) == count + 1 && centring.intercept >= 0 &&
                                      centring.intercept < count),
          "centred fixed effects need an origin each, and an intercept");
}

LikelihoodRatio likelihood_ratio_test(const Likelihoods& one, const Likelihoods& other, double dispersion) {
  // Each fit is within about 1e-5 of its maximum.
  constexpr double kRounding = 1e-3;
  require(one.parameters > 0 && other.parameters > 0,
          fmt::format("subgroups that a search chose have no chi-square test; fit both models with {}",
                      spelt("max-subgroups", "1")));
  require(
      one.rows == other.rows,
      fmt::format("the fits differ in their rows: {} and {}. Leave out of both the rows that either drops",
                  one.rows, other.rows));
  require(std::abs(one.response_squares - other.response_squares) <= 1e-10 * one.response_squares,
          "the fits differ in their rows, their weights or their offset");
  require(
      !std::isnan(one.maximum + other.maximum),
      fmt::format("REML likelihoods cannot be compared; fit both models with {}", spelt("likelihood", "ml")));
  const auto& [smaller, larger] =
      one.parameters <= other.parameters ? std::tie(one, other) : std::tie(other, one);
  const Index df = larger.parameters - smaller.parameters;
  // Two approximations of one kind have much the same error, and two of different kinds do not.
  const auto maximum = [&](const Likelihoods& own) {
    return one.nodes == other.nodes || std::isnan(own.finer) ? own.maximum : own.finer;
  };
  const double chi_square = 2 * (maximum(larger) - maximum(smaller)) / dispersion;
  const double error = 2 * std::hypot(one.error, other.error) / dispersion;
  require(df > 0 && chi_square > -kRounding - 5 * error,
          "neither model contains the other; compare their aic or bic");
  return {std::max(chi_square, 0.0), df, f_upper_tail(std::max(chi_square, 0.0), df, HUGE_VAL), error};
}

}  // namespace hetra::diffs
