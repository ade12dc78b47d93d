#include "mixed/inference/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "mixed/solver/dense_blocks.hpp"

namespace hetra::diffs {
namespace {

// Standard errors are then a tenth too small.
constexpr double kOverdispersed = 1.2;
constexpr double kDispersionZ = 3;
constexpr double kMostlyFlat = 0.5;
constexpr double kWideEffects = 2;
constexpr std::size_t kInfiniteNamed = 8;

std::vector<double> level_weights(const MixedLikelihood& likelihood, const RandomTerm& term) {
  std::vector<double> sums(term.levels);
  for (Index i = 0; i < std::ssize(term.level_of); ++i)
    sums[term.level_of[i]] += likelihood.rows().expansions()[i].weight;
  return sums;
}

LevelEffects random_effects(const FittedRows& fitted, std::size_t term) {
  const Levels& levels = fitted.observations.factors[term - 1];
  const double factor = fitted.estimate.point.factors[term](0, 0);
  LevelEffects found{levels.name, levels.names, {}, fitted.estimate.noise * factor * factor};
  const auto weights = level_weights(fitted.likelihood, fitted.likelihood.design().random[term]);
  for (Index level = 0; level < std::ssize(weights); ++level) {
    found.conditional_variances.push_back(*found.variance / (1 + factor * factor * weights[level]));
    found.effects.push_back({factor * fitted.estimate.point.effects.spherical[term](level, 0),
                             std::sqrt(found.conditional_variances.back())});
  }
  return found;
}

double wald_chi_square(const Job& job, Eigen::VectorXd estimates, Dense covariance) {
  std::vector<bool> is_held;
  for (const double variance : covariance.diagonal()) is_held.push_back(!(variance > 0));
  isolate(covariance, is_held, 1);
  if (cholesky(job, covariance.data(), covariance.rows(), backend::Leave::Factor).hasNaN()) return NAN;
  for (Index k = 0; k < estimates.size(); ++k)
    estimates[k] = (estimates[k] - covariance.row(k).head(k).dot(estimates.head(k))) / covariance(k, k);
  return estimates.squaredNorm();
}

LevelEffects sparse_coefficients(const Job& job, const FittedRows& fitted, std::size_t set) {
  const SparseTerms& sparse = fitted.observations.sparse[set];
  const MixedDesign& design = fitted.likelihood.design();
  const MixedEstimate& estimate = fitted.estimate;
  const Index first = design.sparse_at[set];
  const Index count = std::ssize(sparse.terms.names);
  LevelEffects found{.name = sparse.terms.name,
                     .levels = sparse.terms.names,
                     .place = sparse.place,
                     .chi_square = wald_chi_square(job, estimate.point.effects.fixed.segment(first, count),
                                                   estimate.covariance.block(first, first, count, count))};
  std::vector<double> information(count);
  const SparseBlock& block = design.blocks[set];
  for (Index i = 0; i < design.size(); ++i) {
    if (block.first[i] < 0) continue;
    information[block.first[i] - first] +=
        fitted.likelihood.rows().expansions()[i].weight * std::pow(design.value(block, i, 0), 2);
  }
  for (Index k = 0; k < count; ++k) {
    const double variance = estimate.covariance(first + k, first + k);
    found.effects.push_back(
        {estimate.point.effects.fixed[first + k], variance > 0 ? std::sqrt(variance) : NAN});
    found.conditional_variances.push_back(variance > 0 ? estimate.noise / information[k] : 0);
  }
  return found;
}

/// Whether each level's rows have one value.
template <class Values>
bool is_constant_within(const RandomTerm& term, const Values& value_of) {
  std::vector<double> seen(term.levels, NAN);
  for (Index i = 0; i < std::ssize(term.level_of); ++i) {
    double& earlier = seen[term.level_of[i]];
    if (std::isnan(earlier)) earlier = value_of(i);
    if (earlier != value_of(i)) return false;
  }
  return true;
}

/// nlme's rule for each factor: the terms that are constant within its levels have only those to go by.
void limit_freedom(const MixedDesign& design, std::span<LevelEffects> sparse, Fit& fit) {
  for (std::size_t t = 0; t < design.random.size(); ++t) {
    const RandomTerm& term = design.random[t];
    std::vector<double*> limited;
    Index coefficients = 0;
    for (Index k = 0; k < design.p + design.q; ++k) {
      if (!is_constant_within(term, [&](Index i) { return design.rows(i, k); })) continue;
      limited.push_back(k < design.p ? &fit.global_freedom[k] : &fit.subgroup_freedom);
      ++coefficients;
    }
    for (std::size_t s = 0; s < sparse.size(); ++s) {
      if (!is_constant_within(term, [&](Index i) { return static_cast<double>(design.blocks[s].first[i]); }))
        continue;
      limited.push_back(&sparse[s].freedom);
      coefficients += std::ssize(sparse[s].levels);
    }
    const auto between = static_cast<double>(std::max<Index>(1, term.levels - coefficients));
    for (double* freedom : limited) *freedom = std::min(*freedom, between);
  }
}

void set_freedom(const FittedRows& fitted, Fit& fit) {
  const MixedLikelihood& likelihood = fitted.likelihood;
  const auto sparse = std::span(fit.factors).last(fitted.observations.sparse.size());
  const double within =
      likelihood.is_gaussian()
          ? static_cast<double>(std::max<Index>(1, likelihood.design().size() - likelihood.coefficients()))
          : HUGE_VAL;
  for (LevelEffects& terms : sparse) terms.freedom = within;
  if (likelihood.is_gaussian()) return limit_freedom(likelihood.design(), sparse, fit);
  std::ranges::fill(fit.global_freedom, within);
  fit.subgroup_freedom = within;
}

void add_dispersion(MixedLikelihood& likelihood, Fit& fit) {
  const MixedDesign& design = likelihood.design();
  const auto response = as_dense(design.rows).rightCols(1).array();
  // A row of one trial cannot show it.
  if (fit.family == Family::Binomial && (response == 0 || response == 1).all()) return;
  double pearson = 0;
  double variance = 0;
  for (const auto& [deviance, score, weight] : likelihood.rows().expansions()) {
    pearson += score * score / weight;
    // That of a squared Poisson residual. Rows that separation has emptied would hide all others.
    variance += 2 + std::min(1 / weight, 100.0);
  }
  const double freedom =
      static_cast<double>(design.size() - likelihood.coefficients()) - likelihood.weight_slopes().second;
  if (freedom < 1) return;
  fit.dispersion = pearson / freedom;
  if (pearson < kOverdispersed * freedom || pearson - freedom < kDispersionZ * std::sqrt(variance)) return;
  fit.notes.add(
      NoteKind::Overdispersion,
      fmt::format(
          "overdispersion: the rows vary {:.3g} times as much as a {} model allows, so the standard "
          "errors and intervals are too small. Give each row an effect of its own, with (1 | ID) for a "
          "column ID that numbers the rows",
          *fit.dispersion, fit.family == Family::Binomial ? "binomial" : "Poisson"));
}

/// A domain with only zeros, or only ones, has a likelihood without a peak. Under wide effects its posterior
/// is then far from normal.
void note_poor_approximation(const FittedRows& fitted, Fit& fit) {
  const MixedDesign& design = fitted.likelihood.design();
  const RandomTerm& domains = design.random[0];
  std::vector<double> successes(domains.levels);
  std::vector<double> rows(domains.levels);
  for (Index i = 0; i < design.size(); ++i) {
    successes[domains.level_of[i]] += design.rows.row(i).back();
    ++rows[domains.level_of[i]];
  }
  double flat = 0;
  for (Index d = 0; d < domains.levels; ++d)
    flat += successes[d] == 0 || (fit.family == Family::Binomial && successes[d] == rows[d]) ? 1 : 0;
  flat /= static_cast<double>(domains.levels);
  const double squares = as_dense(design.rows)
                             .middleCols(design.p, design.q)
                             .lazyProduct(fitted.estimate.point.factors[0])
                             .squaredNorm();
  const double deviation = std::sqrt(squares / static_cast<double>(design.size()));
  if (flat < kMostlyFlat || deviation < kWideEffects) return;
  fit.notes.add(
      NoteKind::PoorApproximation,
      fmt::format(
          "the Laplace approximation is poor here: {:.0f}% of the domains have only {}, and the effects "
          "have the standard deviation {:.1f}. The variances and the intercept may be far off",
          100 * flat, fit.family == Family::Binomial ? "one outcome" : "zeros", deviation));
}

void note_separation(const FittedRows& fitted, Notes& notes) {
  if (fitted.estimate.infinite.empty()) return;
  const MixedDesign& design = fitted.likelihood.design();
  const Observations& observations = fitted.observations;
  std::vector<std::string> names(design.fixed);
  for (Index k = 0; k < design.subgroups * design.q; ++k) names[k] = observations.terms.varying[k % design.q];
  for (Index k = 0; k < design.p; ++k) names[design.dense_at[k]] = observations.terms.global[k];
  for (std::size_t s = 0; s < observations.sparse.size(); ++s)
    std::ranges::copy(observations.sparse[s].terms.names, names.begin() + design.sparse_at[s]);
  std::vector<std::string> named;
  for (const Index place : fitted.estimate.infinite) {
    if (named.size() <= kInfiniteNamed && std::ranges::count(named, names[place]) == 0)
      named.push_back(names[place]);
  }
  if (named.size() > kInfiniteNamed) named.back() = "...";
  notes.add(
      NoteKind::Separation,
      fmt::format(
          "separation: some rows are predicted perfectly, so there is no finite estimate for '{}'. Ignore "
          "those estimates and their tests, or join the levels or leave out the term",
          fmt::join(named, "', '")));
}

}  // namespace

void settle_factors(const Observations& observations, const MixedLikelihood& likelihood, Factors& factors,
                    Notes& notes) {
  const MixedDesign& design = likelihood.design();
  for (std::size_t t = 0; t < factors.size(); ++t) {
    const std::string& name = t == 0 ? observations.domains.name : observations.factors[t - 1].name;
    if (likelihood.is_gaussian() && design.random[t].levels >= design.size()) {
      notes.add(
          NoteKind::Unidentified,
          fmt::format("each level of '{}' has one row, so its effects cannot be told from the noise", name));
    }
    // As in `settle_boundary`, which has seen to the domains.
    if (t == 0 ||
        factors[t].squaredNorm() * as_vector(level_weights(likelihood, design.random[t])).mean() > 1e-7)
      continue;
    factors[t].setZero();
    notes.add(NoteKind::Boundary, fmt::format("boundary fit: the effect of '{}' has variance 0", name));
  }
}

void add_findings(const Job& job, const FittedRows& fitted, Fit& fit) {
  for (std::size_t t = 1; t <= fitted.observations.factors.size(); ++t)
    fit.factors.push_back(random_effects(fitted, t));
  for (std::size_t s = 0; s < fitted.observations.sparse.size(); ++s)
    fit.factors.push_back(sparse_coefficients(job, fitted, s));
  set_freedom(fitted, fit);
  if (fit.family == Family::Gaussian) return;
  add_dispersion(fitted.likelihood, fit);
  note_poor_approximation(fitted, fit);
  note_separation(fitted, fit.notes);
}

}  // namespace hetra::diffs
