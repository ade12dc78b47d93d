#include "diffs/table1.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "diffs/recovery.hpp"

namespace hetra::experiments {
namespace {

template <class Key>
double entropy(const std::map<Key, double>& shares) {
  double total = 0;
  for (const auto& entry : shares) total -= entry.second * std::log(entry.second);
  return total;
}

Index nearest_subgroup(const diffs::Fit& fit, std::span<const double> varying) {
  std::vector<double> distances;
  for (const auto& subgroup : fit.subgroups) {
    double& distance = distances.emplace_back();
    for (std::size_t k = 0; k < varying.size(); ++k)
      distance += std::pow(varying[k] - subgroup.coefficients[k].estimate, 2);
  }
  return std::min_element(distances.begin(), distances.end()) - distances.begin();
}

}  // namespace

double normalized_mutual_information(std::span<const Index> first, std::span<const Index> second) {
  const double share = 1 / static_cast<double>(first.size());
  std::map<Index, double> first_shares;
  std::map<Index, double> second_shares;
  std::map<std::pair<Index, Index>, double> joint_shares;
  for (std::size_t i = 0; i < first.size(); ++i) {
    first_shares[first[i]] += share;
    second_shares[second[i]] += share;
    joint_shares[{first[i], second[i]}] += share;
  }
  if (joint_shares.size() == 1) return 1;
  return 2 - 2 * entropy(joint_shares) / (entropy(first_shares) + entropy(second_shares));
}

Recovery measure_recovery(const Context& context, diffs::SimulationOptions options, Index repeats) {
  const auto variances =
      diffs::Variances::isotropic(options.noise_variance, options.effect_variance, options.varying);
  // The generator shuffles the domains, so the first ones are a random sample.
  const Index training = options.domains - options.domains / 5 - options.domains / 10;
  const auto count = static_cast<double>(repeats);
  Recovery mean;
  double mean_square = 0;
  for (Index repeat = 0; repeat < repeats; ++repeat, ++options.seed) {
    const auto simulation = diffs::simulate(options);
    const auto fit = diffs::fit_pairwise(context, summarise(context, simulation, 0, training), variances);
    const Matrix others =
        diffs::estimate_domains(context, summarise(context, simulation, training, options.domains), variances)
            .coefficients;
    auto labels = fit.subgroup_of;
    for (Index i = 0; i < others.rows(); ++i)
      labels.push_back(nearest_subgroup(fit, others.row(i).last(options.varying)));

    const auto found = static_cast<double>(fit.subgroups.size());
    mean.subgroups += found / count;
    mean_square += found * found / count;
    mean.nmi += normalized_mutual_information(labels, simulation.subgroup_of) / count;
  }
  const double variance = std::max(0.0, mean_square - mean.subgroups * mean.subgroups);
  mean.subgroups_deviation = std::sqrt(variance * count / std::max(1.0, count - 1));
  return mean;
}

}  // namespace hetra::experiments
