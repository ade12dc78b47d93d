#include "mixed/crossproducts/design.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"

namespace hetra::diffs {
namespace {

void require_levels(const Levels& levels, Index rows, Index least) {
  require(
      std::ssize(levels.of_row) == rows &&
          std::ranges::all_of(
              levels.of_row, [&](Index level) { return level >= least && level < std::ssize(levels.names); }),
      fmt::format("each row needs one of the levels of '{}'", levels.name));
}

template <class Values>
std::vector<typename Values::value_type> picked(const Values& values, std::span<const Index> order) {
  std::vector<typename Values::value_type> chosen;
  if (values.empty()) return chosen;
  chosen.reserve(order.size());
  for (const Index row : order) chosen.push_back(values[row]);
  return chosen;
}

/// std::lgamma sets a global sign, so two fits could not run side by side.
double log_factorial(double count) {
  int sign = 0;
  return lgamma_r(count + 1, &sign);
}

/// A row's log-likelihood if its mean were its response. For a Gaussian row, what its weight adds.
double saturated_log_likelihood(Family family, double y, double prior, double trials) {
  if (family == Family::Gaussian) return std::log(prior) / 2;
  if (y == 0 || (family == Family::Binomial && y == 1)) return 0;
  if (family == Family::Poisson) return prior * (y * std::log(y) - y - log_factorial(y));
  const double ways = log_factorial(trials) - log_factorial(trials * y) - log_factorial(trials * (1 - y));
  return prior * (ways / trials + y * std::log(y) + (1 - y) * std::log1p(-y));
}

/// The rows of the domains that have a subgroup, by a counting sort on these levels.
std::vector<Index> sorted_rows(const Observations& observations, const Levels& by,
                               std::span<const Index> labels, std::vector<Index>& starts) {
  const auto is_used = [&](Index row) { return labels[observations.domains.of_row[row]] >= 0; };
  starts.assign(by.names.size() + 1, 0);
  for (Index row = 0; row < observations.rows.rows(); ++row)
    starts[by.of_row[row] + 1] += is_used(row) ? 1 : 0;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> order(starts.back());
  auto next = starts;
  for (Index row = 0; row < observations.rows.rows(); ++row) {
    if (is_used(row)) order[next[by.of_row[row]]++] = row;
  }
  return order;
}

void take_rows(MixedDesign& design, const Observations& observations, Family family, const Centring& centring,
               std::span<const Index> order) {
  const Index terms = design.p + design.q;
  auto origin = centring.origin;
  origin.resize(terms + 1);
  design.rows = Matrix(std::ssize(order), terms + 2);
  for (Index i = 0; i < design.size(); ++i) {
    const auto given = observations.rows.row(order[i]);
    for (Index k = 0; k < terms; ++k) design.rows(i, k) = given[k] - origin[k];
    design.rows(i, terms) = 1;
    design.rows(i, terms + 1) = given[terms] - origin[terms];
    const double prior = design.priors.emplace_back(prior_of(observations, order[i]));
    const double trials = observations.trials.empty() ? prior : observations.trials[order[i]];
    design.constant -= 2 * saturated_log_likelihood(family, given[terms], prior, trials);
  }
  design.offsets = picked(observations.offsets, order);
  design.offsets.resize(design.size());
}

void place_coefficients(MixedDesign& design, const Observations& observations, std::span<const Index> labels,
                        std::span<const Index> order) {
  const Index p = design.p;
  const Index q = design.q;
  design.dense_at.assign(p + q + 1, -1);
  design.sparse_at.resize(observations.sparse.size());
  design.fixed = design.subgroups * q;
  for (Index k = 0; k <= p; ++k) {
    for (std::size_t s = 0; s < observations.sparse.size(); ++s) {
      if (observations.sparse[s].place != k) continue;
      design.sparse_at[s] = design.fixed;
      design.fixed += std::ssize(observations.sparse[s].terms.names);
    }
    if (k < p) design.dense_at[k] = design.fixed++;
  }
  for (std::size_t s = 0; s < observations.sparse.size(); ++s) {
    const SparseTerms& sparse = observations.sparse[s];
    design.blocks.push_back({{p + q, 1}, picked(sparse.terms.of_row, order), picked(sparse.values, order)});
    for (Index& first : design.blocks.back().first) first += first < 0 ? 0 : design.sparse_at[s];
  }
  if (design.subgroups == 1) {
    std::iota(design.dense_at.begin() + p, design.dense_at.end() - 1, 0);
    return;
  }
  design.blocks.push_back({{p, q}, design.random[0].level_of, {}});
  for (Index& first : design.blocks.back().first) first = labels[first] * q;
}

}  // namespace

void Observations::validate(Family family) const {
  const Index count = rows.rows();
  if (count == 0) throw DataError("there are no rows to fit");
  require(rows.columns() == terms.size() + 1,
          "a row needs the global terms, the varying terms and the response");
  require_finite<double>(rows, "the rows");
  const auto require_column = [&](const std::vector<double>& values, std::string_view what) {
    require(values.empty() || std::ssize(values) == count, fmt::format("{} need a value for each row", what));
    require_finite<double>(values, what);
  };
  require_column(weights, "the weights");
  require_column(trials, "the trials");
  require_column(offsets, "the offsets");
  require(trials.empty() || family == Family::Binomial, "only a binomial response has trials");
  require(std::ranges::all_of(weights, is_positive) && std::ranges::all_of(trials, is_positive),
          "weights and trials must be positive");
  require_levels(domains, count, 0);
  std::vector<bool> has_rows(domains.names.size());
  for (const Index domain : domains.of_row) has_rows[domain] = true;
  require(std::ranges::count(has_rows, false) == 0, "each domain needs a row");
  for (const Levels& factor : factors) require_levels(factor, count, 0);
  for (const SparseTerms& set : sparse) {
    require_levels(set.terms, count, -1);
    require_column(set.values, "the sparse terms");
    require(set.place >= 0 && set.place <= std::ssize(terms.global),
            "sparse terms need a place among the global");
  }
  for (Index i = 0; i < count && family != Family::Gaussian; ++i) {
    const double y = rows.row(i).back();
    if (y < 0 || (family == Family::Binomial && y > 1))
      throw DataError(fmt::format("the response {} in row {} is outside its family's range", y, i + 1));
  }
}

MixedDesign::MixedDesign(const Observations& observations, Family family, const Centring& centring,
                         std::span<const Index> labels)
    : link(link_of(family)),
      p(std::ssize(observations.terms.global)),
      q(std::ssize(observations.terms.varying)),
      subgroups(std::ranges::max(labels) + 1) {
  std::vector<const Levels*> groupings{&observations.domains};
  for (const Levels& factor : observations.factors) groupings.push_back(&factor);
  const auto effects = [&](Index term) { return random[term].levels * random[term].columns.width; };
  for (const Levels* levels : groupings) {
    using Columns = backend::EffectColumns;
    random.push_back({std::ssize(levels->names), random.empty() ? Columns{p, q} : Columns{p + q, 1}, {}});
    if (effects(std::ssize(random) - 1) > effects(leading)) leading = std::ssize(random) - 1;
  }
  const auto order = sorted_rows(observations, *groupings[leading], labels, starts);
  for (std::size_t t = 0; t < random.size(); ++t) random[t].level_of = picked(groupings[t]->of_row, order);
  take_rows(*this, observations, family, centring, order);
  place_coefficients(*this, observations, labels, order);
}

std::vector<Index> MixedDesign::places_of(Index subgroup) const {
  std::vector<Index> places(dense_at.begin(), dense_at.begin() + p);
  for (Index k = 0; k < q; ++k) places.push_back(subgroup * q + k);
  return places;
}

Effects Effects::zero(const MixedDesign& design) {
  Effects effects{{}, Eigen::VectorXd::Zero(design.fixed)};
  for (const RandomTerm& term : design.random)
    effects.spherical.emplace_back(Dense::Zero(term.levels, term.columns.width));
  return effects;
}

}  // namespace hetra::diffs
