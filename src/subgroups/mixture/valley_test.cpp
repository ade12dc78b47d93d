#include "subgroups/mixture/valley_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "numerics/distributions.hpp"
#include "support/random.hpp"

namespace hetra::diffs {
namespace {

constexpr int kCells = 24;
// The cells reach so many standard deviations past each centre.
constexpr double kMargin = 2;
constexpr int kReplicates = 999;
// The null's valleys no longer change with more domains than this, and never reach this evidence.
constexpr Index kMostSimulated = 400;
constexpr double kBeyondChance = 20;
// Once so many replicates have reached the evidence, their share is known well enough (Besag and Clifford
// 1991).
constexpr int kEnoughReached = 30;
// Unless the first valley has this p value, those of several are combined by Fisher's method.
constexpr double kConvincing = 0.005;
constexpr std::size_t kMostValleys = 3;

using Counts = std::array<double, kCells>;

/// Over all stretches of cells, the largest log-likelihood ratio by which one is emptier than a stretch on
/// its left and also than one on its right.
class ValleyScan {
 public:
  explicit ValleyScan(Index domains) : entropy_(std::max<Index>(domains, kCells) + 1) {
    for (std::size_t k = 1; k < entropy_.size(); ++k) entropy_[k] = static_cast<double>(k) * std::log(k);
    for (int k = 1; k <= kCells; ++k) log_cells_.at(k) = std::log(k);
  }

  [[nodiscard]] double evidence(const Counts& counts) const {
    std::array<Index, kCells + 1> below{};
    std::inclusive_scan(counts.begin(), counts.end(), below.begin() + 1, std::plus<Index>(), Index{0});
    double best = 0;
    for (int first = 1; first < kCells; ++first) {
      for (int end = first + 1; end < kCells; ++end) {
        const Stretch valley{below[end] - below[first], end - first};
        double left = 0;
        double right = 0;
        for (int k = 0; k < first; ++k)
          left = std::max(left, ratio({below[first] - below[k], first - k}, valley));
        for (int k = end + 1; k <= kCells && left > best; ++k)
          right = std::max(right, ratio({below[k] - below[end], k - end}, valley));
        best = std::max(best, std::min(left, right));
      }
    }
    return best;
  }

 private:
  struct Stretch {
    Index domains;
    int cells;
  };

  [[nodiscard]] double fitted(const Stretch& stretch) const {
    return entropy_[stretch.domains] - static_cast<double>(stretch.domains) * log_cells_[stretch.cells];
  }

  [[nodiscard]] double ratio(const Stretch& peak, const Stretch& valley) const {
    if (peak.domains * valley.cells <= valley.domains * peak.cells) return 0;
    return fitted(peak) + fitted(valley) - fitted({peak.domains + valley.domains, peak.cells + valley.cells});
  }

  std::vector<double> entropy_;  ///< k log k
  std::array<double, kCells + 1> log_cells_{};
};

double chance_of(double evidence, Index domains) {
  if (evidence >= kBeyondChance) return 1.0 / (kReplicates + 1);
  domains = std::min(domains, kMostSimulated);
  const ValleyScan scan(domains);
  Random random = random_stream(0, domains);
  int reached = 0;
  for (int replicate = 1; replicate <= kReplicates; ++replicate) {
    Counts counts{};
    for (Index i = 0; i < domains; ++i) ++counts.at(uniform_below(random, kCells));
    reached += static_cast<int>(scan.evidence(counts) >= evidence - 1e-9);
    if (reached == kEnoughReached) return static_cast<double>(reached) / replicate;
  }
  return (reached + 1.0) / (kReplicates + 1);
}

using Pair = std::pair<Index, Index>;

/// Pairs of components whose valleys should be the plainest: large ones, that lie far apart. Each brings in a
/// subgroup that the earlier ones lack.
std::vector<Pair> clearest_pairs(const MergedModes& modes, const Dense& metric) {
  const Mixture& mixture = modes.mixture;
  std::multimap<double, Pair, std::greater<>> by_promise;
  for (Index one = 0; one < mixture.size(); ++one) {
    for (Index other = 0; other < one; ++other) {
      const double squares = sandwich(mixture.centres.row(one) - mixture.centres.row(other), metric)(0, 0);
      if (modes.subgroup_of[one] != modes.subgroup_of[other])
        by_promise.emplace(std::min(mixture.shares[one], mixture.shares[other]) * std::log1p(squares),
                           Pair(one, other));
    }
  }
  std::vector<Pair> pairs;
  std::set<Index> seen;
  for (const auto& [promise, pair] : by_promise) {
    const std::size_t before = seen.size();
    seen.insert({modes.subgroup_of[pair.first], modes.subgroup_of[pair.second]});
    if (seen.size() > before && pairs.size() < kMostValleys) pairs.push_back(pair);
  }
  return pairs;
}

/// Components off the line would fill the valley. So a domain counts only if the line is nearer to it than
/// the parallels through those. That leaves a prism, within which a density with one peak still has one.
double p_value_of(MixtureLikelihood& likelihood, const Mixture& mixture, const Dense& metric, Pair pair) {
  const Eigen::VectorXd start = mixture.centres.row(pair.first);
  const Eigen::VectorXd line = mixture.centres.row(pair.second) - mixture.centres.row(pair.first);
  const Eigen::VectorXd along = metric.lazyProduct(line);
  const double margin = kMargin / std::sqrt(line.dot(along));
  std::vector<Eigen::VectorXd> asides;
  for (Index k = 0; k < mixture.size(); ++k) {
    Eigen::VectorXd aside = mixture.centres.row(k).transpose() - start;
    aside -= aside.dot(along) / line.dot(along) * line;
    if (aside.dot(metric.lazyProduct(aside)) > kMargin * kMargin) asides.push_back(std::move(aside));
  }
  Counts counts{};
  likelihood.for_each_domain(mixture.covariance, [&](const ComponentSums& own) {
    // Up to a constant, the point start + c is at the squared distance c'A c - 2 b'c.
    const Eigen::VectorXd pull = own.pull.transpose() - own.information.lazyProduct(start);
    const Eigen::VectorXd pulled = own.information.lazyProduct(line);
    const double place = pull.dot(line) / pulled.dot(line);
    const auto is_nearer = [&](const Eigen::VectorXd& aside) {
      const double shift = place - pulled.dot(aside) / pulled.dot(line);
      return aside.dot(own.information.lazyProduct(aside) - 2 * pull) <
             (shift * shift - place * place) * pulled.dot(line);
    };
    const double cell = kCells * (place + margin) / (1 + 2 * margin);
    if (cell >= 0 && cell < kCells && std::ranges::none_of(asides, is_nearer))
      ++counts.at(static_cast<std::size_t>(cell));
  });
  likelihood.reduced().ranks().sum(counts);
  const auto domains = static_cast<Index>(std::accumulate(counts.begin(), counts.end(), 0.0));
  // The direction was fitted. Where the covariance has any shape, each of its free angles is worth half a
  // unit of log-likelihood. Otherwise the fit can only choose among the axes.
  const auto axes = static_cast<double>(line.size());
  const double fitted =
      std::min((axes - 1) / 2, mixture.form == Covariance::Unstructured ? HUGE_VAL : std::log(axes));
  return chance_of(ValleyScan(domains).evidence(counts) - fitted, domains);
}

}  // namespace

double valley_p_value(MixtureLikelihood& likelihood, const MergedModes& modes) {
  const Dense metric =
      likelihood.sums(modes.mixture, true).information / static_cast<double>(likelihood.domains());
  const auto pairs = clearest_pairs(modes, metric);
  double fisher = 0;
  for (const Pair& pair : pairs) {
    const double p_value = p_value_of(likelihood, modes.mixture, metric, pair);
    if (pair == pairs.front() && p_value <= kConvincing) return p_value;
    fisher -= 2 * std::log(p_value);
  }
  return std::max(f_upper_tail(fisher, 2 * std::ssize(pairs), HUGE_VAL), 1.0 / (kReplicates + 1));
}

}  // namespace hetra::diffs
