#include "subgroups/mixture/stability.hpp"

#include <algorithm>

#include "subgroups/mixture/mixture_search.hpp"
#include "subgroups/mixture/mode_merging.hpp"

namespace hetra::diffs {
namespace {

// One division of few domains says little, and more of them cost little there.
constexpr Index kFewForHalves = 300;
constexpr int kMostDivisions = 3;
constexpr double kPlainAgreement = 0.9;
// With fewer domains to a subgroup, half of them cannot pay BIC's price even for plain subgroups, so the
// halves are told their number.
constexpr Index kTooFewToCount = 20;
// With fewer still, a random half would often lack a subgroup altogether, so each subgroup is halved.
constexpr Index kTooFewToHalve = 10;

/// Of each stratum, in rising order. Without any labels, all domains are one.
std::vector<Index> first_half(const ReducedDomains& domains, std::span<const Index> labels, Index strata,
                              std::uint64_t seed) {
  std::vector<Index> first;
  Index seen = 0;
  for (Index s = 0; s < strata; ++s) {
    const DomainSet own = domains.set().where([&](Index i) { return labels.empty() || labels[i] == s; });
    const Index before = std::exchange(seen, seen + domains.ranks().total(own.size()));
    if (seen / 2 > before / 2)
      std::ranges::copy(own.sample(domains.ranks(), seen / 2 - before / 2, seed).chosen,
                        std::back_inserter(first));
  }
  std::ranges::sort(first);
  return first;
}

MergedModes search_half(const MixtureLikelihood& whole, const DomainSet& half, const MixtureOptions& options,
                        const Mixture& start) {
  const ReducedDomains domains(whole.reduced().job(), half);
  MixtureLikelihood likelihood = whole.on(domains);
  MixtureSearch searcher(likelihood, options, Shape::Robust);
  Mixture mixture = searcher.search(start);
  if (options.subgroup_count > 0) return as_subgroups(searcher.with_count(mixture, options.subgroup_count));
  MergedModes modes = join_modes(likelihood, std::move(mixture));
  remove_strays(domains.ranks(), modes, place_domains(likelihood, modes).labels);
  return modes;
}

}  // namespace

double adjusted_rand_index(const Dense& counts) {
  const auto pairs = [](const Dense& sizes) { return (sizes.array() * (sizes.array() - 1)).sum() / 2; };
  const double first = pairs(counts.rowwise().sum());
  const double second = pairs(counts.colwise().sum());
  const double expected = first * second / pairs(Dense::Constant(1, 1, counts.sum()));
  const double most = (first + second) / 2;
  return most > expected ? (pairs(counts) - expected) / (most - expected) : 1;
}

double stability(MixtureLikelihood& likelihood, const MixtureOptions& options, const Mixture& start,
                 const MergedModes& found, bool decides) {
  const Index subgroups = found.count;
  const ReducedDomains& domains = likelihood.reduced();
  int divisions = domains.size() <= kFewForHalves || decides ? kMostDivisions : 1;
  MixtureOptions for_halves = options;
  if (domains.size() < kTooFewToCount * subgroups) for_halves.subgroup_count = subgroups;
  const auto strata = domains.size() < kTooFewToHalve * subgroups ? place_domains(likelihood, found).labels
                                                                  : std::vector<Index>();
  double sum = 0;
  for (int division = 1; division <= divisions; ++division) {
    const auto first = first_half(domains, strata, strata.empty() ? 1 : subgroups, options.seed + division);
    const auto search = [&](bool is_first) {
      const auto is_in = [&](Index i) {
        return std::ranges::binary_search(first, domains.set().chosen[i]) == is_first;
      };
      return search_half(likelihood, domains.set().where(is_in), for_halves, start);
    };
    const MergedModes one = search(true);
    const MergedModes other = search(false);
    // Halves that find nothing agree with each other, but not with the subgroups that are being judged.
    if (one.count == 1 || other.count == 1) continue;
    const auto by_one = place_domains(likelihood, one).labels;
    const auto by_other = place_domains(likelihood, other).labels;
    Dense counts = Dense::Zero(one.count, other.count);
    for (std::size_t i = 0; i < by_one.size(); ++i) ++counts(by_one[i], by_other[i]);
    domains.ranks().sum(std::span(counts.data(), counts.size()));
    sum += std::max(0.0, adjusted_rand_index(counts));
    if (division == 1 && domains.size() > kFewForHalves && sum >= kPlainAgreement) divisions = 1;
  }
  return sum / divisions;
}

}  // namespace hetra::diffs
