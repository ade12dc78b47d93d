#include "subgroups/mixture/mode_merging.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace hetra::diffs {
namespace {

// Between two subgroups the density falls below this share of the lower peak. Two equal normal components
// pass from 2.9 standard deviations apart.
constexpr double kValley = 0.7;
// Few domains leave a valley by chance. With m of them about the lower peak, m log(depth)^2 is like a squared
// z score. It must pass this times log(n / m), where n are all the domains on both sides, since those offer n
// / m places for a valley. Ten domains beside ten then need a depth of 0.47, and ten beside 400 one of 0.18.
constexpr double kValleyEvidence = 8;
constexpr int kPointsBetween = 40;
// Two normal components also give their best fit to a flat top with a valley, of about 0.6, that the domains
// do not have. So a valley that is not plainly deep must show in their counts, if they are enough to show it.
constexpr double kPlainValley = 0.4;
constexpr double kEnoughToCount = 20;
constexpr double kCountedValley = 0.85;

/// The lowest point of the density on the line between two centres.
struct Saddle {
  double density;
  Index from, to;
  double place;  ///< from 0 at the one to 1 at the other
};

/// The density of a typical domain's own estimate, whose squared distances `metric` gives, along that line.
std::vector<double> density_between(const Mixture& mixture, const Dense& metric, Index from, Index to) {
  const backend::Tails tails{mixture.tail_df};
  const auto rank = static_cast<double>(metric.rows());
  const Dense line = mixture.centres.row(to) - mixture.centres.row(from);
  const Dense offsets = (-mixture.centres).rowwise() + mixture.centres.row(from);
  const Dense pulled = product(offsets, metric);
  const double length = sandwich(line, metric)(0, 0);
  std::vector<double> density(kPointsBetween + 1);
  for (Index s = 0; s < mixture.size(); ++s) {
    const double start = pulled.row(s).dot(offsets.row(s));
    const double slope = pulled.row(s).dot(line.row(0));
    for (int k = 0; k <= kPointsBetween; ++k) {
      const double t = static_cast<double>(k) / kPointsBetween;
      const double distance = std::max(0.0, start + t * (2 * slope + t * length));
      density[k] += mixture.shares[s] * std::exp(tails.log_kernel<backend::ScalarMath>(distance, rank));
    }
  }
  return density;
}

/// Collective. The domains about a saddle, over those about the emptier of its two centres. Between normal
/// components, a domain's log odds are linear in its place along the line.
double counted_depth(MixtureLikelihood& likelihood, const Mixture& mixture, const Dense& metric,
                     const Saddle& saddle) {
  // A sixth of the line is about half a standard deviation.
  constexpr double kReach = 1.0 / 6;
  const double length =
      sandwich(mixture.centres.row(saddle.to) - mixture.centres.row(saddle.from), metric)(0, 0);
  const double prior_odds = mixture.shares[saddle.to] / mixture.shares[saddle.from];
  const Matrix probabilities = likelihood.assign(mixture, mixture.covariance).probabilities;
  const std::array marks{0.0, saddle.place, 1.0};
  std::array<double, 3> counts{};
  for (Index i = 0; i < probabilities.rows(); ++i) {
    const double from = probabilities(i, saddle.from);
    const double to = probabilities(i, saddle.to);
    const double place = 0.5 + std::log(to / from / prior_odds) / length;
    for (std::size_t k = 0; k < marks.size(); ++k)
      counts.at(k) += std::abs(place - marks.at(k)) < kReach ? from + to : 0;
  }
  likelihood.reduced().ranks().sum(counts);
  return counts[1] / std::max(1.0, std::min(counts[0], counts[2]));
}

/// Numbers the labels from 0 as they first appear, and returns how many there are.
Index renumber(std::vector<Index>& labels) {
  std::vector<Index> met;
  for (Index& label : labels) {
    if (std::ranges::count(met, label) == 0) met.push_back(label);
    label = std::ranges::find(met, label) - met.begin();
  }
  return std::ssize(met);
}

}  // namespace

MergedModes as_subgroups(Mixture mixture) {
  std::vector<Index> own(mixture.size());
  std::iota(own.begin(), own.end(), 0);
  const Index count = mixture.size();
  return {std::move(mixture), std::move(own), count};
}

// From the highest saddle down, as in clustering by persistence. Each saddle is
// judged against the peaks of what has been joined so far, so a small component between two modes does not
// bridge them.
MergedModes join_modes(MixtureLikelihood& likelihood, Mixture mixture) {
  MergedModes modes = as_subgroups(std::move(mixture));
  if (modes.count == 1) return modes;
  const auto domains = static_cast<double>(likelihood.domains());
  const Dense metric = likelihood.sums(modes.mixture, true).information / domains;
  Eigen::VectorXd sizes = domains * modes.mixture.shares;
  std::vector<double> peaks(modes.count);
  std::vector<Saddle> saddles;
  for (Index from = 0; from < modes.count; ++from) {
    for (Index to = 0; to < from; ++to) {
      const auto density = density_between(modes.mixture, metric, from, to);
      peaks[from] = density.front();
      peaks[to] = density.back();
      const auto lowest = std::ranges::min_element(density);
      saddles.push_back({*lowest, from, to, static_cast<double>(lowest - density.begin()) / kPointsBetween});
    }
  }
  std::ranges::stable_sort(saddles, std::greater(), &Saddle::density);
  auto& subgroup_of = modes.subgroup_of;
  const auto divides = [&](const Saddle& saddle, Index one, Index other) {
    const double depth = saddle.density / std::min(peaks[one], peaks[other]);
    if (depth >= kValley) return false;
    // Too few for a subgroup stay apart, to become outliers.
    if (std::min(sizes[one], sizes[other]) < least_subgroup(domains) - 0.5) return true;
    const double near_peak = domains * std::min(peaks[one], peaks[other]);
    if (near_peak * std::log(depth) * std::log(depth) <
        kValleyEvidence * std::log((sizes[one] + sizes[other]) / near_peak))
      return false;
    return depth < kPlainValley || near_peak < kEnoughToCount || modes.mixture.tail_df > 0 ||
           counted_depth(likelihood, modes.mixture, metric, saddle) < kCountedValley;
  };
  for (const Saddle& saddle : saddles) {
    const Index one = subgroup_of[saddle.from];
    const Index other = subgroup_of[saddle.to];
    if (one == other || divides(saddle, one, other)) continue;
    std::ranges::replace(subgroup_of, other, one);
    peaks[one] = std::max(peaks[one], peaks[other]);
    sizes[one] += sizes[other];
  }
  modes.count = renumber(subgroup_of);
  return modes;
}

Membership place_domains(MixtureLikelihood& likelihood, const MergedModes& modes,
                         const Matrix& probabilities) {
  Assignment assignment = likelihood.assign(modes.mixture, modes.mixture.covariance);
  if (probabilities.rows() > 0) assignment.probabilities = probabilities;
  Membership membership{
      Matrix(std::ssize(assignment.labels), modes.count), {}, std::move(assignment.distances)};
  for (Index i = 0; i < membership.probabilities.rows(); ++i) {
    const auto own = membership.probabilities.row(i);
    for (Index s = 0; s < modes.mixture.size(); ++s)
      own[modes.subgroup_of[s]] += assignment.probabilities(i, s);
    for (double& probability : own) probability = std::min(probability, 1.0);
    membership.labels.push_back(std::ranges::max_element(own) - own.begin());
  }
  return membership;
}

std::vector<double> count_labels(Communicator& ranks, std::span<const Index> labels, Index count) {
  std::vector<double> sizes(count);
  for (const Index label : labels) {
    if (label >= 0) ++sizes[label];
  }
  ranks.sum(sizes);
  return sizes;
}

std::vector<bool> remove_strays(Communicator& ranks, MergedModes& modes, std::span<const Index> labels) {
  const auto sizes = count_labels(ranks, labels, modes.count);
  const double least =
      std::min(least_subgroup(static_cast<double>(ranks.total(std::ssize(labels)))), std::ranges::max(sizes));
  std::vector<bool> is_kept(sizes.size());
  for (std::size_t s = 0; s < sizes.size(); ++s) is_kept[s] = sizes[s] >= least;
  for (Index s = modes.mixture.size() - 1; s >= 0; --s) {
    if (is_kept[modes.subgroup_of[s]]) continue;
    modes.mixture = without_component(modes.mixture, s);
    modes.subgroup_of[s] = modes.subgroup_of.back();
    modes.subgroup_of.pop_back();
  }
  modes.count = renumber(modes.subgroup_of);
  return is_kept;
}

}  // namespace hetra::diffs
