#include "mixed/inference/family_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "hetra/spelling.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/solver/variance_components.hpp"

namespace hetra::diffs {
namespace {

constexpr double kMostlyFlat = 0.5;
constexpr double kWideEffects = 2;
constexpr std::size_t kInfiniteNamed = 8;

/// Over all ranks.
struct Outcomes {
  double flat_domains = 0;  ///< with only zeros, or only successes
  double weight = 0;

  Outcomes(Communicator& ranks, const Sums& sums) {
    std::vector<double> totals(sums.size());
    for (Index i = 0; i < sums.kept.rows.rows(); ++i)
      totals[sums.kept.domains.of_row[i]] += sums.kept.rows.row(i).back();
    for (Index d = 0; d < sums.size(); ++d)
      flat_domains += static_cast<double>(
          totals[d] == 0 || (sums.family().has_trials && totals[d] == static_cast<double>(sums.rows[d])));
    const auto weights = prior_weights(sums.kept);
    weight = weights.empty() ? static_cast<double>(sums.kept.rows.rows()) : as_vector(weights).sum();
    for (double* sum : {&flat_domains, &weight}) ranks.sum(std::span(sum, 1));
  }
};

void note_overdispersion(Fit& fit) {
  if (!fit.nuisance.overdispersion || !fit.dispersion) return;
  const FamilyTraits& family = traits_of(fit.family);
  fit.notes.add(
      NoteKind::Overdispersion,
      fmt::format("overdispersion: the rows vary {:.3g} times as much as a {} model allows, so the tests and "
                  "intervals take adjusted standard errors. For a model that describes it, {}",
                  *fit.dispersion, family.label,
                  family.is_count ? "use " + spelt("family", "negative-binomial")
                                  : "add (1 | ID) for a column ID that numbers the rows"));
}

/// A domain with only zeros, or only ones, has a likelihood without a peak. Under wide effects its posterior
/// is then far from normal.
void note_poor_approximation(const ReducedDomains& given, const Outcomes& outcomes, const Dense& factor,
                             std::string_view remedy, Notes& notes) {
  const double flat = outcomes.flat_domains / static_cast<double>(given.size());
  const double deviation =
      std::sqrt(sandwich(factor.transpose(), domain_term(given).gram).trace() / outcomes.weight);
  if (flat < kMostlyFlat || deviation < kWideEffects) return;
  notes.add(
      NoteKind::PoorApproximation,
      fmt::format(
          "the Laplace approximation is poor here: {:.0f}% of the domains have only {}, and the effects "
          "have the standard deviation {:.1f}. The variances and the intercept may be far off; {}",
          100 * flat, given.sums().family().has_trials ? "one outcome" : "zeros", deviation, remedy));
}

void note_separation(const MixedDesign& design, std::span<const std::pair<Index, double>> infinite,
                     Notes& notes) {
  if (infinite.empty()) return;
  const Terms& terms = design.sums->terms;
  std::vector<std::string> names(design.coefficients());
  for (Index s = 0; s < design.subgroups; ++s) {
    const auto places = design.places_of(s);
    for (Index k = 0; k < terms.size(); ++k) names[places[k]] = terms.name(k);
  }
  for (Index t = design.random_terms; t < std::ssize(design.terms); ++t) {
    if (const Factor* factor = design.terms[t].factor)
      std::ranges::copy(factor->levels.names, names.begin() + design.first_coefficient(t));
  }
  std::vector<std::string> named;
  for (const auto& [place, reach] : infinite) {
    if (named.size() <= kInfiniteNamed && std::ranges::count(named, names[place]) == 0)
      named.push_back(names[place]);
  }
  if (named.size() > kInfiniteNamed) named.back() = "...";
  notes.add(
      NoteKind::Separation,
      fmt::format(
          "separation: some rows are predicted perfectly, so there is no finite estimate for '{}'. Ignore "
          "those estimates and their tests, or join the levels or leave out the term",
          fmt::join(named, "', '")));
}

}  // namespace

void check_family(MixedLikelihood& likelihood, const ReducedDomains& given, Index asked_nodes,
                  std::span<const std::pair<Index, double>> infinite, Fit& fit) {
  note_overdispersion(fit);
  const bool is_confirmed = !std::isnan(fit.likelihoods.finer);
  if (fit.likelihoods.nodes == 1 && !is_confirmed) {
    note_poor_approximation(given, Outcomes(given.ranks(), given.sums()), likelihood.modes().factors[0],
                            takes_quadrature(likelihood)
                                ? spelt("quadrature", "auto") + " mends that"
                                : "quadrature needs one grouping factor with at most three effects",
                            fit.notes);
  } else if (asked_nodes == 0 && !is_confirmed) {
    fit.notes.add(
        NoteKind::PoorApproximation,
        fmt::format("the estimates still moved when quadrature went to {} nodes, so they may be off",
                    fit.likelihoods.nodes));
  }
  note_separation(likelihood.rows().design(), infinite, fit.notes);
}

}  // namespace hetra::diffs
