#include "mixed/inference/fit_result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "hetra/prediction.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/inference/gathering.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// A prediction from raw columns loses about the cube of a term's offset over its spread, times 1e-16, and the
// first power of the response's.
constexpr double kLargeOffset = 1e4;
constexpr double kLargeResponseOffset = 1e7;

bool precedes(const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; }

/// Of each subgroup's domains, the one that comes first by name.
std::vector<std::string> first_names(Communicator& ranks, const Partition& partition,
                                     const std::vector<std::string>& names) {
  std::vector<std::string> first(partition.size());
  const auto consider = [&](Index s, const std::string& name) {
    if (!name.empty() && (first[s].empty() || precedes(name, first[s]))) first[s] = name;
  };
  for (std::size_t i = 0; i < names.size(); ++i) consider(partition.subgroup_of[i], names[i]);
  for (const auto& theirs : all_values(ranks, first)) {
    for (Index s = 0; s < partition.size(); ++s) consider(s, theirs[s]);
  }
  return first;
}

std::vector<Coefficient> with_errors(const Regression& regression, Index subgroup,
                                     const FixedEffects& effects, Index first, Index count) {
  std::vector<Coefficient> coefficients;
  std::vector<double> weights(effects.terms.size());
  for (Index k = first; k < first + count; ++k) {
    const double variance = regression.covariances[subgroup](k, k);
    coefficients.push_back({regression.coefficients(subgroup, k), variance > 0 ? std::sqrt(variance) : NAN});
    if (effects.slopes.empty() && effects.adjusted.rows() == 0) continue;
    weights[k] = 1;
    const Coefficient found = effects.contrast(weights);
    coefficients.back().degrees_of_freedom = found.degrees_of_freedom;
    coefficients.back().inflation = found.inflation;
    weights[k] = 0;
  }
  return coefficients;
}

/// `expected` are those that the model itself holds.
void note_held_terms(const std::vector<std::string>& terms, const std::vector<Coefficient>& coefficients,
                     const std::set<std::string>& expected, const std::string& where, Notes& notes) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (!std::isnan(coefficients[k].std_error) || expected.contains(terms[k])) continue;
    notes.add(NoteKind::HeldTerm,
              fmt::format("'{}' cannot be told from the other terms{}, and is held at 0", terms[k], where));
  }
}

Regression in_order(const Regression& regression, std::span<const Index> order) {
  Regression ordered{regression.variances, Matrix(0, regression.coefficients.columns()), {}};
  for (const Index s : order) {
    ordered.coefficients.append_row(regression.coefficients.row(s));
    ordered.covariances.push_back(regression.covariances[s]);
  }
  return ordered;
}

bool has_large_offset(const ReducedDomains& domains) {
  const auto& origin = domains.sums().centring.origin;
  for (Index j = 0; j < std::ssize(origin); ++j) {
    const double spread = std::sqrt(domains.total()(j, j) / static_cast<double>(domains.rows()));
    if (std::abs(origin[j]) > spread * (j + 1 < std::ssize(origin) ? kLargeOffset : kLargeResponseOffset))
      return true;
  }
  return false;
}

void set_probabilities(const Matrix& probabilities, std::span<const Index> order, Fit& fit) {
  if (probabilities.columns() == 0) return;
  fit.probabilities = Matrix(probabilities.rows(), probabilities.columns());
  for (Index i = 0; i < probabilities.rows(); ++i) {
    for (Index s = 0; s < std::ssize(order); ++s) fit.probabilities(i, s) = probabilities(i, order[s]);
    fit.probability.push_back(fit.probabilities(i, fit.subgroup_of[i]));
  }
}

}  // namespace

std::vector<Index> subgroups_in_order(Communicator& ranks, const Partition& partition,
                                      const std::vector<std::string>& names) {
  const auto first = first_names(ranks, partition, names);
  const auto& sizes = partition.sizes;
  std::vector<Index> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
    return sizes[a] != sizes[b] ? sizes[a] > sizes[b] : precedes(first[a], first[b]);
  });
  return order;
}

std::vector<std::string> in_name_order(std::vector<std::string> names) {
  std::ranges::sort(names, precedes);
  return names;
}

Estimates pooled_estimates(const ReducedDomains& domains, const Partition& partition,
                           const VarianceComponents& components, bool is_restricted) {
  const double noise = components.noise;
  // The residuals within domains are a small difference of large sums.
  const bool has_residuals = domains.rows() > domains.size() * domains.varying();
  if (domains.sums().family().has_noise && (has_residuals || components.form != Covariance::Given) &&
      noise * static_cast<double>(domains.rows()) < 1e-13 * domains.total().bottomRightCorner(1, 1).sum())
    throw DataError("the noise is too small beside the response to survive rounding");
  const Pooled pooled = pool(domains, partition, components.ratio);
  Estimates estimates{
      .regression = {variances_of(components), Matrix(0, domains.global() + domains.varying()), {}},
      .components = components,
      .log_likelihood = -pooled.deviance({is_restricted, noise}) / 2,
      .coefficients = pooled.coefficients};
  for (const Pooled::Subgroup& subgroup : pooled.subgroups) {
    estimates.regression.coefficients.append_row(
        std::span(subgroup.coefficients.data(), subgroup.coefficients.size()));
    estimates.regression.covariances.push_back(to_matrix(noise * subgroup.covariance));
  }
  return estimates;
}

std::pair<Matrix, Matrix> with_predicted_effects(const ReducedDomains& domains, const Eigen::VectorXd& global,
                                                 const VarianceComponents& components, const Dense& centres,
                                                 std::span<const Index> centre_of) {
  const Index q = domains.varying();
  const Dense to_raw = domain_term(domains).to_raw();
  Dense raw_centres = centres;
  Eigen::VectorXd all(global.size() + q);
  for (Index s = 0; s < centres.rows() && !domains.sums().centring.origin.empty(); ++s) {
    all << global, centres.row(s).transpose();
    uncentre(std::span(all.data(), all.size()), domains.sums().centring);
    raw_centres.row(s) = all.tail(q);
  }
  const Eigen::VectorXd prior_variances = sandwich(to_raw, components.ratio).diagonal();
  std::pair found{Matrix(domains.own_size(), q), Matrix(domains.own_size(), q)};
  domains.predict_effects(
      components.ratio, global, centres, centre_of, to_raw, [&](const Dense& part, Index first) {
        for (Index i = first; i < first + part.rows(); ++i) {
          for (Index k = 0; k < q; ++k) {
            found.first(i, k) = raw_centres(centre_of.empty() ? i : centre_of[i], k) + part(i - first, k);
            found.second(i, k) =
                std::sqrt(components.noise * std::max(0.0, prior_variances[k] - part(i - first, q + k)));
          }
        }
      });
  return found;
}

Fit make_fit(const ReducedDomains& domains, const Partition& partition, const Estimates& estimates,
             std::vector<FixedEffects> effects) {
  const Sums& sums = domains.sums();
  const Index p = domains.global();
  const auto order = subgroups_in_order(domains.ranks(), partition, sums.names);
  const Regression centred = in_order(estimates.regression, order);
  const Regression raw = uncentred(centred, sums.centring);
  auto [coefficients, errors] = with_predicted_effects(
      domains, global_coefficients(centred, p), estimates.components,
      as_dense(estimates.regression.coefficients).rightCols(domains.varying()), partition.subgroup_of);
  if (estimates.effect_errors.columns() > 0) errors = estimates.effect_errors;
  Fit fit{.global = with_errors(raw, 0, effects[order[0]], 0, p),
          .domain_coefficients = std::move(coefficients),
          .effect_errors = std::move(errors),
          .variances = {raw.variances.noise,
                        to_matrix(raw.variances.noise *
                                  raw_covariance(domain_term(domains), estimates.components.ratio))},
          .covariance = estimates.components.form,
          .notes = estimates.components.notes,
          .family = sums.structure.family,
          .has_effects = sums.structure.has_effects,
          .nuisance = estimates.nuisance,
          .factors = estimates.factors,
          .dispersion = estimates.dispersion,
          .elsewhere = domains_elsewhere(domains.ranks(), sums.names)};
  // A sparse category may explain a global term, which then counts as aliased.
  if (fit.factors.empty() || fit.factors.back().is_random())
    note_held_terms(sums.terms.global, fit.global, {}, "", fit.notes);
  const auto first = first_names(domains.ranks(), partition, sums.names);
  std::vector<Index> place(partition.size());
  for (const Index s : order) {
    place[s] = std::ssize(fit.subgroups);
    fit.subgroups.push_back({partition.sizes[s], with_errors(raw, place[s], effects[s], p, domains.varying()),
                             std::to_string(place[s] + 1), raw.covariances[place[s]],
                             estimates.shares.empty() ? 0 : estimates.shares[s], std::move(effects[s])});
    note_held_terms(sums.terms.varying, fit.subgroups.back().coefficients,
                    partition.size() == 1 ? sums.structure.zero_mean : std::set<std::string>(),
                    fmt::format(" in the subgroup of domain '{}'", first[s]), fit.notes);
  }
  for (const Index s : partition.subgroup_of) fit.subgroup_of.push_back(place[s]);
  set_probabilities(estimates.probabilities, order, fit);
  // An ordinal model predicts with the intercept that its thresholds may yet take in.
  if (has_large_offset(domains) || sums.family().is_ordinal) {
    fit.centring = sums.centring;
    fit.centred = centred;
  }
  if (estimates.plain)
    fit.plain = fit.centred ? *estimates.plain : uncentred(*estimates.plain, sums.centring);
  return fit;
}

Fit estimates_of(const Model& model) {
  model.validate();
  Regression centred{model.variances, Matrix(0, model.terms.size())};
  for (const Model::Subgroup& subgroup : model.subgroups) {
    centred.coefficients.append_row(subgroup.coefficients);
    centred.covariances.push_back(subgroup.covariance);
  }
  const Regression raw = uncentred(std::move(centred), model.centring);
  const Index p = std::ssize(model.terms.global);
  Fit fit{.global = with_errors(raw, 0, model.subgroups[0].effects, 0, p),
          .subgroup_of = model.subgroup_of,
          .variances = raw.variances,
          .reml_log_likelihood = NAN,
          .log_likelihood = NAN,
          .bic = NAN,
          .correlation = model.correlation,
          .family = model.family,
          .has_effects = model.has_effects,
          .nuisance = model.nuisance,
          .elsewhere = model.elsewhere};
  for (Index s = 0; s < std::ssize(model.subgroups); ++s) {
    fit.subgroups.push_back(
        {std::ranges::count(model.subgroup_of, s),
         with_errors(raw, s, model.subgroups[s].effects, p, std::ssize(model.terms.varying)),
         model.subgroups[s].name, raw.covariances[s], model.subgroups[s].share, model.subgroups[s].effects});
  }
  return fit;
}

}  // namespace hetra::diffs
