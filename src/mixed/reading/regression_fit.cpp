#include <fmt/core.h>

#include <algorithm>

#include "hetra/io/inference.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

RegressionFit fit_data(const Context& context, RegressionData data, const diffs::MixtureOptions& options) {
  auto dropped = drop_aliased(context, data);
  diffs::Fit fit = fit_summaries(context, data.summaries, data.subgroups, options);
  return {std::move(data), std::move(dropped), std::move(fit)};
}

RegressionColumns with_visits(RegressionColumns columns, const diffs::MixtureOptions& options) {
  columns.has_visits = columns.has_visits || options.errors == diffs::Errors::Unstructured;
  return columns;
}

/// The two may differ by a dispersion that one lacks, or by extra zeros.
void require_nested(diffs::Distribution one, diffs::Distribution other) {
  const diffs::FamilyTraits& own = diffs::traits_of(one);
  const diffs::FamilyTraits& theirs = diffs::traits_of(other);
  const bool adds_dispersion = own.is_count && theirs.is_count && own.has_dispersion != theirs.has_dispersion;
  if (one.kind != other.kind && !adds_dispersion)
    throw InvalidArgument(fmt::format("the fits differ in their family: {} and {}", own.name, theirs.name));
  if (one.link != other.link || (one.zeros == diffs::Zeros::Hurdle) != (other.zeros == diffs::Zeros::Hurdle))
    throw InvalidArgument(
        "the fits differ in their link or their hurdle, so neither contains the other; compare their aic or "
        "bic");
}

/// Rao and Scott's correction: the mean factor by which the variances of the further terms are too small.
double overdispersion_of(const diffs::Model& smaller, const diffs::Model& larger) {
  const diffs::FixedEffects& effects = larger.subgroups[0].effects;
  std::vector<double> weights(effects.terms.size());
  double sum = 0;
  double count = 0;
  for (std::size_t k = 0; k < weights.size() && larger.nuisance.overdispersion; ++k) {
    if (std::ranges::count(smaller.subgroups[0].effects.terms, effects.terms[k]) > 0) continue;
    weights[k] = 1;
    sum += std::pow(effects.contrast(weights).inflation, 2);
    weights[k] = 0;
    ++count;
  }
  return count > 0 ? sum / count : larger.nuisance.overdispersion.pearson;
}

}  // namespace

diffs::Fit fit_summaries(const Context& context, const diffs::Summaries& summaries,
                         std::span<const std::string> subgroups, const diffs::MixtureOptions& options,
                         const std::optional<diffs::PairwiseOptions>& pairwise) {
  const std::set<std::string> own(subgroups.begin(), subgroups.end());
  auto names = joined(context.ranks(), std::vector(own.begin(), own.end()));
  if (names.empty())
    return pairwise ? diffs::fit_pairwise(context, summaries, options, *pairwise)
                    : diffs::fit_mixture(context, summaries, options);
  std::ranges::sort(names);
  std::vector<Index> labels;
  labels.reserve(subgroups.size());
  for (const std::string& name : subgroups)
    labels.push_back(std::ranges::lower_bound(names, name) - names.begin());
  diffs::Fit fit = diffs::fit_given_partition(context, summaries, options, labels);
  std::vector<Index> label_of(fit.subgroups.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) label_of[fit.subgroup_of[i]] = labels[i];
  for (const auto& known : all_values(context.ranks(), label_of)) {
    for (std::size_t s = 0; s < known.size(); ++s) {
      if (known[s] >= 0) fit.subgroups[s].name = names[known[s]];
    }
  }
  return fit;
}

Design design_for(Design design, const diffs::Fit& fit) {
  if (!fit.correlation) design.time.clear();
  design.aliases.insert(design.aliases.end(), fit.aliases.begin(), fit.aliases.end());
  // A fit of sums knows the means of its own terms.
  const diffs::FixedEffects& effects = fit.subgroups.at(0).effects;
  const auto place_of = [&](const std::string& term) {
    return std::ranges::find(effects.terms, term) - effects.terms.begin();
  };
  const Index ones = place_of(diffs::kInterceptName);
  for (Design::Variable& variable : design.variables) {
    const Index k = place_of(variable.column);
    if (!std::isnan(variable.mean) || std::max(k, ones) >= fit.design_gram.rows()) continue;
    const double origin = effects.centring.origin.empty() ? 0 : effects.centring.origin[k];
    variable.mean = origin != 0 ? origin : fit.design_gram(ones, k) / fit.design_gram(ones, ones);
  }
  return design;
}

diffs::LikelihoodRatio compare(const RegressionModel& one, const RegressionModel& other) {
  if (one.model.subgroups.at(0).effects.terms.empty() || other.model.subgroups.at(0).effects.terms.empty())
    throw InvalidArgument("a model was stored by a version that kept no likelihood; fit it again");
  require_nested(one.model.family, other.model.family);
  if (one.design.response != other.design.response)
    throw InvalidArgument(fmt::format("the fits differ in their response: {} and {}", one.design.response,
                                      other.design.response));
  for (const auto& [column, sum] : one.design.checksums) {
    const auto theirs = other.design.checksums.find(column);
    if (one.model.likelihoods.rows == other.model.likelihoods.rows &&
        theirs != other.design.checksums.end() && theirs->second != sum)
      throw InvalidArgument(
          "the fits differ in their rows, though they have as many. Leave out of both the rows that either "
          "drops");
  }
  const bool is_first_smaller = one.model.likelihoods.parameters <= other.model.likelihoods.parameters;
  const diffs::Model& smaller = is_first_smaller ? one.model : other.model;
  const diffs::Model& larger = is_first_smaller ? other.model : one.model;
  if ((diffs::traits_of(smaller.family).has_dispersion && !diffs::traits_of(larger.family).has_dispersion) ||
      smaller.family.zeros > larger.family.zeros)
    throw InvalidArgument("neither model contains the other; compare their aic or bic");
  return diffs::likelihood_ratio_test(smaller.likelihoods, larger.likelihoods,
                                      overdispersion_of(smaller, larger));
}

RegressionModel RegressionFit::model() const {
  return {design_for(data.design, fit), diffs::make_model(data.summaries, fit)};
}

RegressionFit fit_regression(const Context& context, std::span<const std::string> paths,
                             const RegressionColumns& columns, const diffs::MixtureOptions& options,
                             const TableOptions& reading) {
  return fit_data(context, read_regression(context, paths, with_visits(columns, options), reading), options);
}

RegressionFit fit_regression(const Context& context, const Frame& frame, const RegressionColumns& columns,
                             const diffs::MixtureOptions& options, const TableOptions& reading) {
  return fit_data(
      context,
      read_regression(context, frame, with_visits(columns, options), reading, FrameHolds::RanksShare),
      options);
}

}  // namespace hetra::io
