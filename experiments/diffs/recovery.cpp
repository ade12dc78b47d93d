#include "diffs/recovery.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "diffs/problem.hpp"

namespace hetra::experiments {
namespace {

template <class Key>
double entropy(const std::map<Key, double>& shares) {
  double total = 0;
  for (const auto& entry : shares) total -= entry.second * std::log(entry.second);
  return total;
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
  return std::max(0.0, 2 - 2 * entropy(joint_shares) / (entropy(first_shares) + entropy(second_shares)));
}

diffs::Summaries summarise(const Context& context, const diffs::Simulation& simulation, Index begin,
                           Index end) {
  const Domains domains = domains_of(simulation);
  const auto all = domains.all();
  return domains.summarise(context, std::span(all).subspan(begin, end - begin));
}

double misassigned(std::span<const Index> found, std::span<const Index> truth) {
  std::map<std::pair<Index, Index>, Index> overlaps;
  for (std::size_t i = 0; i < found.size(); ++i) ++overlaps[{found[i], truth[i]}];
  std::vector<std::pair<std::pair<Index, Index>, Index>> largest(overlaps.begin(), overlaps.end());
  std::stable_sort(largest.begin(), largest.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::set<Index> paired_found;
  std::set<Index> paired_true;
  Index right = 0;
  for (const auto& [pair, count] : largest) {
    if (paired_found.contains(pair.first) || paired_true.contains(pair.second)) continue;
    paired_found.insert(pair.first);
    paired_true.insert(pair.second);
    right += count;
  }
  return 1 - static_cast<double>(right) / static_cast<double>(found.size());
}

std::vector<Index> oracle_labels(const diffs::Summaries& summaries, const diffs::Simulation& truth) {
  using Eigen::MatrixXd;
  const Index p = truth.options.global;
  const Index q = truth.options.varying;
  const Eigen::Map<const Eigen::VectorXd> beta(truth.global.data(), p);
  const Eigen::Map<const MatrixXd> centres(truth.centres.data(), q, truth.centres.rows());
  std::vector<Index> labels(summaries.domains());
  for (Index i = 0; i < summaries.domains(); ++i) {
    // The log-likelihood of the centre a is a'(noise I + effect Z'Z)^-1 (Z'(y - X beta) - Z'Z a / 2) +
    // constant.
    const auto cells = summaries.gram(i);
    const Eigen::Map<const MatrixXd> gram(cells.data(), p + q + 1, p + q + 1);
    const MatrixXd zz = gram.block(p, p, q, q);
    const MatrixXd inner =
        truth.options.noise_variance * MatrixXd::Identity(q, q) + truth.options.effect_variance * zz;
    MatrixXd right = -zz.lazyProduct(centres) / 2;
    right.colwise() += gram.col(p + q).segment(p, q) - gram.block(p, 0, q, p).lazyProduct(beta);
    centres.cwiseProduct(MatrixXd(inner.llt().solve(right))).colwise().sum().maxCoeff(&labels[i]);
  }
  return labels;
}

}  // namespace hetra::experiments
