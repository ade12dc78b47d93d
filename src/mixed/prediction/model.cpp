#include "mixed/prediction/model.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/series.hpp"
#include "support/thin_sums.hpp"

namespace hetra::diffs {
namespace {

std::span<const double> varying_rows(const Model& model, std::span<const double> gram) {
  const Index width = model.terms.size() + 1;
  return gram.subspan(model.terms.global.size() * width, model.terms.varying.size() * width);
}

void require_coefficients(const Model& model, std::span<const double> coefficients,
                          const Matrix& covariance) {
  const Index count = model.terms.size();
  require(std::ssize(coefficients) == count && covariance.rows() == count && covariance.columns() == count,
          "a subgroup needs a coefficient and covariances for each term");
  require_finite(coefficients, "the coefficients");
  require_finite<double>(covariance, "the covariance");
}

void require_factors(const Model& model) {
  for (const Model::Factor& factor : model.factors) {
    require(factor.effects.size() == factor.levels.size() && factor.errors.size() == factor.levels.size(),
            "each level of a factor needs an effect and its error");
    require_finite<double>(factor.effects, "a factor's effects");
    require(std::ranges::all_of(factor.errors, is_nonnegative) && is_nonnegative(factor.variance.value_or(0)),
            "a factor's variances must not be negative");
  }
  require(model.correlation_time == 0 || (model.factors.empty() && model.family == Family::Gaussian),
          "only a linear model of the domains alone has serial correlation");
}

void require_series(const Model& model) {
  require(is_nonnegative(model.correlation_time), "the correlation time must not be negative");
  require(is_positive(model.forecast_widening), "the widening of forecasts must be positive");
  require(model.series.size() == (model.correlation_time > 0 ? model.domains.size() : 0),
          "with serial correlation, and only then, each domain needs its rows");
  for (const Matrix& series : model.series) {
    require(series.columns() == model.terms.size() + 2,
            "a domain's row needs a time, each term and the response");
    require_finite<double>(series, "a domain's rows");
    for (Index i = 1; i < series.rows(); ++i)
      require(series(i - 1, 0) < series(i, 0), "a domain's times must rise");
  }
}

/// The model's series may be only the last state of the rows that its products hold, so those are added to.
void add_series(Model& model, const Sums& sums, Index domain, Index place) {
  Matrix& series = model.series[place];
  const auto add_products = [&](double sign) {
    if (series.rows() == 0) return;
    const Dense gram = decorrelated_gram(series, model.centring, model.correlation_time);
    as_dense(model.products).row(place) +=
        sign * as_vector(varying_rows(model, std::span(gram.data(), gram.size())));
  };
  Matrix all = series;
  for (Index i = 0; i < sums.series[domain].rows(); ++i) all.append_row(sums.series[domain].row(i));
  all = in_time_order(all, sums.names[domain]);
  add_products(-1);
  series = std::move(all);
  add_products(1);
}

}  // namespace

void Model::validate() const {
  const Index q = std::ssize(terms.varying);
  const Index count = terms.size();
  variances.validate(q);
  require(!subgroups.empty(), "a model needs a subgroup");
  for (const Subgroup& subgroup : subgroups) {
    require(is_positive(subgroup.share), "a subgroup needs a positive share");
    require_coefficients(*this, subgroup.coefficients, subgroup.covariance);
  }
  require(subgroup_of.size() == domains.size() && products.rows() == std::ssize(domains) &&
              products.columns() == q * (count + 1) &&
              std::all_of(subgroup_of.begin(), subgroup_of.end(),
                          [&](Index s) { return s >= -1 && s < std::ssize(subgroups); }),
          "a domain needs an existing subgroup, and a product for each varying term and column");
  if (plain) {
    plain->variances.validate(q);
    require(plain->coefficients.rows() == 1 && plain->covariances.size() == 1,
            "the plain model has one subgroup");
    require_coefficients(*this, plain->coefficients.row(0), plain->covariances[0]);
  }
  require(centring.origin.empty() || (std::ssize(centring.origin) == count + 1 && centring.intercept >= 0 &&
                                      centring.intercept < count),
          "centred columns need an origin each, and an intercept");
  require_finite<double>(centring.origin, "the origin");
  require(support.rows() == 0 || (support.rows() == std::ssize(domains) && support.columns() == 3),
          "the support needs three counts for each domain");
  require(totals.empty() || totals.size() == centring.origin.size() + 1,
          "the totals need a weight, and a sum for each origin");
  require_series(*this);
  require_factors(*this);
}

void add_support(Model& model, Index place, const std::array<double, 3>& counts) {
  if (model.support.columns() == 0) return;
  model.support.resize_rows(std::max(model.support.rows(), place + 1));
  as_dense(model.support).row(place) += as_vector(counts);
}

void add_domain(Model& model, const Sums& sums, Index domain, Index place) {
  if (place == model.products.rows()) {
    model.products.resize_rows(place + 1);
    if (model.correlation_time > 0) model.series.emplace_back(0, sums.width() + 1);
  }
  auto products = as_dense(model.products).row(place);
  if (model.correlation_time > 0) add_series(model, sums, domain, place);
  if (model.correlation_time > 0 && model.support.columns() == 0) return;
  const auto square = sums.square(domain, model.centring);
  if (model.correlation_time == 0) products += as_vector(varying_rows(model, square));

  const RowSums own(square, sums.rows[domain], model.centring,
                    sums.intercept < 0 ? -1 : sums.global() + sums.intercept);
  const auto rows = static_cast<double>(sums.rows[domain]);
  std::array counts{rows, rows, rows};
  // A total over a domain's rows tells of none, so columns count only if more than an intercept varies.
  for (Index k = 0; k < sums.width() && (sums.varying() > 1 || own.ones() != sums.global()); ++k) {
    const double behind = own.minority(k).rows;
    counts[1] = std::min(counts[1], behind);
    if (k >= sums.global() && k < sums.terms.size()) counts[2] = std::min(counts[2], behind);
  }
  add_support(model, place, counts);
  if (!model.totals.empty()) {
    model.totals[0] += own.at(own.ones(), own.ones());
    for (Index k = 0; k < sums.width(); ++k) model.totals[1 + k] += own.at(own.ones(), k);
  }
}

Model model_without_domains(const Terms& terms, const Fit& fit) {
  Model model{.terms = terms,
              .variances = fit.centred ? fit.centred->variances : fit.variances,
              .uncertain_membership = !fit.probability.empty(),
              .plain = fit.plain,
              .subgroups_predict_known = fit.subgroups_predict_known(),
              .subgroups_predict_new = fit.subgroups_predict_new(),
              .outliers = fit.plain ? fit.outliers : std::vector<std::string>(),
              .centring = fit.centring,
              .correlation_time = fit.correlation_time,
              .forecast_widening = fit.forecast_widening,
              .family = fit.family,
              .elsewhere = fit.elsewhere};
  for (const LevelEffects& factor : fit.factors) {
    model.factors.push_back({factor.name, factor.levels, {}, factor.conditional_variances, factor.variance});
    for (const Coefficient& effect : factor.effects) model.factors.back().effects.push_back(effect.estimate);
  }
  Index domains = 0;
  for (const Subgroup& subgroup : fit.subgroups) domains += subgroup.size;
  for (Index s = 0; s < std::ssize(fit.subgroups); ++s) {
    const Subgroup& subgroup = fit.subgroups[s];
    auto& kept = model.subgroups.emplace_back();
    kept = {subgroup.name,
            subgroup.share > 0 ? subgroup.share
                               : static_cast<double>(subgroup.size) / static_cast<double>(domains),
            {},
            subgroup.covariance};
    for (const Coefficient& coefficient : fit.global) kept.coefficients.push_back(coefficient.estimate);
    for (const Coefficient& coefficient : subgroup.coefficients)
      kept.coefficients.push_back(coefficient.estimate);
    if (!fit.centred) continue;
    std::ranges::copy(fit.centred->coefficients.row(s), kept.coefficients.begin());
    kept.covariance = fit.centred->covariances.at(s);
  }
  model.products = Matrix(0, std::ssize(model.terms.varying) * (model.terms.size() + 1));
  return model;
}

Model make_model(const Summaries& summaries, const Fit& fit) {
  Model model = model_without_domains(summaries.terms(), fit);
  model.domains = summaries.names();
  model.subgroup_of = fit.subgroup_of;
  model.products.reserve_rows(summaries.domains());
  model.support = Matrix(0, 3);
  if (!model.centring.origin.empty()) model.totals.resize(model.centring.origin.size() + 1);
  for (Index i = 0; i < summaries.domains(); ++i) add_domain(model, summaries.sums(), i, i);
  model.validate();
  return model;
}

}  // namespace hetra::diffs
