#include "mixed/inference/family_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

// Standard errors are then a tenth too small.
constexpr double kOverdispersed = 1.2;
constexpr double kDispersionZ = 3;
constexpr double kMostlyFlat = 0.5;
constexpr double kWideEffects = 2;
constexpr std::size_t kInfiniteNamed = 8;

/// Over all ranks.
struct Outcomes {
  double flat_domains = 0;  ///< with only zeros, or only successes
  double partial_rows = 0;  ///< with both successes and failures
  double weight = 0;

  Outcomes(Communicator& ranks, const Sums& sums) {
    std::vector<double> totals(sums.size());
    for (Index i = 0; i < sums.kept.rows.rows(); ++i) {
      const double y = sums.kept.rows.row(i).back();
      totals[sums.kept.domains.of_row[i]] += y;
      partial_rows += static_cast<double>(y * (1 - y) > 0);
    }
    for (Index d = 0; d < sums.size(); ++d)
      flat_domains += static_cast<double>(
          totals[d] == 0 || (sums.family().has_trials && totals[d] == static_cast<double>(sums.rows[d])));
    const auto weights = prior_weights(sums.kept);
    weight = weights.empty() ? static_cast<double>(sums.kept.rows.rows()) : as_vector(weights).sum();
    for (double* sum : {&flat_domains, &partial_rows, &weight}) ranks.sum(std::span(sum, 1));
  }
};

void add_dispersion(MixedLikelihood& likelihood, Index coefficients, Fit& fit) {
  const ResidentRows& rows = likelihood.rows();
  const MixedDesign& design = rows.design();
  const Buffer<double> squares(rows.backend(), 2 * design.size());
  run(rows.backend(), backend::PearsonSquares{rows.expansions(), {squares.data(), design.size(), 2}},
      design.size());
  Eigen::VectorXd sums = column_sums(rows.backend(), squares.rows(2));
  likelihood.job().ranks().sum(std::span(sums.data(), 2));
  const double pearson = sums[0];
  auto degrees_of_freedom = static_cast<double>(likelihood.pooled().rows - coefficients);
  likelihood.equations().invert(nullptr);
  for (Index t = 0; t < design.random_terms; ++t) degrees_of_freedom -= likelihood.information(t).trace();
  if (degrees_of_freedom < 1) return;
  fit.dispersion = pearson / degrees_of_freedom;
  if (pearson < kOverdispersed * degrees_of_freedom ||
      pearson - degrees_of_freedom < kDispersionZ * std::sqrt(sums[1]))
    return;
  fit.notes.add(
      NoteKind::Overdispersion,
      fmt::format(
          "overdispersion: the rows vary {:.3g} times as much as a {} model allows, so the standard "
          "errors and intervals are too small. Give each row an effect of its own, with (1 | ID) for a "
          "column ID that numbers the rows",
          *fit.dispersion, likelihood.sums().family().label));
}

/// A domain with only zeros, or only ones, has a likelihood without a peak. Under wide effects its posterior
/// is then far from normal.
void note_poor_approximation(const ReducedDomains& given, const Outcomes& outcomes, const Dense& factor,
                             Notes& notes) {
  const double flat = outcomes.flat_domains / static_cast<double>(given.size());
  const double deviation =
      std::sqrt(sandwich(factor.transpose(), domain_term(given).gram).trace() / outcomes.weight);
  if (flat < kMostlyFlat || deviation < kWideEffects) return;
  notes.add(
      NoteKind::PoorApproximation,
      fmt::format(
          "the Laplace approximation is poor here: {:.0f}% of the domains have only {}, and the effects "
          "have the standard deviation {:.1f}. The variances and the intercept may be far off",
          100 * flat, given.sums().family().has_trials ? "one outcome" : "zeros", deviation));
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

void check_family(MixedLikelihood& likelihood, const ReducedDomains& given, Index coefficients,
                  std::span<const std::pair<Index, double>> infinite, Fit& fit) {
  const Outcomes outcomes(given.ranks(), given.sums());
  // A row of one trial cannot show it.
  if (!given.sums().family().has_trials || outcomes.partial_rows > 0)
    add_dispersion(likelihood, coefficients, fit);
  note_poor_approximation(given, outcomes, likelihood.modes().factors[0], fit.notes);
  note_separation(likelihood.rows().design(), infinite, fit.notes);
}

}  // namespace hetra::diffs
