#include "mixed/model/nuisance.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"
#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

// Each parameter costs a few evaluations of the likelihood, and a Gaussian dispersion's a few hundred.
constexpr std::size_t kMostNuisanceTerms = 100;
constexpr std::size_t kMostVisits = 30;

}  // namespace

Structure completed(Structure structure) {
  const FamilyTraits& traits = traits_of(structure.family);
  if (traits.has_dispersion && structure.dispersion.empty()) structure.dispersion = {kInterceptName};
  if (structure.family.zeros != Zeros::Plain && structure.zero.empty()) structure.zero = {kInterceptName};
  structure.plan(!structure.visits.empty(), false).validate();
  require(structure.zero.empty() || structure.family.zeros != Zeros::Plain,
          "terms of the zeros need extra zeros");
  require(traits.is_ordinal != structure.categories.empty(),
          "an ordinal response, and no other, needs categories");
  if (structure.categories.size() == 1) throw DataError(kConstantResponse);
  for (const auto& [names, what] : {std::pair(&structure.dispersion, "terms of the dispersion"),
                                    std::pair(&structure.zero, "terms of the zeros"),
                                    std::pair(&structure.categories, "categories of the response")}) {
    if (names->size() > kMostNuisanceTerms)
      throw DataError(fmt::format("there are {} {}, and a fit takes at most {}; join some", names->size(),
                                  what, kMostNuisanceTerms));
  }
  if (structure.visits.size() > kMostVisits)
    throw DataError(
        fmt::format("there are {} different times, and an unstructured covariance takes at most {}; "
                    "name each row's scheduled visit, or use AR(1)",
                    structure.visits.size(), kMostVisits));
  return structure;
}

Index nuisance_count(const Structure& structure) {
  const Index visits = std::ssize(structure.visits);
  return std::ssize(structure.dispersion) + std::ssize(structure.zero) +
         std::max<Index>(0, std::ssize(structure.categories) + visits * (visits + 1) / 2 - 1);
}

Dense visit_factor(const Eigen::VectorXd& parameters, Index visits) {
  Dense factor = Dense::Identity(visits, visits);
  for (Index i = 1, first = 0; i < visits; first += ++i) {
    factor.row(i).head(i) = parameters.segment(first, i);
    factor.row(i) *= std::exp(parameters[first + i]);
  }
  return factor;
}

Eigen::VectorXd visit_gradient(const Eigen::VectorXd& parameters, const Dense& of_covariance) {
  const Dense factor = visit_factor(parameters, of_covariance.rows());
  const Dense of_factor = 2 * product(of_covariance, factor);
  Eigen::VectorXd gradient(parameters.size());
  for (Index i = 1, first = 0; i < factor.rows(); first += ++i) {
    gradient.segment(first, i) = factor(i, i) * of_factor.row(i).head(i);
    gradient[first + i] = of_factor.row(i).dot(factor.row(i));
  }
  return gradient;
}

std::vector<double> noise_weights(const Observations& rows, const Nuisance& nuisance) {
  auto weights = rows.weights;
  if (nuisance.dispersion.terms.empty()) return weights;
  weights.resize(rows.rows.rows(), 1);
  for (Index i = 0; i < std::ssize(weights); ++i) weights[i] *= nuisance.weight(rows.nuisance_terms.row(i));
  return weights;
}

double Nuisance::weight(std::span<const double> terms, double visit) const {
  if (!visits.empty() && !std::isnan(visit)) {
    require(visit >= 0 && visit < static_cast<double>(visits.size()),
            "a row's time must be the place of its visit");
    return noise / visit_covariance(static_cast<Index>(visit), static_cast<Index>(visit));
  }
  return terms.empty() ? 1 : noise * std::exp(-dispersion.predictor(terms));
}

void Nuisance::validate() const {
  const auto is_finite = [](const Coefficient& each) { return std::isfinite(each.estimate); };
  for (const Submodel* part : {&dispersion, &zero, &thresholds})
    require(
        part->terms.size() == part->coefficients.size() && std::ranges::all_of(part->coefficients, is_finite),
        "each nuisance term needs a finite coefficient");
  require(thresholds.terms.size() + 1 == std::max<std::size_t>(1, categories.size()) &&
              std::ranges::is_sorted(thresholds.coefficients, {}, &Coefficient::estimate),
          "the thresholds must rise, with one between each two categories");
  require(is_positive(noise) && is_nonnegative(overdispersion.linear) &&
              is_nonnegative(overdispersion.quadratic) && is_positive(overdispersion.pearson),
          "the noise and the overdispersion must not be negative");
  if (!visits.empty()) Variances{1, visit_covariance}.validate(std::ssize(visits));
}

}  // namespace hetra::diffs
