#include "mixed/solver/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "mixed/crossproducts/centring.hpp"

namespace hetra::diffs {

using Eigen::VectorXd;

double Pooled::deviance(double noise) const {
  return log_determinants + squares / noise + freedom * std::log(2 * std::numbers::pi * noise);
}

Pooled pool(const ReducedDomains& domains, const Partition& partition, const Dense& ratio) {
  const Index p = domains.global();
  const Index q = domains.varying();
  const auto weighted = domains.weighted(ratio, partition);
  Pooled pooled{.information = Dense::Zero(q, q),
                .log_determinants = weighted.log_determinant,
                .freedom = static_cast<double>(domains.rows()),
                .has_unit_noise = domains.sums().has_unit_noise};
  const auto invert = [&](const Dense& block, const VectorXd& sums_of_squares) {
    PartialInverse result = invert_independent(block, sums_of_squares);
    pooled.log_determinants += result.log_determinant;
    pooled.freedom -= static_cast<double>(block.rows() - std::ssize(result.dependent));
    return std::move(result.inverse);
  };

  Dense schur = domains.within();
  VectorXd sums_of_squares = schur.diagonal();
  std::vector<Dense> inverses;
  std::vector<Dense> factors;
  for (const Dense& gram : weighted.grams) {
    pooled.information += gram.block(p, p, q, q);
    inverses.push_back(invert(gram.block(p, p, q, q), gram.diagonal().segment(p, q)));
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

Dense raw_ratio(const ReducedDomains& domains, const VarianceComponents& components) {
  const Dense to_raw = effects_to_raw(domains.sums().centring, domains.global(), domains.varying());
  Dense ratio = sandwich(to_raw, components.ratio);
  // What the way there and back leaves of an entry that is zero is rounding.
  const Dense sizes = sandwich(to_raw.cwiseAbs(), components.ratio.cwiseAbs());
  ratio = (ratio.array().abs() > 1e-14 * sizes.array()).select(ratio, 0);
  return (ratio + Dense(ratio.transpose())) / 2;
}

Matrix with_predicted_effects(const ReducedDomains& domains, const VectorXd& global, const Dense& ratio,
                              Matrix centres) {
  const int q = static_cast<int>(domains.varying());
  const Index size = backend::likelihood_size(q);
  const backend::Buffer<double> records(domains.backend(), domains.own_size() * size);
  domains.likelihoods(ratio, 1, global, records.data());
  const backend::MixtureComponents algebra{.q = q};
  // Each part from a GPU is a wait, so those are longer.
  const Index most = domains.backend().on_host() ? 16'384 : 131'072;
  Matrix part(std::min(most, domains.own_size()), size);
  VectorXd score(q);
  for (Index i = 0; i < domains.own_size(); ++i) {
    if (i % most == 0) {
      domains.backend().download(part.data(), records.data() + i * size,
                                 std::min(most, domains.own_size() - i) * size * sizeof(double));
    }
    for (int k = 0; k < q; ++k) score[k] = algebra.score(part.row(i % most).data(), centres.row(i).data(), k);
    for (Index k = 0; k < q; ++k) centres(i, k) += ratio.row(k).dot(score);
  }
  return centres;
}

}  // namespace hetra::diffs
