// The solver's batch axis: many responses with one design.
#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/inference/fitting.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/solver/sensitivity.hpp"
#include "mixed/solver/serial_correlation.hpp"

namespace hetra::diffs {
namespace {

/// With the rows kept, whatever the plan, and a response that stands in for the true ones.
Sums sums_of_design(const Context& context, const Terms& terms, const Structure& structure,
                    Observations design) {
  Matrix rows(design.rows.rows(), design.rows.columns() + 1);
  // Any value that the family takes would do.
  if (traits_of(structure.family).is_positive) as_dense(rows).rightCols(1).setOnes();
  as_dense(rows).leftCols(design.rows.columns()) = as_dense(design.rows);
  design.rows = std::move(rows);
  Summaries summaries(terms, structure);
  summaries.add(context, design);
  Sums sums = summaries.sums();
  if (sums.kept.rows.rows() > 0) return sums;
  renumber(design.domains, sums.names);
  sums.names.resize(sums.rows.size());
  sums.kept = std::move(design);
  return sums;
}

void require_response(const Job& job, const Matrix& responses, Index column, const Structure& structure) {
  const auto y = as_dense(responses).col(column).array();
  if (!y.allFinite()) throw DataError("the response is not a finite number in every row");
  require_range(column_of(responses, column), structure);
  require_interior(job.ranks(), column_of(responses, column), structure);
  if (traits_of(structure.family).has_noise && (y == y[0]).all()) throw DataError(kConstantResponse);
}

ResponseFit result_of(MixedLikelihood& likelihood, Estimate estimate, Covariance of_further) {
  VarianceComponents& components = estimate.components;
  const auto& terms = likelihood.terms();
  if (likelihood.is_direct()) {
    likelihood.deviance({{factor_of(terms[0], components.ratio)}, components.correlation});
    estimate.coefficients = likelihood.pooled().subgroups[0].coefficients;
    estimate.covariance = components.noise * likelihood.pooled().subgroups[0].covariance;
  }
  ResponseFit fit{.correlation = components.correlation,
                  .log_likelihood = -estimate.deviance / 2,
                  .convergence = components.convergence,
                  .nuisance = nuisance_of(likelihood, components, {})};
  if (!likelihood.infinite().empty()) fit.convergence.include({false, "some estimates are infinite"});
  for (std::size_t t = 0; t < terms.size(); ++t) {
    Dense& ratio = t > 0 ? components.further[t - 1] : components.ratio;
    settle_boundary(terms[t], t > 0 ? of_further : components.form, ratio, components.notes);
    if (t > 0) fit.factor_covariances.push_back(to_matrix(components.noise * ratio));
  }
  fit.regression = uncentred(regression_of(likelihood.rows().design(), estimate), likelihood.sums().centring);
  return fit;
}

Estimand estimand_of(const Sums& sums, Covariance asked) {
  if (!sums.structure.has_effects)
    return {.form = Covariance::Given, .ratio = Dense::Zero(sums.varying(), sums.varying())};
  return {asked == Covariance::Auto ? sums.structure.covariance : asked, Covariance::ScaledIsotropic,
          further_form(asked)};
}

Estimate estimate_response(MixedLikelihood& likelihood, const Estimand& estimand, Errors errors,
                           const ReducedDomains& domains) {
  const auto estimate = [&](const Estimand& asked) { return estimate_components(likelihood, asked); };
  return estimand.typical_gap > 0 ? estimate_serial(estimate, estimand, errors, domains) : estimate(estimand);
}

}  // namespace

std::vector<ResponseFit> fit_responses(const Context& context, const Terms& terms, const Structure& structure,
                                       Observations design, Matrix responses, const MixtureOptions& options) {
  const FamilyTraits& family = traits_of(structure.family);
  Plan plan = structure.plan(!design.times.empty(), !design.factors.empty());
  if (structure.visits.empty()) plan.errors = options.errors;
  require(!family.is_ordinal || std::ranges::count(terms.varying, kInterceptName) > 0,
          "an ordinal model needs an intercept, for which its thresholds stand");
  options.validate();
  plan.validate();
  require(!options.variances, "each response has its own variances, so none can be given");
  require(responses.rows() == design.rows.rows() && responses.rows() > 0, "each row needs its responses");
  require(std::ranges::all_of(design.factors, &Factor::is_random), "many responses need dense global terms");
  auto values = as_dense(responses);
  if (family.has_noise && std::ssize(design.offsets) == values.rows())
    values.colwise() -= as_vector(std::exchange(design.offsets, {}));
  const Sums sums = sums_of_design(context, terms, structure, std::move(design));
  // A response's offset would cost its sums their digits.
  Eigen::RowVectorXd means = Eigen::RowVectorXd::Zero(values.cols());
  if (family.has_noise && sums.intercept >= 0 && !structure.zero_mean.contains(kInterceptName))
    values.rowwise() -= means = values.colwise().mean();

  return with_fallback(context, [&] {
    const Job job(context, fitting_work(sums, plan, values.cols()));
    const ReducedDomains domains(job, sums);
    Estimand estimand = estimand_of(sums, options.covariance);
    if (plan.is_serial()) estimand.typical_gap = typical_gap(domains, options.errors);
    MixedLikelihood likelihood(job, domains.set(), std::vector<Index>(sums.size()),
                               {.criterion = {options.is_restricted && family.has_noise},
                                .is_serial = estimand.typical_gap > 0,
                                .responses = &responses});
    std::vector<ResponseFit> fits;
    for (Index r = 0; r < values.cols(); ++r) {
      job.progress(r, values.cols());
      try {
        require_response(job, responses, r, sums.structure);
        likelihood.choose_response(r);
        likelihood.use_nodes(1);
        Estimate found =
            integrate(likelihood, estimand, estimate_response(likelihood, estimand, options.errors, domains),
                      options.quadrature);
        if (family.has_noise && !(likelihood.pooled().squares > 1e-13 * values.col(r).squaredNorm()))
          throw DataError(kExactResponse);
        if (!family.has_noise) measure_sensitivity(likelihood, estimand, found);
        fits.push_back(result_of(likelihood, std::move(found), estimand.further_form));
        if (sums.intercept >= 0) fits.back().regression.coefficients(0, sums.intercept) += means[r];
      } catch (const DataError& error) {
        fits.push_back({error.what()});
      }
    }
    return fits;
  });
}

}  // namespace hetra::diffs
