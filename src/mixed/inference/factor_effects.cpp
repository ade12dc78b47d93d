#include "mixed/inference/factor_effects.hpp"

#include <cmath>

#include "mixed/model/observations.hpp"
#include "numerics/distributions.hpp"
#include "numerics/large_algebra.hpp"
#include "support/thin_sums.hpp"

namespace hetra::diffs {
namespace {

/// A row of each level's effects, and one of their errors' covariance. A level without rows has the prior's.
std::pair<Dense, Dense> predicted_effects(MixedLikelihood& likelihood, Index term, double noise) {
  const MixedDesign& design = likelihood.rows().design();
  backend::Backend& backend = likelihood.rows().backend();
  const RandomTerm& own = likelihood.terms()[term];
  const Index width = own.width();
  const Dense factor = product(own.to_raw(), likelihood.modes().factors[term]);
  Dense effects = fetched(
      backend, likelihood.equations().effects_of(term, likelihood.modes().effects.data()).rows(width));
  Dense errors = fetched(backend, likelihood.equations().covariances(term).rows(width * width));
  if (term == design.leading) {
    const Dense prior = Dense::Identity(width, width).reshaped(1, width * width);
    Dense all = Dense::Zero(own.levels, width + width * width);
    all(design.leading_levels, Eigen::seqN(0, width)) = effects;
    all(design.leading_levels, Eigen::seqN(width, width * width)) = errors.rowwise() - prior.row(0);
    // Each rank needs only its own domains.
    if (term > 0) likelihood.job().ranks().sum(std::span(all.data(), all.size()));
    effects = all.leftCols(width);
    errors = all.rightCols(width * width).rowwise() + prior.row(0);
  }
  Dense half(width, width);
  for (Index level = 0; level < errors.rows(); ++level) {
    Eigen::Map<Dense> error(&errors(level, 0), width, width);
    half = factor.lazyProduct(error);
    error = noise * half.lazyProduct(factor.transpose());
  }
  return {product(effects, factor.transpose()), std::move(errors)};
}

Matrix support_of(Communicator& ranks, const Factor& factor, const Sums& sums) {
  Matrix support(std::ssize(factor.levels.names), 3);
  for (const Index level : factor.levels.of_row) ++support(level, 0);
  as_dense(support).col(2) = as_vector(answers_of(factor.levels, sums.kept, sums.structure));
  ranks.sum(support);
  // Without slopes, a level's errors tell only how many rows it has.
  as_dense(support).col(1).setConstant(HUGE_VAL);
  if (factor.terms == std::vector<std::string>{kInterceptName}) return support;
  const Index width = factor.width() + 1;
  Matrix grams(std::ssize(factor.levels.names), width * width);
  Eigen::VectorXd row = Eigen::VectorXd::Ones(width);
  for (Index i = 0; i < factor.values.rows(); ++i) {
    row.tail(width - 1) = as_vector(factor.values.row(i));
    Eigen::Map<Dense>(grams.row(factor.levels.of_row[i]).data(), width, width).noalias() +=
        row.lazyProduct(row.transpose());
  }
  ranks.sum(grams);
  for (Index level = 0; level < grams.rows(); ++level) {
    const RowSums own(grams.row(level), std::lround(grams(level, 0)), {}, 0);
    support(level, 1) = grams(level, 0);
    for (Index k = 1; k < width; ++k) support(level, 1) = std::min(support(level, 1), own.minority(k).rows);
  }
  return support;
}

void add_coefficients(const MixedLikelihood& likelihood, const Estimate& estimate, Index term,
                      std::span<const double> freedom, LevelEffects& found) {
  const Index first = likelihood.rows().design().first_coefficient(term);
  const Index count = std::ssize(found.levels);
  Dense covariance = estimate.covariance.block(first, first, count, count);
  const Eigen::ArrayXd variances = covariance.diagonal();
  if (estimate.excess.size() > 0) covariance += estimate.excess.block(first, first, count, count);
  found.effects = to_matrix(estimate.coefficients.segment(first, count));
  found.errors =
      to_matrix((variances > 0)
                    .select(estimate.components.noise / estimate.precisions.segment(first, count).array(), 0)
                    .matrix());
  double least = HUGE_VAL;
  for (Index k = 0; k < count; ++k) {
    found.coefficients.push_back({found.effects(k, 0), variances[k] > 0 ? std::sqrt(variances[k]) : NAN,
                                  freedom[k],
                                  variances[k] > 0 ? std::sqrt(covariance(k, k) / variances[k]) : 1});
    least = std::min(least, freedom[k]);
  }
  const PartialInverse precision = invert_independent(likelihood.job(), covariance, variances);
  const double chi_square = sandwich(as_dense(found.effects).transpose(), precision.inverse)(0, 0);
  const Index df = count - std::ssize(precision.dependent);
  if (df > 0 && chi_square >= 0)
    found.test = {chi_square / static_cast<double>(df), df, least, f_upper_tail(chi_square, df, least)};
}

}  // namespace

void add_factor_effects(MixedLikelihood& likelihood, const Estimate& estimate, Estimates& estimates) {
  const auto& factors = likelihood.sums().kept.factors;
  const double noise = estimate.components.noise;
  estimates.factors.clear();
  std::span<const double> freedom(estimates.uncertainty.sparse_freedom.data(),
                                  estimates.uncertainty.sparse_freedom.size());
  likelihood.equations().invert(nullptr);
  for (Index t = 1; t <= std::ssize(factors); ++t) {
    const Factor& factor = factors[t - 1];
    LevelEffects& found =
        estimates.factors.emplace_back(LevelEffects{factor.levels.name, factor.levels.names, factor.terms});
    found.place = factor.place;
    if (!factor.is_random()) {
      add_coefficients(likelihood, estimate, t, freedom, found);
      freedom = freedom.subspan(found.levels.size());
      continue;
    }
    const auto [effects, errors] = predicted_effects(likelihood, t, noise);
    found.effects = to_matrix(effects);
    found.errors = to_matrix(errors);
    // Files of sums have been through their own guard.
    if (!likelihood.sums().has_made_up_rows)
      found.support = support_of(likelihood.job().ranks(), factor, likelihood.sums());
    found.covariance =
        to_matrix(noise * raw_covariance(likelihood.terms()[t], estimates.components.further[t - 1]));
  }
  if (likelihood.terms().size() == 1) return;
  const Index q = likelihood.terms()[0].width();
  const Dense errors =
      predicted_effects(likelihood, 0, noise)
          .second.middleRows(likelihood.rows().design().first_domain, likelihood.sums().size());
  estimates.effect_errors = to_matrix(errors(Eigen::all, Eigen::seqN(0, q, q + 1)).cwiseMax(0).cwiseSqrt());
}

}  // namespace hetra::diffs
