#include <algorithm>

#include "hetra/io/regression.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

RegressionFit fit_data(const Context& context, RegressionData data, const diffs::MixtureOptions& options) {
  auto dropped = drop_aliased(context, data);
  diffs::Fit fit = fit_summaries(context, data.summaries, data.subgroups, options);
  return {std::move(data), std::move(dropped), std::move(fit)};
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
  if (fit.correlation_time == 0) design.time.clear();
  return design;
}

RegressionModel RegressionFit::model() const {
  return {design_for(data.design, fit), diffs::make_model(data.summaries, fit)};
}

RegressionFit fit_regression(const Context& context, std::span<const std::string> paths,
                             const RegressionColumns& columns, const diffs::MixtureOptions& options,
                             const TableOptions& reading) {
  return fit_data(context, read_regression(context, paths, columns, reading), options);
}

RegressionFit fit_regression(const Context& context, const Frame& frame, const RegressionColumns& columns,
                             const diffs::MixtureOptions& options, const TableOptions& reading) {
  return fit_data(context, read_regression(context, frame, columns, reading, FrameHolds::RanksShare),
                  options);
}

}  // namespace hetra::io
