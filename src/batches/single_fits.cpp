#include "batches/single_fits.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

/// A count that was computed may be off by rounding.
double checked(double y, const ModelFrame& frame) {
  const FamilyTraits& family = traits_of(frame.structure.family);
  const auto refuse = [y](std::string_view rule) {
    throw DataError(fmt::format("the response has the value {}, but {}", y, rule));
  };
  if (std::isinf(y)) refuse("it must be finite");
  if (family.is_count && (y < -1e-6 || std::abs(y - std::round(y)) > 1e-6))
    refuse("a count is a whole number from 0");
  const bool takes_shares = !frame.rows.weights.empty() || !frame.rows.trials.empty();
  if (family.has_trials && (y < 0 || y > 1 || (!takes_shares && y > 0 && y < 1)))
    refuse("a binomial response is 0 or 1, or a share of trials that are given");
  return family.is_count ? std::abs(std::round(y)) : y;
}

/// Names the levels that the rows have, and numbers them as they first appear.
void keep_present(Levels& levels, const std::vector<std::string>& names) {
  std::vector<Index> place_of(names.size(), -1);
  for (Index& level : levels.of_row) {
    if (place_of[level] < 0) {
      place_of[level] = std::ssize(levels.names);
      levels.names.push_back(names[level]);
    }
    level = place_of[level];
  }
}

Observations own_rows(const ModelFrame& frame, std::span<const double> response) {
  std::vector<Index> present;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (Index i = 0; i < std::ssize(response); ++i) {
    if (std::isnan(response[i])) continue;
    present.push_back(i);
    low = std::min(low, response[i]);
    high = std::max(high, response[i]);
  }
  if (low >= high) throw DataError(present.empty() ? kBlankResponse : kConstantResponse);
  Observations rows = picked(frame.rows, present);
  for (Index k = 0; k < std::ssize(present); ++k)
    rows.rows.row(k).back() = checked(response[present[k]], frame);
  keep_present(rows.domains, frame.rows.domains.names);
  for (std::size_t t = 0; t < rows.factors.size(); ++t) {
    const auto& names = frame.rows.factors[t].levels.names;
    if (rows.factors[t].is_random()) {
      keep_present(rows.factors[t].levels, names);
    } else {
      rows.factors[t].levels.names = names;
    }
  }
  return rows;
}

std::vector<Index> subgroups_in(const Refit& refit, const Summaries& summaries) {
  std::unordered_map<std::string_view, Index> known;
  for (std::size_t d = 0; d < refit.subgroup_of.size(); ++d)
    known.emplace(refit.frame.rows.domains.names[d], refit.subgroup_of[d]);
  std::vector<Index> labels(known.empty() ? 0 : summaries.domains());
  for (std::size_t d = 0; d < labels.size(); ++d) labels[d] = known.at(summaries.names()[d]);
  return labels;
}

}  // namespace

SingleFit fit_alone(const Context& context, const Refit& refit, std::span<const double> response) {
  SingleFit found{Summaries(refit.frame.terms, refit.frame.structure)};
  found.summaries.add(context, own_rows(refit.frame, response));
  found.aliases = found.summaries.aliases(context);
  found.summaries.drop(found.aliases);
  const auto labels = subgroups_in(refit, found.summaries);
  found.fit = labels.empty() ? fit_mixture(context, found.summaries, refit.options)
                             : fit_given_partition(context, found.summaries, refit.options, labels);
  return found;
}

void record_single(const Context& context, const Refit& refit, std::span<const double> response, Index place,
                   ResponseFits& fits) try {
  SingleFit found = fit_alone(context, refit, response);
  std::vector<Index> place_of(refit.subgroups());
  const auto labels = subgroups_in(refit, found.summaries);
  for (std::size_t d = 0; d < labels.size(); ++d) place_of[labels[d]] = found.fit.subgroup_of[d];
  refit.record(found.fit, found.summaries.terms(), place_of, place, fits);
  if (std::ranges::none_of(response, [](double y) { return std::isnan(y); })) return;
  // Where blanks have tied some terms together, those that stay mean something else than for other responses.
  found.aliases.insert(found.aliases.end(), found.fit.aliases.begin(), found.fit.aliases.end());
  for (const Alias& alias : found.aliases) {
    for (std::size_t k = 0; k < refit.columns.size(); ++k) {
      if (alias.weights.contains(refit.columns[k].term))
        fits.coefficients[place * refit.columns.size() + k] = {NAN, NAN, NAN};
    }
  }
} catch (const DataError& error) {
  fits.models[place] = {.rows = std::ranges::count_if(response, [](double y) { return !std::isnan(y); }),
                        .reason = error.what()};
}

}  // namespace hetra::diffs
