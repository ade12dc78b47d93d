#include "diffs/pooling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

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

std::vector<Coefficient> with_errors(const Pooled::Subgroup& subgroup, Index first, Index count,
                                     double noise) {
  std::vector<Coefficient> coefficients;
  for (Index k = first; k < first + count; ++k) {
    const double variance = noise * subgroup.covariance(k, k);
    coefficients.push_back({subgroup.coefficients[k], variance > 0 ? std::sqrt(variance) : NAN});
  }
  return coefficients;
}

/// Each domain's alpha_s + u_i.
Matrix domain_coefficients(const ReducedDomains& domains, const Partition& partition, const Pooled& pooled,
                           const Dense& ratio) {
  const int q = static_cast<int>(domains.varying());
  const Index size = backend::likelihood_size(q);
  const backend::Buffer<double> records(domains.backend(), domains.own_size() * size);
  domains.likelihoods(ratio, 1, pooled.subgroups[0].coefficients.head(domains.global()), records.data());
  Matrix coefficients(domains.own_size(), q);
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
    const double* centre = pooled.subgroups[partition.subgroup_of[i]].coefficients.data() + domains.global();
    for (int k = 0; k < q; ++k) score[k] = algebra.score(part.row(i % most).data(), centre, k);
    for (Index k = 0; k < q; ++k) coefficients(i, k) = centre[k] + ratio.row(k).dot(score);
  }
  return coefficients;
}

void note_held_terms(const std::vector<std::string>& terms, const std::vector<Coefficient>& coefficients,
                     const std::string& where, NoteList& notes) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (!std::isnan(coefficients[k].std_error)) continue;
    notes.add(NoteKind::HeldTerm,
              fmt::format("'{}' cannot be told from the other terms{}, and is held at 0", terms[k], where));
  }
}

}  // namespace

double Pooled::deviance(double noise) const {
  return log_determinants + squares / noise + freedom * std::log(2 * std::numbers::pi * noise);
}

Pooled pool(const ReducedDomains& domains, const Partition& partition, const Dense& ratio) {
  const Index p = domains.global();
  const Index q = domains.varying();
  const auto weighted = domains.weighted(ratio, partition);
  Pooled pooled{.information = Dense::Zero(q, q),
                .log_determinants = weighted.log_determinant,
                .freedom = static_cast<double>(domains.rows())};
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

Components given_components(const Variances& variances) {
  return {as_dense(variances.effect_covariance) / variances.noise, variances.noise};
}

Fit pooled_fit(const Summaries& summaries, const ReducedDomains& domains, const Partition& partition,
               const Components& components) {
  const Index p = domains.global();
  const double noise = components.noise;
  // The residuals within domains are a small difference of large sums.
  const bool has_residuals = domains.rows() > domains.size() * domains.varying();
  if (has_residuals &&
      noise * static_cast<double>(domains.rows()) < 1e-13 * domains.total().bottomRightCorner(1, 1).sum()) {
    throw DataError(
        "the noise is too small beside the response to survive rounding; if the response has a large offset, "
        "subtract it");
  }
  const Pooled pooled = pool(domains, partition, components.ratio);
  Fit fit{.global = with_errors(pooled.subgroups[0], 0, p, noise),
          .domain_coefficients = domain_coefficients(domains, partition, pooled, components.ratio),
          .variances = {noise, to_matrix(noise * components.ratio)},
          .covariance = components.form,
          .reml_log_likelihood = -pooled.deviance(noise) / 2,
          .notes = components.notes};
  note_held_terms(summaries.terms().global, fit.global, "", fit.notes);
  std::vector<Index> place(partition.size());
  const auto first = first_names(domains.ranks(), partition, summaries.names());
  for (const Index s : subgroups_in_order(partition.sizes, first)) {
    place[s] = std::ssize(fit.subgroups);
    fit.subgroups.push_back(
        {partition.sizes[s], with_errors(pooled.subgroups[s], p, domains.varying(), noise),
         std::to_string(place[s] + 1), to_matrix(noise * pooled.subgroups[s].covariance)});
    note_held_terms(summaries.terms().varying, fit.subgroups.back().coefficients,
                    fmt::format(" in the subgroup of domain '{}'", first[s]), fit.notes);
  }
  for (const Index s : partition.subgroup_of) fit.subgroup_of.push_back(place[s]);
  return fit;
}

}  // namespace hetra::diffs
