#include "learnware/reuse/opinions.hpp"

#include <algorithm>

namespace hetra::learnware {

double largest_of(std::span<const double> scores) {
  return static_cast<double>(std::max_element(scores.begin(), scores.end()) - scores.begin());
}

Index Opinions::route(Index row, const std::vector<bool>& allowed) const {
  if (allowed[routing.choices[row]]) return routing.choices[row];
  Index best = -1;
  for (Index m = 0; m < std::ssize(of); ++m) {
    if (allowed[m] && (best < 0 || routing.log_shares(row, m) > routing.log_shares(row, best))) best = m;
  }
  return best;
}

std::vector<double> Opinions::mean(Index row) const {
  std::vector<double> sums(std::max<Index>(classes, 1));
  for (Index m = 0; m < std::ssize(of); ++m) {
    if (classes == 0) sums[0] += shares(row, m) * of[m].outcomes[row];
    for (Index c = 0; c < std::ssize(of[m].classes); ++c)
      sums[of[m].classes[c]] += shares(row, m) * of[m].probabilities(row, c);
  }
  return sums;
}

double Opinions::average(Index row) const { return classes == 0 ? mean(row)[0] : largest_of(mean(row)); }

double Opinions::vote(Index row) const {
  std::vector<std::pair<double, double>> ballots;
  ballots.reserve(of.size());
  for (Index m = 0; m < std::ssize(of); ++m) ballots.emplace_back(of[m].outcomes[row], shares(row, m));
  if (classes > 0) {
    std::vector<double> votes(classes);
    for (const auto& [outcome, share] : ballots) votes[static_cast<Index>(outcome)] += share;
    return largest_of(votes);
  }
  std::sort(ballots.begin(), ballots.end());
  double below = 0;
  for (const auto& [outcome, share] : ballots) {
    below += share;
    if (below >= 0.5) return outcome;
  }
  return ballots.back().first;
}

double Opinions::loss(double outcome, double truth) const {
  return classes > 0 ? static_cast<double>(outcome != truth) : (outcome - truth) * (outcome - truth);
}

}  // namespace hetra::learnware
