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

/// Largest first. Equals go by their first names, so that the order of the rows does not matter.
std::vector<Index> subgroups_in_order(const std::vector<Index>& sizes,
                                      const std::vector<std::string>& first) {
  std::vector<Index> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
    return sizes[a] != sizes[b] ? sizes[a] > sizes[b] : precedes(first[a], first[b]);
  });
  return order;
}

std::vector<Coefficient> with_errors(const Regression& regression, Index subgroup, Index first, Index count) {
  std::vector<Coefficient> coefficients;
  for (Index k = first; k < first + count; ++k) {
    const double variance = regression.covariances[subgroup](k, k);
    coefficients.push_back({regression.coefficients(subgroup, k), variance > 0 ? std::sqrt(variance) : NAN});
  }
  return coefficients;
}

void note_held_terms(const std::vector<std::string>& terms, const std::vector<Coefficient>& coefficients,
                     const std::string& where, Notes& notes) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (!std::isnan(coefficients[k].std_error)) continue;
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

/// Each domain's alpha_s + u_i, for the raw columns.
Matrix domain_coefficients(const ReducedDomains& domains, const Partition& partition,
                           const Estimates& estimates) {
  const Index p = domains.global();
  const Index q = domains.varying();
  const auto regression = as_dense(estimates.regression.coefficients);
  Matrix centres(domains.own_size(), q);
  for (Index i = 0; i < centres.rows(); ++i)
    as_dense(centres).row(i) = regression.row(partition.subgroup_of[i]).tail(q);
  Matrix found = with_predicted_effects(domains, global_coefficients(estimates.regression, p),
                                        estimates.components.ratio, std::move(centres));
  if (domains.sums().centring.origin.empty()) return found;
  Eigen::VectorXd all(p + q);
  for (Index i = 0; i < found.rows(); ++i) {
    all << regression.row(0).head(p).transpose(), as_vector(found.row(i));
    uncentre(std::span(all.data(), all.size()), domains.sums().centring);
    as_dense(found).row(i) = all.tail(q);
  }
  return found;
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

Index terms_within_domains(const ReducedDomains& domains) {
  const Index p = domains.global();
  const Dense within = domains.within().topLeftCorner(p, p);
  return p - std::ssize(invert_independent(within, within.diagonal()).dependent);
}

/// The rule of nlme: a term that varies within domains has the rows' degrees of freedom, and any other the
/// domains'.
void set_freedom(const ReducedDomains& domains, const Estimates& estimates, Fit& fit) {
  double between = freedom_between(domains, std::ssize(fit.subgroups));
  double within = std::max(between, static_cast<double>(domains.rows() - domains.size() * domains.varying() -
                                                        terms_within_domains(domains)));
  if (estimates.components.form == Covariance::Given) {
    between = within = HUGE_VAL;
  } else if (std::ssize(fit.subgroups) == domains.size()) {
    between = within = static_cast<double>(domains.rows() - estimates.coefficients);
  }
  fit.subgroup_freedom = between;
  for (Index j = 0; j < domains.global(); ++j)
    fit.global_freedom.push_back(domains.within()(j, j) > 0 ? within : between);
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

std::vector<std::string> in_name_order(std::vector<std::string> names) {
  std::ranges::sort(names, precedes);
  return names;
}

Estimates pooled_estimates(const ReducedDomains& domains, const Partition& partition,
                           const VarianceComponents& components) {
  const double noise = components.noise;
  // The residuals within domains are a small difference of large sums.
  const bool has_residuals = domains.rows() > domains.size() * domains.varying();
  if ((has_residuals || components.form != Covariance::Given) &&
      noise * static_cast<double>(domains.rows()) < 1e-13 * domains.total().bottomRightCorner(1, 1).sum())
    throw DataError("the noise is too small beside the response to survive rounding");
  const Pooled pooled = pool(domains, partition, components.ratio);
  Estimates estimates{
      .regression = {variances_of(components), Matrix(0, domains.global() + domains.varying()), {}},
      .components = components,
      .reml_log_likelihood = -pooled.deviance(noise) / 2,
      .coefficients = domains.rows() - static_cast<Index>(pooled.freedom)};
  for (const Pooled::Subgroup& subgroup : pooled.subgroups) {
    estimates.regression.coefficients.append_row(
        std::span(subgroup.coefficients.data(), subgroup.coefficients.size()));
    estimates.regression.covariances.push_back(to_matrix(noise * subgroup.covariance));
  }
  return estimates;
}

double freedom_between(const ReducedDomains& domains, Index subgroups) {
  return static_cast<double>(
      std::max<Index>(1, domains.size() - subgroups - (domains.global() - terms_within_domains(domains))));
}

Fit make_fit(const ReducedDomains& domains, const Partition& partition, const Estimates& estimates) {
  const Sums& sums = domains.sums();
  const Index p = domains.global();
  const Covariance form = estimates.components.form;
  const auto first = first_names(domains.ranks(), partition, sums.names);
  const auto order = subgroups_in_order(partition.sizes, first);
  const Regression centred = in_order(estimates.regression, order);
  const Regression raw = uncentred(centred, sums.centring);
  const Index parameters =
      estimates.coefficients + (form == Covariance::Given ? 0 : 1 + parameter_count(form, domains.varying()));
  Fit fit{
      .global = with_errors(raw, 0, 0, p),
      .domain_coefficients = domain_coefficients(domains, partition, estimates),
      .variances = {raw.variances.noise,
                    to_matrix(raw.variances.noise * raw_ratio(domains, estimates.components))},
      .covariance = form,
      .reml_log_likelihood = estimates.reml_log_likelihood,
      .notes = estimates.components.notes,
      .log_likelihood = estimates.reml_log_likelihood,
      .bic = static_cast<double>(parameters) * std::log(domains.rows()) - 2 * estimates.reml_log_likelihood,
      .parameters = parameters,
      .elsewhere = domains_elsewhere(domains.ranks(), sums.names)};
  note_held_terms(sums.terms.global, fit.global, "", fit.notes);
  std::vector<Index> place(partition.size());
  for (const Index s : order) {
    place[s] = std::ssize(fit.subgroups);
    fit.subgroups.push_back({partition.sizes[s], with_errors(raw, place[s], p, domains.varying()),
                             std::to_string(place[s] + 1), raw.covariances[place[s]],
                             estimates.shares.empty() ? 0 : estimates.shares[s]});
    note_held_terms(sums.terms.varying, fit.subgroups.back().coefficients,
                    fmt::format(" in the subgroup of domain '{}'", first[s]), fit.notes);
  }
  for (const Index s : partition.subgroup_of) fit.subgroup_of.push_back(place[s]);
  set_probabilities(estimates.probabilities, order, fit);
  set_freedom(domains, estimates, fit);
  if (has_large_offset(domains)) {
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
  Fit fit{.global = with_errors(raw, 0, 0, p),
          .subgroup_of = model.subgroup_of,
          .variances = raw.variances,
          .reml_log_likelihood = NAN,
          .log_likelihood = NAN,
          .bic = NAN,
          .correlation_time = model.correlation_time,
          .family = model.family,
          .elsewhere = model.elsewhere};
  for (Index s = 0; s < std::ssize(model.subgroups); ++s) {
    fit.subgroups.push_back({std::ranges::count(model.subgroup_of, s),
                             with_errors(raw, s, p, std::ssize(model.terms.varying)), model.subgroups[s].name,
                             raw.covariances[s], model.subgroups[s].share});
  }
  return fit;
}

}  // namespace hetra::diffs
