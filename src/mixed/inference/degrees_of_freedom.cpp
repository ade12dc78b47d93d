#include "mixed/inference/degrees_of_freedom.hpp"

#include <algorithm>
#include <cmath>

namespace hetra::diffs {
namespace {

Index terms_within_domains(const ReducedDomains& domains) {
  const Index p = domains.global();
  const Dense within = domains.within().topLeftCorner(p, p);
  return p - std::ssize(invert_independent(within, within.diagonal()).dependent);
}

/// Whether each level's rows have one value, up to the rounding of made-up rows. With `is_shared`, a level
/// may have rows on several ranks.
template <class Values>
bool is_constant_within(Communicator& ranks, const std::vector<Index>& level_of, Index levels, bool is_shared,
                        const Values& value_of) {
  const auto differ = [](double one, double other) { return std::abs(one - other) > 1e-12 * std::abs(one); };
  Matrix seen(levels, 2);  // the ranks that have the level, and the sum of their values
  Index changes = 0;
  for (Index i = 0; i < std::ssize(level_of) && changes == 0; ++i) {
    if (std::exchange(seen(level_of[i], 0), 1) == 0) seen(level_of[i], 1) = value_of(i);
    changes += static_cast<Index>(differ(seen(level_of[i], 1), value_of(i)));
  }
  if (ranks.total(changes) > 0) return false;
  Matrix all = seen;
  if (is_shared) ranks.sum(all);
  for (Index level = 0; level < levels; ++level)
    changes +=
        static_cast<Index>(seen(level, 0) > 0 && differ(seen(level, 1), all(level, 1) / all(level, 0)));
  return ranks.total(changes) == 0;
}

/// `factor` is null for the domains.
void limit_by_levels(const ReducedDomains& domains, const Sums& given, const Factor* factor, Fit& fit) {
  const Observations& kept = given.kept;
  const auto is_constant = [&](const auto& value_of) {
    return factor != nullptr
               ? is_constant_within(domains.ranks(), factor->levels.of_row, std::ssize(factor->levels.names),
                                    true, value_of)
               : is_constant_within(domains.ranks(), kept.domains.of_row, given.size(), false, value_of);
  };
  const bool shifts_levels = factor == nullptr || std::ranges::count(factor->terms, kInterceptName) > 0;
  std::vector<double*> limited;
  Index coefficients = 0;
  for (Index k = 0; k < given.terms.size(); ++k) {
    // A term with a slope on the factor varies between its levels, and is known no better than those tell.
    const std::string& name = given.terms.name(k);
    const bool has_slope =
        factor != nullptr && name != kInterceptName && std::ranges::count(factor->terms, name) > 0;
    if (!has_slope && !(shifts_levels && is_constant([&](Index i) { return kept.rows(i, k); }))) continue;
    limited.push_back(k < given.global() ? &fit.global_df[k] : &fit.subgroup_df);
    coefficients += static_cast<Index>(!has_slope);
  }
  for (std::size_t t = 0; t < kept.factors.size(); ++t) {
    const Levels& levels = kept.factors[t].levels;
    if (kept.factors[t].is_random() || !shifts_levels ||
        !is_constant([&](Index i) { return static_cast<double>(levels.of_row[i]); }))
      continue;
    limited.push_back(&fit.factors[t].degrees_of_freedom);
    coefficients += std::ssize(levels.names);
  }
  const Index levels = factor != nullptr ? std::ssize(factor->levels.names) : domains.size();
  for (double* degrees_of_freedom : limited)
    *degrees_of_freedom =
        std::min(*degrees_of_freedom,
                 static_cast<double>(std::max<Index>(1, levels - std::max<Index>(1, coefficients))));
}

}  // namespace

double df_between(const ReducedDomains& domains, Index subgroups) {
  return static_cast<double>(
      std::max<Index>(1, domains.size() - subgroups - (domains.global() - terms_within_domains(domains))));
}

void set_degrees_of_freedom(const ReducedDomains& domains, const Sums& given, const Estimates& estimates,
                            Fit& fit) {
  const auto of_rows = static_cast<double>(std::max<Index>(1, domains.rows() - estimates.coefficients));
  double between = df_between(domains, std::ssize(fit.subgroups));
  double within = std::max(between, static_cast<double>(domains.rows() - domains.size() * domains.varying() -
                                                        terms_within_domains(domains)));
  const bool is_normal = estimates.components.form == Covariance::Given || !given.family().has_noise;
  if (is_normal) {
    between = within = HUGE_VAL;
  } else if (std::ssize(fit.subgroups) == domains.size()) {
    between = within = of_rows;
  }
  fit.subgroup_df = between;
  for (Index j = 0; j < domains.global(); ++j)
    fit.global_df.push_back(domains.within()(j, j) > 0 ? within : between);
  for (LevelEffects& factor : fit.factors) factor.degrees_of_freedom = is_normal ? HUGE_VAL : of_rows;
  if (!given.family().has_noise || fit.factors.empty()) return;
  if (!is_normal && !fit.factors.back().is_random()) limit_by_levels(domains, given, nullptr, fit);
  for (const Factor& factor : given.kept.factors) {
    if (factor.is_random()) limit_by_levels(domains, given, &factor, fit);
  }
}

}  // namespace hetra::diffs
