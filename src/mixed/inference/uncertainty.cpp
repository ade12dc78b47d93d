#include "mixed/inference/uncertainty.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/inference/nuisance_estimates.hpp"
#include "mixed/model/observations.hpp"
#include "numerics/distributions.hpp"

namespace hetra::diffs {
namespace {

// A result has no estimate if it changes by this share along a direction that the data leave open.
constexpr double kArbitrary = 0.02;
// A few large levels may hold all that is known of a small variance, so its upper bound counts on no more.
constexpr double kFewLevels = 10;

/// The places of the sparse categories' coefficients, one category after another.
std::vector<Index> sparse_places(const MixedLikelihood& likelihood) {
  std::vector<Index> places;
  const auto& factors = likelihood.sums().kept.factors;
  for (Index t = 1; t <= std::ssize(factors) && !likelihood.is_direct(); ++t) {
    if (factors[t - 1].is_random()) continue;
    const Index first = likelihood.rows().design().first_coefficient(t);
    for (Index k = 0; k < std::ssize(factors[t - 1].levels.names); ++k) places.push_back(first + k);
  }
  return places;
}

/// Each subgroup's covariance of `FixedEffects`, and last the variances of the sparse coefficients.
Watched covariances_of(const MixedLikelihood& likelihood, const Dense& all, double scale) {
  Watched found;
  const auto sparse = sparse_places(likelihood);
  for (Index s = 0; s < likelihood.partition().size(); ++s) {
    if (likelihood.is_direct()) {
      found.emplace_back(scale * likelihood.pooled().subgroups[s].covariance);
      continue;
    }
    auto places = likelihood.rows().design().places_of(s);
    if (std::ssize(places) + std::ssize(sparse) <= kMostJointCoefficients)
      places.insert(places.end(), sparse.begin(), sparse.end());
    found.emplace_back(scale * all(places, places));
  }
  found.emplace_back(scale * Eigen::VectorXd(all.diagonal())(sparse));
  return found;
}

/// The standard errors of the logarithms of a covariance's variances and, off the diagonal, of Fisher's z of
/// its correlations. `floors` keeps a variance near zero from making any change look large.
Dense relative_changes(const Dense& covariance, const Eigen::VectorXd& floors,
                       std::span<const Watched> changes, std::size_t place, bool is_fisher) {
  const Eigen::VectorXd variances = covariance.diagonal() + floors;
  const Dense scales = variances.cwiseSqrt().cwiseInverse().asDiagonal();
  const Dense correlation = sandwich(scales, covariance);
  Dense squares = Dense::Zero(covariance.rows(), covariance.rows());
  for (const Watched& each : changes) {
    const Dense change = sandwich(scales, each[place]);
    squares += Dense::NullaryExpr(change.rows(), change.rows(), [&](Index i, Index j) {
                 const double r = correlation(i, j);
                 if (i == j) return change(i, i);
                 return (change(i, j) - r * (change(i, i) + change(j, j)) / 2) / (is_fisher ? 1 - r * r : 1);
               }).cwiseAbs2();
  }
  return squares.cwiseSqrt();
}

std::vector<Dense> variance_errors(const MixedLikelihood& likelihood, const Sensitivity& found) {
  std::vector<Dense> errors;
  for (std::size_t place = 0; place <= likelihood.terms().size(); ++place) {
    const Dense& value = found.values[place];
    Eigen::VectorXd floors = Eigen::VectorXd::Zero(value.rows());
    Dense own = relative_changes(value, floors, found.slopes, place, true);
    // Infinity is to mean that there is no estimate, and not a correlation of 1.
    own = own.array().isFinite().select(own, NAN);
    if (found.is_rough && place > 0) own.setConstant(NAN);
    if (place > 0) {
      const RandomTerm& term = likelihood.terms()[place - 1];
      floors = (found.values[0](0, 0) * static_cast<double>(term.levels)) *
               sandwich(term.to_centred.transpose(), term.gram).diagonal().cwiseInverse();
    }
    const Dense drift = relative_changes(value, floors, found.drifts, place, false);
    errors.emplace_back((drift.array() > kArbitrary).select(HUGE_VAL, own));
  }
  return errors;
}

/// `place` is that of `reported_nuisance` among the watched.
Eigen::VectorXd nuisance_errors(const MixedLikelihood& likelihood, const Sensitivity& found,
                                std::size_t place) {
  const NuisanceSpace& space = likelihood.nuisance_space();
  Eigen::VectorXd squares = Eigen::VectorXd::Zero(space.start.size());
  for (const Watched& slope : found.slopes) {
    // The last part scales all variances, which only shifts a logarithm.
    const bool is_scale = likelihood.sums().family().has_noise && &slope == &found.slopes.back();
    squares += (is_scale ? Dense(space.of_noise * slope[0](0, 0) / found.values[0](0, 0)) : slope[place])
                   .cwiseAbs2();
  }
  if (likelihood.sums().family().is_ordinal && !found.moves_coefficients) squares.setConstant(NAN);
  for (const Watched& drift : found.drifts) {
    for (Index k = 0; k < squares.size(); ++k) {
      if (std::abs(drift[place](k, 0)) > 0.1 * space.basis.row(k).norm() && !space.basis.row(k).isZero(0))
        squares[k] = HUGE_VAL;
    }
  }
  return squares.cwiseSqrt();
}

/// The levels' own estimates vary by v + c, where c comes from the noise, and it is v + c that follows a
/// scaled chi-square. The standard error of v is (v + c) sqrt(2 / freedom), which gives c.
double variance_bound(double variance, double error, double freedom, double tail) {
  const double total = error * std::sqrt(freedom / 2);
  return std::max(0.0, variance + total * (freedom / chi_square_upper_quantile(freedom, tail) - 1));
}

/// `free_levels` is the levels less the means about which they vary.
void add_variances(const std::string& factor, const std::vector<std::string>& terms, const Matrix& covariance,
                   const Dense& errors, Index free_levels, std::vector<VarianceParameter>& list) {
  for (Index i = 0; i < covariance.rows(); ++i) {
    VarianceParameter& own = list.emplace_back(VarianceParameter{factor, terms[i]});
    if (std::isinf(errors(i, i))) continue;
    own.estimate = covariance(i, i);
    const double freedom = 2 / (errors(i, i) * errors(i, i));  // Satterthwaite's, at which c is 0
    if (own.estimate <= 0 || freedom <= 0.02 || !std::isfinite(freedom)) continue;
    const double error = own.estimate * errors(i, i);
    const auto levels = static_cast<double>(free_levels);
    own.lower = variance_bound(own.estimate, error, std::max(freedom, levels), 0.025);
    own.upper = variance_bound(own.estimate, error, std::max(freedom, std::min(levels, kFewLevels)), 0.975);
  }
  for (Index i = 0; i < covariance.rows(); ++i) {
    for (Index j = 0; j < i; ++j) {
      if (covariance(i, j) == 0) continue;
      VarianceParameter& own = list.emplace_back(VarianceParameter{factor, terms[j], terms[i]});
      if (std::isinf(errors(i, j) + errors(i, i) + errors(j, j))) continue;
      own.estimate = std::clamp(covariance(i, j) / std::sqrt(covariance(i, i) * covariance(j, j)), -1.0, 1.0);
      const double half_width = normal_upper_quantile(0.025) * errors(i, j);
      if (!(half_width > 0) || std::abs(own.estimate) > 1 - 1e-6) continue;
      own.lower = std::tanh(std::atanh(own.estimate) - half_width);
      own.upper = std::tanh(std::atanh(own.estimate) + half_width);
    }
  }
}

/// Centres the estimates on the columns' means, since the sums' origin may be a row. Returns that linear map.
Dense move_to_means(const Sums& sums, const Dense& gram, FixedEffects& effects) {
  const Index dense = sums.terms.size();
  const Index count = std::ssize(effects.terms);
  const Index ones = sums.centring.origin.empty() ? sums.intercept : sums.centring.intercept;
  std::vector<double> origin = sums.centring.origin;
  origin.resize(dense + 1);
  const Eigen::RowVectorXd shifts = gram.row(ones) / gram(ones, ones);
  effects.centring = {ones, std::vector<double>(count + 1)};
  Dense map = Dense::Identity(count, count);
  for (Index k = 0; k < dense; ++k) {
    if (k == ones) continue;
    effects.centring.origin[k] = origin[k] + shifts[k];
    map(ones, k) = shifts[k];
    effects.estimates[ones] += shifts[k] * effects.estimates[k];
  }
  if (sums.family().has_noise) {
    effects.centring.origin.back() = origin.back() + shifts[shifts.size() - 1];
    effects.estimates[ones] -= shifts[shifts.size() - 1];
  }
  return map;
}

/// The M with M before M' = after that depends on neither the terms' units nor their origins.
Dense widening(const Dense& before, const Dense& after) {
  const Eigen::ArrayXd variances = before.diagonal();
  const Eigen::VectorXd scales = (variances > 0).select(variances.rsqrt(), 0);
  if ((scales.asDiagonal() * (after - before) * scales.asDiagonal()).isZero(1e-4))
    return Dense::Identity(before.rows(), before.rows());
  const Dense standard = sandwich(scales.asDiagonal(), before);
  const Dense inward = matrix_power(standard, -0.5) * scales.asDiagonal();
  const Dense outward = variances.sqrt().matrix().asDiagonal() * matrix_power(standard, 0.5);
  return product(outward, product(matrix_power(sandwich(inward, after), 0.5), inward));
}

}  // namespace

Uncertainty measure_uncertainty(MixedLikelihood& likelihood, const Estimand& estimand, Estimate& estimate) {
  const bool has_noise = likelihood.sums().family().has_noise;
  const auto watch = [&] {
    Watched values =
        has_noise ? covariances_of(likelihood, likelihood.covariance(), likelihood.noise()) : Watched();
    values.insert(values.begin(), reported_nuisance(likelihood));
    return values;
  };
  const Index first = 2 + std::ssize(likelihood.terms());  // of the covariances among the watched
  const Sensitivity found = measure_sensitivity(likelihood, estimand, estimate, watch);
  Watched covariances = has_noise && likelihood.is_direct() && !found.values.empty()
                            ? Watched(found.values.begin() + first, found.values.end())
                            : covariances_of(likelihood, estimate.covariance, 1);
  const Eigen::VectorXd of_sparse = covariances.back();
  covariances.pop_back();
  Uncertainty uncertainty{.covariances = std::move(covariances)};
  uncertainty.slopes.resize(uncertainty.covariances.size());
  uncertainty.sparse_freedom = Eigen::VectorXd::Constant(of_sparse.size(), HUGE_VAL);
  if (found.values.empty()) return uncertainty;
  uncertainty.variance_errors = variance_errors(likelihood, found);
  if (estimate.components.nuisance.size() > 0)
    uncertainty.nuisance_errors = nuisance_errors(likelihood, found, first - 1);
  if (!has_noise) return uncertainty;

  Eigen::ArrayXd spread = Eigen::ArrayXd::Zero(of_sparse.size());
  for (const Watched& slope : found.slopes) {
    for (std::size_t s = 0; s < uncertainty.slopes.size(); ++s)
      uncertainty.slopes[s].push_back(slope[first + s]);
    spread += (slope.back().reshaped().array() / of_sparse.array()).square();
  }
  uncertainty.sparse_freedom = (spread > 0).select(2 / spread, HUGE_VAL);
  for (const Watched& drift : found.drifts) {
    for (std::size_t s = 0; s < uncertainty.slopes.size(); ++s) {
      const auto variances = uncertainty.covariances[s].diagonal().array();
      uncertainty.is_arbitrary = uncertainty.is_arbitrary ||
                                 (drift[first + s].diagonal().array().abs() > kArbitrary * variances).any();
    }
  }
  return uncertainty;
}

void add_excesses(const MixedLikelihood& likelihood, const Estimate& estimate, Uncertainty& uncertainty) {
  if (estimate.excess.size() == 0) return;
  uncertainty.excesses = covariances_of(likelihood, estimate.excess, 1);
  uncertainty.excesses.pop_back();
}

Dense design_gram(Communicator& ranks, const Sums& sums, const Dense& of_dense) {
  const Observations& kept = sums.kept;
  const Index dense = sums.terms.size();
  std::vector<std::pair<const Factor*, Index>> categories;  // with their first terms
  Index count = dense;
  for (const Factor& factor : kept.factors) {
    if (!factor.is_random())
      categories.emplace_back(&factor, std::exchange(count, count + std::ssize(factor.levels.names)));
  }
  Dense gram = Dense::Zero(count + 1, count + 1);
  std::vector<Index> places(dense + 1, count);
  std::iota(places.begin(), places.end() - 1, 0);
  const auto weights = categories.empty() ? std::vector<double>() : prior_weights(kept);
  std::vector<double> origin = sums.centring.origin;
  origin.resize(dense + 1);
  for (Index i = 0; i < kept.rows.rows() && !categories.empty(); ++i) {
    for (const auto& [factor, first] : categories) {
      if (factor->levels.of_row[i] < 0) continue;
      auto row = gram.row(first + factor->levels.of_row[i]);
      const double own = (weights.empty() ? 1 : weights[i]) * factor->value(i, 0);
      for (Index k = 0; k <= dense; ++k) row[places[k]] += own * (kept.rows(i, k) - origin[k]);
      for (const auto& [other, start] : categories) {
        if (other->levels.of_row[i] >= 0) row[start + other->levels.of_row[i]] += own * other->value(i, 0);
      }
    }
  }
  if (!categories.empty()) ranks.sum(std::span(gram.data(), gram.size()));
  gram(places, Eigen::all) = Dense(gram(Eigen::all, places).transpose());
  gram(places, places) = of_dense;
  return gram;
}

FixedEffects fixed_effects(const Sums& sums, const Estimates& estimates, Index subgroup, const Dense& gram) {
  const Index dense = sums.terms.size();
  const Dense& measured = estimates.uncertainty.covariances[subgroup];
  FixedEffects found{sums.terms.global};
  found.terms.insert(found.terms.end(), sums.terms.varying.begin(), sums.terms.varying.end());
  const auto coefficients = estimates.regression.coefficients.row(subgroup);
  found.estimates.assign(coefficients.begin(), coefficients.end());
  for (const LevelEffects& factor : estimates.factors) {
    if (factor.is_random() || measured.rows() == dense) continue;
    found.terms.insert(found.terms.end(), factor.levels.begin(), factor.levels.end());
    std::ranges::copy(cells_of(factor.effects), std::back_inserter(found.estimates));
  }
  // Doubt about the subgroups may have widened the covariance since. Its degrees of freedom stay.
  const Index count = measured.rows();
  const auto reported = as_dense(estimates.regression.covariances[subgroup]);
  Dense map = Dense::Identity(count, count);
  map.topLeftCorner(dense, dense) = widening(measured.topLeftCorner(dense, dense), reported);
  Dense covariance = sparse_sandwich(map, measured);
  covariance.topLeftCorner(dense, dense) = reported;
  const bool has_intercept =
      !sums.centring.origin.empty() || (sums.intercept >= 0 && reported(sums.intercept, sums.intercept) > 0);
  const Dense to_means = has_intercept ? move_to_means(sums, gram, found) : Dense::Identity(count, count);
  found.covariance = to_matrix(sparse_sandwich(to_means, covariance));
  map = map.isIdentity(0) ? to_means : product(to_means, map);
  if (const auto& excesses = estimates.uncertainty.excesses; !excesses.empty())
    found.adjusted = to_matrix(as_dense(found.covariance) + sparse_sandwich(map, excesses[subgroup]));
  for (const Dense& slope : estimates.uncertainty.slopes[subgroup])
    found.slopes.push_back(to_matrix(sparse_sandwich(map, slope)));
  return found;
}

void list_variances(const Sums& sums, const Uncertainty& uncertainty, Fit& fit) {
  const auto errors = [&](std::size_t place, Index width) {
    return place < uncertainty.variance_errors.size() ? uncertainty.variance_errors[place]
                                                      : Dense(Dense::Constant(width, width, NAN));
  };
  auto& list = fit.variance_parameters;
  if (sums.structure.has_effects) {
    Index free_domains = 0;
    for (const Subgroup& subgroup : fit.subgroups) free_domains += subgroup.size - 1;
    add_variances("", sums.terms.varying, fit.variances.effect_covariance, errors(1, sums.varying()),
                  free_domains, list);
  }
  for (std::size_t t = 0; t < fit.factors.size(); ++t) {
    const LevelEffects& factor = fit.factors[t];
    if (factor.is_random())
      add_variances(factor.name, factor.terms, factor.covariance, errors(t + 2, std::ssize(factor.terms)),
                    std::ssize(factor.levels) - 1, list);
  }
  if (sums.structure.plan(false, false).is_direct())
    add_variances("", {""}, to_matrix(Dense::Constant(1, 1, fit.variances.noise)), errors(0, 1), 0, list);

  std::vector<std::string> open;
  for (const VarianceParameter& each : list) {
    if (!std::isnan(each.estimate) || !each.other_term.empty()) continue;
    open.push_back(each.term.empty() ? "the noise"
                                     : fmt::format("'{}' by {}", each.term,
                                                   each.factor.empty() ? "domain" : "'" + each.factor + "'"));
  }
  if (open.empty()) return;
  const std::string problem =
      fmt::format("the data do not identify the variance of {}", fmt::join(open, " or of "));
  if (uncertainty.is_arbitrary) {
    throw DataError(
        problem +
        ", on which the standard errors rest. That happens where the fixed terms tell all its levels "
        "apart, as when a grouping factor is also a fixed term; leave out one of the two");
  }
  if (std::ranges::count(fit.notes, NoteKind::Unidentified, &Note::kind) == 0)
    fit.notes.add(NoteKind::Unidentified, problem + ", so no estimate is given");
}

}  // namespace hetra::diffs
