#include "frontends/c/fit_handle.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "jobs/regression/fit_output.hpp"

using namespace hetra;

namespace {

/// Each of the kept names' place among all, or -1.
std::vector<Index> places_among(const std::vector<std::string>& all, const std::vector<std::string>& kept) {
  std::vector<Index> places;
  places.reserve(kept.size());
  std::unordered_map<std::string_view, Index> place_of;
  for (const std::string& name : all) place_of.emplace(name, std::ssize(place_of));
  for (const std::string& name : kept) places.push_back(place_of.contains(name) ? place_of.at(name) : -1);
  return places;
}

/// The design of a fit of summaries lists the terms that it dropped too.
diffs::Terms terms_before_storing(const io::Design& design, const diffs::Terms& kept) {
  if (!jobs::is_of_summaries(design)) return kept;
  diffs::Terms all;
  for (const auto& variable : design.variables)
    (variable.varying ? all.varying : all.global).push_back(variable.column);
  const auto lacks = [](const auto& names, const auto& some) {
    return std::ranges::count(places_among(names, some), -1) > 0;
  };
  if (lacks(all.global, kept.global) || lacks(all.varying, kept.varying))
    throw DataError("the model has a term that comes from no column");
  return all;
}

}  // namespace

hetra_fit::hetra_fit(jobs::Fitted job, diffs::Terms all, Index rows, diffs::Level level)
    : result(jobs::fit_result({job, job.fit, job.summaries->names(), rows})),
      design(job.stored_design()),
      predictor(job.model().model, level),
      terms(std::move(all)),
      value(std::move(job.fit)),
      arrivals_(job.summaries->arrivals()) {
  lay_out(job.global);
  value.probability.resize(value.subgroup_of.size(), 1);
}

hetra_fit::hetra_fit(io::RegressionModel stored, diffs::Level level)
    : design(std::move(stored.design)),
      predictor(std::move(stored.model), level),
      terms(terms_before_storing(design, predictor.model().terms)),
      value(diffs::estimates_of(predictor.model())) {
  jobs::Coefficients named(value.global.size());
  for (std::size_t k = 0; k < named.size(); ++k)
    named[k] = {predictor.model().terms.global[k], value.global[k]};
  lay_out(named);
}

void hetra_fit::lay_out(const jobs::Coefficients& global_coefficients) {
  global_places_ = places_among(terms.global, predictor.model().terms.global);
  varying_places_ = places_among(terms.varying, predictor.model().terms.varying);
  const Index q = std::ssize(terms.varying);
  centres = errors = Matrix(std::ssize(value.subgroups), q);
  std::fill_n(errors.data(), errors.rows() * q, NAN);
  effect_covariance = Matrix(q, q);
  const Matrix covariances = widened(jobs::identified_covariance(value, "", predictor.model().terms.varying,
                                                                 value.variances.effect_covariance));
  for (Index k = 0; k < std::ssize(varying_places_); ++k) {
    std::ranges::copy(covariances.row(k), effect_covariance.row(varying_places_[k]).begin());
    for (Index s = 0; s < centres.rows(); ++s) {
      centres(s, varying_places_[k]) = value.subgroups[s].coefficients[k].estimate;
      errors(s, varying_places_[k]) = value.subgroups[s].coefficients[k].std_error;
    }
  }
  value.domain_coefficients = widened(value.domain_coefficients);
  value.effect_errors = widened(value.effect_errors);

  global = Matrix(std::ssize(terms.global), 2);
  for (Index k = 0; k < global.rows(); ++k) global(k, 1) = NAN;
  const auto listed = places_among(terms.global, jobs::terms_of(global_coefficients));
  for (std::size_t k = 0; k < listed.size(); ++k) {
    global(listed[k], 0) = global_coefficients[k].value.estimate;
    global(listed[k], 1) = global_coefficients[k].value.std_error;
  }
  for (const diffs::LevelEffects& factor : value.factors) {
    if (!factor.is_random())
      std::ranges::copy(places_among(terms.global, factor.levels), std::back_inserter(sparse_places_));
  }
  std::erase(sparse_places_, -1);
}

Matrix hetra_fit::widened(const Matrix& kept) const {
  Matrix all(kept.rows(), std::ssize(terms.varying));
  for (Index i = 0; i < kept.rows(); ++i) {
    for (Index k = 0; k < kept.columns(); ++k) all(i, varying_places_[k]) = kept(i, k);
  }
  return all;
}

void hetra_fit::gather(const Context& context, diffs::GatherTo to) {
  if (context.ranks().total(value.elsewhere.count) == 0) return;
  const diffs::OwnDomains own(std::span(predictor.model().domains).first(arrivals_.size()), arrivals_);
  diffs::Predictor whole(diffs::gather(context, own, predictor.model(), to), predictor.level());
  value = diffs::gather(context, own, value, to).fit;
  predictor = std::move(whole);
  arrivals_.resize(value.subgroup_of.size());
  std::iota(arrivals_.begin(), arrivals_.end(), 0);
}

diffs::Prediction hetra_fit::predict(const std::string& domain, std::span<const double> row) {
  if (!result &&
      std::ranges::any_of(predictor.model().factors, [](const auto& factor) { return !factor.is_random(); }))
    throw InvalidArgument("a loaded fit with a category of many levels predicts only tables");
  if (std::ssize(row) != terms.size()) throw InvalidArgument("a row needs a value for each term");
  std::vector<double> kept;
  kept.reserve(row.size());
  for (const Index place : global_places_) kept.push_back(place < 0 ? 0 : row[place]);
  for (const Index place : varying_places_) kept.push_back(row[terms.global.size() + place]);
  double of_sparse_terms = 0;
  for (const Index place : sparse_places_) of_sparse_terms += row[place] * global(place, 0);
  return predictor.predict(domain, kept, {.offset = of_sparse_terms});
}
