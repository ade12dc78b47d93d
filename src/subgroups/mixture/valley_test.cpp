#include "subgroups/mixture/valley_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "numerics/distributions.hpp"

namespace hetra::diffs {
namespace {

constexpr int kCells = backend::ValleyScan::kCells;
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

std::vector<double> logs_up_to(Index domains) {
  std::vector<double> logs(std::max<Index>(domains, kCells) + 1);
  for (std::size_t k = 1; k < logs.size(); ++k) logs[k] = std::log(k);
  return logs;
}

/// The replicates run in the back end, in batches that double. All ranks draw the same.
double chance_of(const Job& job, double evidence, Index domains) {
  constexpr Index kOperationsOfScan = 20'000;
  if (evidence >= kBeyondChance) return 1.0 / (kReplicates + 1);
  domains = std::min(domains, kMostSimulated);
  backend::Backend& backend = job.backend_for(kOperationsOfScan * kReplicates);
  const backend::Buffer logs(backend, logs_up_to(domains));
  int reached = 0;
  for (Index first = 0, count = 0; first < kReplicates; first += count) {
    count = std::min<Index>(backend.on_host() ? std::max<Index>(first, kEnoughReached) : kReplicates,
                            kReplicates - first);
    const backend::Buffer<double> drawn(backend, count);
    backend.run_grid(
        backend::DrawValleys{
            {static_cast<std::uint64_t>(domains), first}, {logs.data()}, domains, drawn.data()},
        count, 1);
    const auto found = drawn.to_host();
    for (Index k = 0; k < count; ++k) {
      reached += static_cast<int>(found[k] >= evidence - 1e-9);
      if (reached == kEnoughReached) return kEnoughReached / static_cast<double>(first + k + 1);
    }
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
  std::array<Index, kCells + 1> below{};
  std::inclusive_scan(counts.begin(), counts.end(), below.begin() + 1, std::plus<Index>(), Index{0});
  const auto logs = logs_up_to(below.back());
  // The direction was fitted. Where the covariance has any shape, each of its free angles is worth half a
  // unit of log-likelihood. Otherwise the fit can only choose among the axes.
  const auto axes = static_cast<double>(line.size());
  const double fitted =
      std::min((axes - 1) / 2, mixture.form == Covariance::Unstructured ? HUGE_VAL : std::log(axes));
  return chance_of(likelihood.reduced().job(),
                   backend::ValleyScan{logs.data()}.evidence(below.data()) - fitted, below.back());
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
