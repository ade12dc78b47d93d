// What a site leaves out of its file of sums.
#include <fmt/core.h>

#include <algorithm>

#include "hetra/io/parts.hpp"
#include "hetra/spelling.hpp"
#include "mixed/formula/design_builder.hpp"
#include "mixed/formula/model_terms.hpp"
#include "support/thin_sums.hpp"

namespace hetra::io {
namespace {

using Part = diffs::DomainSums::Part;

class Exposure {
 public:
  Exposure(const RegressionData& part, const diffs::Summaries& summaries, const diffs::Centring& centring,
           Index least_rows)
      : terms_(summaries.terms()),
        response_(part.design.response.empty() ? "the response" : part.design.response),
        factors_(ModelTerms(part.design, true).factors_of(terms_)),
        centring_(centring),
        least_rows_(least_rows) {}

  [[nodiscard]] std::span<const Term> factors() const { return factors_; }

  /// The first column whose sums rest on too few of these rows; -1 if there is none.
  [[nodiscard]] Index thin_column(const Part& part) const {
    const RowSums sums(part.gram, part.rows, centring_);
    for (Index k = 0; k < sums.width(); ++k) {
      if (rows_behind(sums, k) < static_cast<double>(least_rows_)) return k;
    }
    return -1;
  }

  /// The global terms whose products these rows must not show. Those are all if the response is thin, or if
  /// the rows are so few that their Gram matrix all but fixes them.
  [[nodiscard]] std::set<std::string> exposed_terms(const Part& part) const {
    const RowSums sums(part.gram, part.rows, centring_);
    const auto is_thin = [&](Index k) { return rows_behind(sums, k) < static_cast<double>(least_rows_); };
    Index changing = 0;
    for (Index k = 0; k < sums.width(); ++k) changing += static_cast<Index>(!sums.is_constant(k));
    std::set<std::string> found;
    for (Index k = 0; k < std::ssize(terms_.global); ++k) {
      if (is_thin(k) || (!sums.is_constant(k) && (is_thin(terms_.size()) || part.rows < changing)))
        found.insert(terms_.global[k]);
    }
    return found;
  }

  [[nodiscard]] bool is_exposed(const Part& part) const {
    return part.rows < least_rows_ || thin_column(part) >= 0 || !exposed_terms(part).empty();
  }

  /// A domain always keeps its products with the varying terms. With an intercept alone those are plain
  /// totals.
  void require_safe_varying(const diffs::DomainSums& domain) const {
    const RowSums sums(domain.all.gram, domain.all.rows, centring_);
    if (terms_.varying.size() == 1 && sums.ones() == std::ssize(terms_.global)) return;
    refuse_thin(domain.all, fmt::format("in the domain '{}', ", domain.name),
                ", or let only the intercept vary");
  }

  void refuse_thin(const Part& part, std::string_view where, std::string_view remedy) const {
    const Index k = thin_column(part);
    if (k < 0) return;
    const Index p = std::ssize(terms_.global);
    throw DataError(fmt::format(
        "{}'{}' stands out in only {:.0f} of the rows, which its sums would give away; leave it out or merge "
        "its rare values{}. "
        "{} sets how many it needs, now {}",
        where,
        k < p               ? terms_.global[k]
        : k < terms_.size() ? terms_.varying[k - p]
                            : response_,
        rows_behind(RowSums(part.gram, part.rows, centring_), k), remedy, spelt("min-rows"), least_rows_));
  }

 private:
  /// The sum of an indicator's squares counts its rows, also where there is no intercept.
  [[nodiscard]] double rows_behind(const RowSums& sums, Index k) const {
    const bool is_indicator = k < terms_.size() && std::ranges::all_of(factors_[k], [](const Factor& factor) {
                                return factor.level >= 0;
                              });
    return std::min(sums.minority(k).rows, is_indicator && sums.at(k, k) > 0 ? sums.at(k, k) : HUGE_VAL);
  }

  const diffs::Terms& terms_;
  std::string response_;
  std::vector<Term> factors_;
  const diffs::Centring& centring_;
  Index least_rows_;
};

/// The name of a level that only withheld domains have would tell of them.
void keep_used_levels(RegressionData& part, std::span<const Term> factors, const Part& total) {
  std::vector<std::vector<std::string>> levels(part.design.variables.size());
  for (std::size_t k = 0; k < factors.size(); ++k) {
    for (const auto [variable, level] : factors[k]) {
      if (level >= 0 && total.gram[k * (factors.size() + 2)] != 0)
        levels[variable].push_back(part.design.variables[variable].levels[level]);
    }
  }
  for (std::size_t v = 0; v < levels.size(); ++v) {
    if (levels[v].empty()) continue;
    Design::Variable& variable = part.design.variables[v];
    variable.levels = std::move(levels[v]);
    sort_levels(variable, !part.design.formula.empty());
    if (!variable.order.empty()) variable.order = variable.levels;
  }
  part.summaries.set_terms(all_terms(part.design));
}

}  // namespace

Withheld withhold_small_domains(RegressionData& part, Index least_rows) {
  const diffs::Summaries all = std::move(part.summaries);
  // Weights would hide how few rows are behind a sum.
  const diffs::Summaries& counted = part.unweighted ? *part.unweighted : all;
  part.summaries = diffs::Summaries(all.terms());
  const auto subgroups = std::exchange(part.subgroups, {});
  const diffs::Centring centring = all.mean_centring();
  const Exposure exposure(part, all, centring, least_rows);
  const bool guards = least_rows > 1;
  Part total{0, std::vector<double>((all.terms().size() + 1) * (all.terms().size() + 1))};
  Withheld withheld{.are_cells = has_cells(part.design)};
  for (Index i = 0; i < all.domains(); ++i) {
    diffs::DomainSums sums = all.sums_of(i, centring);
    const diffs::DomainSums plain = counted.sums_of(i, centring);
    if (sums.all.rows < least_rows || (guards && part.dominated.contains(sums.name))) {
      ++withheld.domains;
      withheld.rows += sums.all.rows;
      continue;
    }
    if (guards) exposure.require_safe_varying(plain);
    if (guards) withheld.pooled_terms.merge(exposure.exposed_terms(plain.all));
    if (guards &&
        std::ranges::any_of(plain.thirds, [&](const Part& third) { return exposure.is_exposed(third); }))
      sums.thirds.clear();
    total.rows += sums.all.rows;
    std::ranges::transform(total.gram, plain.all.gram, total.gram.begin(), std::plus());
    part.summaries.add(sums, centring);
    if (!subgroups.empty()) part.subgroups.push_back(subgroups[i]);
  }
  // Crossed factors can cut large domains into cells that are nearly all too small.
  if (withheld.are_cells && 5 * withheld.rows > all.total_rows()) {
    throw DataError(
        fmt::format("{} of the {} rows share their levels of all grouping factors with too few others, so "
                    "sums would give "
                    "them away; leave a factor out, or see {}",
                    withheld.rows, all.total_rows(), spelt("min-rows")));
  }
  if (part.summaries.domains() == 0) {
    throw DataError(
        fmt::format("no domain has {} rows, so its sums would give them away and nothing is left; see {}",
                    least_rows, spelt("min-rows")));
  }
  exposure.refuse_thin(total, "", "");
  keep_used_levels(part, exposure.factors(), total);
  if (withheld.pooled_terms.empty()) return withheld;
  part.summaries = diffs::with_pooled_products(part.summaries, withheld.pooled_terms);
  part.has_pooled_products = true;
  return withheld;
}

}  // namespace hetra::io
