#include "mixed/inference/nuisance_estimates.hpp"

#include <fmt/format.h>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/model/nuisance.hpp"

namespace hetra::diffs {

Eigen::VectorXd reported_nuisance(const MixedLikelihood& likelihood) {
  Eigen::VectorXd values = likelihood.nuisance();
  if (values.size() == 0) return values;
  const Sums& sums = likelihood.sums();
  values += std::log(likelihood.noise()) * likelihood.nuisance_space().of_noise;
  if (!sums.family().is_ordinal || likelihood.partition().size() > 1) return values;
  Eigen::VectorXd coefficients = likelihood.coefficients()(likelihood.rows().design().places_of(0));
  uncentre(std::span(coefficients.data(), coefficients.size()), sums.centring);
  return values.array() - coefficients[sums.intercept];
}

Nuisance nuisance_of(const MixedLikelihood& likelihood, VarianceComponents& components,
                     const Eigen::VectorXd& errors) {
  const Structure& structure = likelihood.sums().structure;
  Nuisance found{.categories = structure.categories, .visits = structure.visits};
  if (components.nuisance.size() == 0 && structure.visits.empty()) return found;
  found.noise = components.noise;
  const Eigen::VectorXd values =
      components.nuisance + std::log(found.noise) * likelihood.nuisance_space().of_noise;
  Index next = 0;
  const auto take = [&](const std::vector<std::string>& terms, std::string_view of,
                        std::string_view meaning) {
    Submodel part{terms};
    std::vector<std::string> unbounded;
    for (const std::string& term : terms) {
      const double error = errors.size() > 0 ? errors[next] : NAN;
      if (std::isinf(error)) unbounded.push_back(term);
      part.coefficients.push_back({values[next++], std::isfinite(error) && error > 0 ? error : NAN});
    }
    if (!unbounded.empty())
      components.notes.add(NoteKind::Boundary,
                           fmt::format("boundary fit: the data set no bound on '{}' of the {}{}",
                                       fmt::join(unbounded, "', '"), of, meaning));
    return part;
  };
  found.dispersion =
      take(structure.dispersion, "dispersion",
           likelihood.sums().family().is_count ? ", as where counts vary no more than Poisson's" : "");
  found.zero = take(structure.zero, "zeros", ", as where some kind of row has no extra zeros, or only zeros");
  std::vector<std::string> borders;
  for (std::size_t k = 1; k < structure.categories.size(); ++k)
    borders.push_back(structure.categories[k - 1] + "|" + structure.categories[k]);
  found.thresholds = take(borders, "thresholds", "");
  if (structure.visits.empty()) return found;
  const Dense factor = visit_factor(values, std::ssize(structure.visits));
  found.visit_covariance = to_matrix(found.noise * product(factor, factor.transpose()));
  return found;
}

void move_intercept_to_thresholds(const Sums& sums, Fit& fit) {
  if (!sums.family().is_ordinal || fit.subgroups.size() > 1) return;
  const Index varying = sums.intercept - sums.global();
  Coefficient& intercept = varying < 0 ? fit.global[sums.intercept] : fit.subgroups[0].coefficients[varying];
  for (Coefficient& threshold : fit.nuisance.thresholds.coefficients)
    threshold.estimate -= intercept.estimate;
  if (varying >= 0) as_dense(fit.domain_coefficients).col(varying).array() -= intercept.estimate;
  intercept = {0, NAN};
}

}  // namespace hetra::diffs
