#include "mixed/solver/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/model/observations.hpp"
#include "numerics/large_algebra.hpp"

namespace hetra::diffs {

using Eigen::VectorXd;

namespace {

/// The residual sum of squares if every domain had coefficients of its own; infinite if that leaves no
/// degrees of freedom.
double squares_within_domains(const ReducedDomains& domains) {
  const Index p = domains.global();
  if (!domains.sums().structure.has_effects || domains.rows() <= p + domains.size() * domains.varying())
    return HUGE_VAL;
  const Dense& within = domains.within();
  const Dense inverse = invert_independent(within.topLeftCorner(p, p), within.diagonal().head(p)).inverse;
  return within.bottomRightCorner(1, 1).sum() - sandwich(within.bottomLeftCorner(1, p), inverse)(0, 0);
}

/// As far as a column of ones among the terms can show.
bool is_constant(const ReducedDomains& domains) {
  const Dense& total = domains.total();
  const Index y = total.rows() - 1;
  const Index k = domains.sums().ones(total.data(), domains.rows());
  return k < 0 ? total(y, y) == 0
               : total(y, y) - total(k, y) * total(k, y) / total(k, k) <= 1e-13 * total(y, y);
}

}  // namespace

double Pooled::noise(const Criterion& criterion) const {
  if (!family->has_noise) return 1;
  return criterion.noise.value_or(squares /
                                  static_cast<double>(rows - (criterion.is_restricted ? coefficients : 0)));
}

double Pooled::deviance(const Criterion& criterion) const {
  const auto count = static_cast<double>(rows - (criterion.is_restricted ? coefficients : 0));
  return log_determinant + (criterion.is_restricted ? fixed_log_determinant : 0) +
         squares / noise(criterion) + count * std::log(2 * std::numbers::pi * noise(criterion));
}

Pooled pool(const ReducedDomains& domains, const Partition& partition, const Dense& ratio) {
  Pooled pooled = pool(domains, domains.sums(), domains.rows(), partition, ratio);
  pooled.log_determinant += domains.noise_log_determinant();
  return pooled;
}

Pooled pool(const ReducedLevels& domains, const Sums& sums, Index rows, const Partition& partition,
            const Dense& ratio) {
  const Index p = domains.global();
  const Index q = domains.varying();
  const auto weighted = domains.weighted(ratio, partition);
  Pooled pooled{.information = Dense::Zero(q, q),
                .log_determinant = weighted.log_determinant,
                .rows = rows,
                .family = &sums.family()};
  const auto invert = [&](const Dense& block, const VectorXd& sums_of_squares) {
    PartialInverse result = invert_independent(domains.job(), block, sums_of_squares);
    pooled.fixed_log_determinant += result.log_determinant;
    pooled.coefficients += block.rows() - std::ssize(result.dependent);
    return std::move(result.inverse);
  };
  // Nothing could be enough of an infinite sum of squares, so such a term is held.
  VectorXd held = VectorXd::Zero(q);
  for (Index k = 0; k < q && partition.size() == 1; ++k)
    held[k] = sums.structure.zero_mean.contains(sums.terms.varying[k]) ? HUGE_VAL : 0;

  Dense schur = domains.within();
  VectorXd sums_of_squares = schur.diagonal();
  std::vector<Dense> inverses;
  std::vector<Dense> factors;
  for (const Dense& gram : weighted.grams) {
    pooled.information += gram.block(p, p, q, q);
    inverses.push_back(invert(gram.block(p, p, q, q), gram.diagonal().segment(p, q) + held));
    factors.push_back(product(inverses.back(), gram.middleRows(p, q)));
    schur += gram - product(gram.middleCols(p, q), factors.back());
    sums_of_squares += gram.diagonal();
  }
  const Dense global_covariance = invert(schur.topLeftCorner(p, p), sums_of_squares.head(p));
  const Dense beta = product(global_covariance, schur.block(0, p + q, p, 1));
  pooled.squares = schur(p + q, p + q) - beta.col(0).dot(schur.col(p + q).head(p));

  for (std::size_t s = 0; s < factors.size(); ++s) {
    const Dense through_beta = -factors[s].leftCols(p);
    const Dense cross = product(through_beta, global_covariance);
    Pooled::Subgroup subgroup{VectorXd(p + q), Dense(p + q, p + q)};
    subgroup.coefficients << beta.col(0), product(through_beta, beta).col(0) + factors[s].col(p + q);
    subgroup.covariance.topLeftCorner(p, p) = global_covariance;
    subgroup.covariance.topRightCorner(p, q) = cross.transpose();
    subgroup.covariance.bottomLeftCorner(q, p) = cross;
    subgroup.covariance.bottomRightCorner(q, q) = product(cross, through_beta.transpose()) + inverses[s];
    pooled.subgroups.push_back(std::move(subgroup));
  }
  return pooled;
}

VarianceComponents components_of(const Variances& variances) {
  return {as_dense(variances.effect_covariance) / variances.noise, variances.noise};
}

Variances variances_of(const VarianceComponents& components) {
  return {components.noise, to_matrix(components.noise * components.ratio)};
}

VarianceComponents given_components(const ReducedDomains& domains, const Variances& variances) {
  VarianceComponents components = components_of(variances);
  components.ratio = sandwich(
      effects_to_centred(domains.sums().centring, domains.global(), domains.varying()), components.ratio);
  return components;
}

void require_noise(const ReducedDomains& domains, const Partition& partition) {
  if (!domains.sums().family().has_noise) return;
  // A pooled fit leaves no less than the domains' own do, so it is needed only where those leave no freedom.
  double squares = squares_within_domains(domains);
  if (std::isinf(squares)) {
    const Pooled pooled = pool(domains, partition, Dense::Zero(domains.varying(), domains.varying()));
    if (pooled.rows <= pooled.coefficients)
      throw DataError("there are no more rows than coefficients, so the variances cannot be estimated");
    squares = pooled.squares;
  }
  if (squares <= 1e-13 * domains.total().bottomRightCorner(1, 1).sum()) {
    throw DataError(is_constant(domains) ? kConstantResponse : kExactResponse);
  }
}

}  // namespace hetra::diffs
