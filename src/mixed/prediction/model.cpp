#include "mixed/prediction/model.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/prediction/series.hpp"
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
  for (const LevelEffects& factor : model.factors) {
    const Index width = factor.is_random() ? std::ssize(factor.terms) : 1;
    const auto has_shape = [](const Matrix& matrix, Index rows, Index columns) {
      return matrix.rows() == rows && (rows == 0 || matrix.columns() == columns);
    };
    require(has_shape(factor.effects, std::ssize(factor.levels), width) &&
                has_shape(factor.errors, std::ssize(factor.levels), width * width),
            "each level of a factor needs its effects and their errors");
    require_finite(cells_of(factor.effects), "a factor's effects");
    require_finite(cells_of(factor.errors), "a factor's errors");
    if (factor.is_random()) Variances{1, factor.covariance}.validate(width);
  }
  require(!model.correlation || traits_of(model.family).has_noise,
          "only a linear model has serial correlation");
}

void require_series(const Model& model) {
  require(is_nonnegative(model.correlation.time) && is_nonnegative(model.correlation.step),
          "the correlation time must not be negative");
  const auto [widening, term, step] = model.forecasts;
  require(is_positive(widening) && is_nonnegative(step) && term >= -1 && term < model.terms.size(),
          "forecasts need a positive widening, along one of the terms");
  require(model.series.size() == (model.correlation ? model.domains.size() : 0),
          "with serial correlation, and only then, each domain needs its rows");
  for (const Matrix& series : model.series) {
    require(series.columns() == model.terms.size() + 2 || series.columns() == model.terms.size() + 3,
            "a domain's row needs a time, each term and the response");
    require_finite<double>(series, "a domain's rows");
    for (Index i = 0; i < series.rows(); ++i) {
      require(i == 0 || series(i - 1, 0) < series(i, 0), "a domain's times must rise");
      require(weight_of(series, i, model.terms) > 0, "a row's weight must be positive");
    }
  }
}

}  // namespace

// The model's series may be only the last state of the rows that its products hold, so those are added to.
void add_series(Model& model, const Matrix& rows, Index place) {
  model.products.resize_rows(std::max(model.products.rows(), place + 1));
  model.series.resize(model.products.rows(), Matrix(0, model.terms.size() + 2));
  Matrix& series = model.series[place];
  const auto add_products = [&](double sign) {
    if (series.rows() == 0) return;
    const Dense gram = whitened_gram(series, model.terms, model.centring, model.correlation);
    as_dense(model.products).row(place) +=
        sign * as_vector(varying_rows(model, std::span(gram.data(), gram.size())));
  };
  Matrix all = merged(series, rows, model.terms, model.domains[place]);
  add_products(-1);
  series = std::move(all);
  add_products(1);
}

void Model::validate() const {
  const Index q = std::ssize(terms.varying);
  const Index count = terms.size();
  variances.validate(q);
  require(!subgroups.empty(), "a model needs a subgroup");
  for (const Subgroup& subgroup : subgroups) {
    require(is_positive(subgroup.share), "a subgroup needs a positive share");
    require_coefficients(*this, subgroup.coefficients, subgroup.covariance);
    subgroup.effects.validate();
    require(subgroup.effects.terms == subgroups[0].effects.terms &&
                (subgroup.effects.terms.empty() || std::ssize(subgroup.effects.terms) >= count),
            "each subgroup needs the fixed effects of all terms");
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
  require(support.rows() == 0 || (support.rows() == std::ssize(domains) && support.columns() == 4),
          "the support needs four counts for each domain");
  require(totals.empty() || totals.size() == centring.origin.size() + 1,
          "the totals need a weight, and a sum for each origin");
  require_series(*this);
  require_factors(*this);
  nuisance.validate();
  const FamilyTraits& traits = traits_of(family);
  require(traits.takes(family.link) && traits.is_ordinal != nuisance.categories.empty() &&
              (traits.has_noise || traits.has_dispersion != nuisance.dispersion.terms.empty()) &&
              (family.zeros == Zeros::Plain) == nuisance.zero.terms.empty() &&
              (traits.has_noise || nuisance.visits.empty()),
          "a model needs the link and the nuisance parameters of its family");
}

void add_support(Model& model, Index place, const std::array<double, 3>& counts) {
  if (model.support.columns() == 0) return;
  model.support.resize_rows(std::max(model.support.rows(), place + 1));
  as_dense(model.support).row(place).head(3) += as_vector(counts);
}

void add_domain(Model& model, const Sums& sums, Index domain, Index place, std::span<const Matrix> series) {
  model.products.resize_rows(std::max(model.products.rows(), place + 1));
  const auto square = sums.square(domain, model.centring);
  if (model.correlation) {
    add_series(model, series[domain], place);
  } else {
    as_dense(model.products).row(place) += as_vector(varying_rows(model, square));
  }
  const RowSums own(square, sums.rows[domain], model.centring, sums.intercept);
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
              .correlation = fit.correlation,
              .forecasts = fit.forecasts,
              .family = fit.family,
              .has_effects = fit.has_effects,
              .nuisance = fit.nuisance,
              .factors = fit.factors,
              .elsewhere = fit.elsewhere,
              .likelihoods = fit.likelihoods};
  auto& thresholds = model.nuisance.thresholds.coefficients;
  double mean = 0;
  for (const Coefficient& each : thresholds) mean += each.estimate / static_cast<double>(thresholds.size());
  for (Coefficient& each : thresholds) each = {each.estimate - mean, NAN};
  Index domains = 0;
  for (const Subgroup& subgroup : fit.subgroups) domains += subgroup.size;
  for (Index s = 0; s < std::ssize(fit.subgroups); ++s) {
    const Subgroup& subgroup = fit.subgroups[s];
    auto& kept = model.subgroups.emplace_back();
    kept = {subgroup.name,
            subgroup.share > 0 ? subgroup.share
                               : static_cast<double>(subgroup.size) / static_cast<double>(domains),
            {},
            subgroup.covariance,
            subgroup.effects};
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
  model.support = Matrix(0, 4);
  if (!model.centring.origin.empty()) model.totals.resize(model.centring.origin.size() + 1);
  const bool is_serial = fit.correlation.time > 0;
  const Sums& sums = fit.working && !is_serial ? *fit.working : summaries.sums();
  require(sums.names == summaries.names(), "the fit must be one of these summaries");
  const auto series = is_serial ? series_of(sums, fit.factors, fit.nuisance) : std::vector<Matrix>();
  for (Index i = 0; i < summaries.domains(); ++i) add_domain(model, sums, i, i, series);
  const Sums& given = summaries.sums();
  if (given.kept.rows.rows() > 0)
    as_dense(model.support).col(3) = as_vector(
        answers_of({.names = given.names, .of_row = given.kept.domains.of_row}, given.kept, given.structure));
  model.validate();
  return model;
}

}  // namespace hetra::diffs
