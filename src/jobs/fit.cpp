#include "jobs/fit.hpp"

#include <algorithm>
#include <set>

#include "core/packet.hpp"
#include "jobs/words.hpp"

namespace hetra::jobs {
namespace {

diffs::MixtureOptions with_variances(const FitSettings& settings, Index varying_terms) {
  diffs::MixtureOptions options = settings.mixture;
  if (!settings.noise_variance && !settings.effect_variance) return options;
  if (!settings.noise_variance || !settings.effect_variance)
    throw InvalidArgument("give both --noise-variance and --effect-variance, or neither");
  if (options.covariance != diffs::Covariance::Auto && options.covariance != diffs::Covariance::Isotropic)
    throw InvalidArgument("given variances are isotropic, so --covariance cannot ask for another form");
  options.variances =
      diffs::Variances::isotropic(*settings.noise_variance, *settings.effect_variance, varying_terms);
  return options;
}

diffs::Fit fit_given(const Context& context, const io::RegressionData& data,
                     const diffs::MixtureOptions& options) {
  const std::set<std::string> own(data.subgroups.begin(), data.subgroups.end());
  auto names = joined(context.ranks(), std::vector(own.begin(), own.end()));
  std::ranges::sort(names);
  std::vector<Index> labels;
  labels.reserve(data.subgroups.size());
  for (const std::string& name : data.subgroups)
    labels.push_back(std::ranges::lower_bound(names, name) - names.begin());
  diffs::Fit fit = options.variances
                       ? diffs::fit_partition(context, data.summaries, *options.variances, labels)
                       : diffs::fit_partition(context, data.summaries, options.covariance, labels);
  std::vector<Index> label_of(fit.subgroups.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) label_of[fit.subgroup_of[i]] = labels[i];
  for (const auto& known : all_values(context.ranks(), label_of)) {
    for (std::size_t s = 0; s < known.size(); ++s) {
      if (known[s] >= 0) fit.subgroups[s].name = names[known[s]];
    }
  }
  return fit;
}

}  // namespace

void FitSettings::read(OptionText& text) {
  text.read("method", is_pairwise, words::kIsPairwise);
  text.read("covariance", mixture.covariance, words::kCovariances);
  text.read("max-subgroups", mixture.max_subgroups);
  text.read("noise-variance", noise_variance);
  text.read("effect-variance", effect_variance);
  text.read("significance", pairwise.significance);
  text.read("correction", pairwise.correction, words::kCorrections);
  text.read("seed", mixture.seed);
}

void FitSettings::validate() const {
  with_variances(*this, 1).validate();
  pairwise.validate();
  if (!is_pairwise && (pairwise.significance || pairwise.correction != diffs::Correction::None))
    throw InvalidArgument("--significance and --correction need --method pairwise");
}

diffs::Fit FitSettings::search(const Context& context, const diffs::Summaries& summaries) const {
  validate();
  const auto options = with_variances(*this, std::ssize(summaries.terms().varying));
  return is_pairwise ? diffs::fit_pairwise(context, summaries, options, pairwise)
                     : diffs::fit_mixture(context, summaries, options);
}

Fitted fit_regression(const Context& context, io::RegressionData data, const FitSettings& settings) {
  auto aliased = io::drop_aliased(context, data);
  const bool is_given = context.ranks().total(std::ssize(data.subgroups)) > 0;
  diffs::Fit fit = is_given ? fit_given(context, data,
                                        with_variances(settings, std::ssize(data.summaries.terms().varying)))
                            : settings.search(context, data.summaries);
  const char* search = settings.is_pairwise ? "pairwise" : "mixture";
  return {std::move(data), std::move(aliased), is_given ? "given" : search, std::move(fit)};
}

}  // namespace hetra::jobs
