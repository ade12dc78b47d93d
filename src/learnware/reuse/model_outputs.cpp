#include "learnware/reuse/model_outputs.hpp"

#include <algorithm>

namespace hetra::learnware {

double largest_of(std::span<const double> scores) {
  return static_cast<double>(std::max_element(scores.begin(), scores.end()) - scores.begin());
}

Matrix only_allowed_classes(Dense scores, const Predictor& predictor) {
  const Matrix& allowed = parameter(predictor, "allowed_classes", 1, scores.cols());
  for (Index c = 0; c < scores.cols(); ++c) {
    if (allowed(0, c) == 0) scores.col(c).setConstant(-HUGE_VAL);
  }
  return to_matrix(scores);
}

void ModelOutput::add_to(std::span<double> scores, Index row, double weight) const {
  for (Index c = 0; c < std::ssize(classes); ++c) scores[classes[c]] += weight * probabilities(row, c);
}

Dense ModelOutput::scores(Index outputs) const {
  if (classes.empty()) return as_vector(outcomes);
  Dense all = Dense::Zero(probabilities.rows(), outputs);
  for (Index c = 0; c < std::ssize(classes); ++c) {
    if (classes[c] < outputs) all.col(classes[c]) += as_dense(probabilities).col(c);
  }
  return all;
}

Index ModelOutputs::route(Index row, const std::vector<bool>& allowed) const {
  if (allowed[routing.choices[row]]) return routing.choices[row];
  Index best = -1;
  for (Index m = 0; m < std::ssize(of); ++m) {
    if (allowed[m] && (best < 0 || routing.log_shares(row, m) > routing.log_shares(row, best))) best = m;
  }
  return best;
}

std::vector<double> ModelOutputs::mean(Index row) const {
  std::vector<double> sums(std::max<Index>(classes, 1));
  for (Index m = 0; m < std::ssize(of); ++m) {
    if (classes == 0) sums[0] += shares(row, m) * of[m].outcomes[row];
    of[m].add_to(sums, row, shares(row, m));
  }
  return sums;
}

Dense ModelOutputs::means(Index outputs) const {
  Dense all(rows(), outputs);
  for (Index i = 0; i < rows(); ++i) all.row(i) = as_vector(mean(i)).head(outputs);
  return all;
}

double ModelOutputs::outcome(std::span<const double> scores) const {
  return classes == 0 ? scores[0] : largest_of(scores);
}

std::vector<double> ModelOutputs::vote(Index row) const {
  std::vector<std::pair<double, double>> ballots;
  ballots.reserve(of.size());
  for (Index m = 0; m < std::ssize(of); ++m) ballots.emplace_back(of[m].outcomes[row], shares(row, m));
  if (classes > 0) {
    std::vector<double> votes(classes);
    for (const auto& [outcome, share] : ballots) votes[static_cast<Index>(outcome)] += share;
    return votes;
  }
  std::sort(ballots.begin(), ballots.end());
  double below = 0;
  for (const auto& [outcome, share] : ballots) {
    below += share;
    if (below >= 0.5) return {outcome};
  }
  return {ballots.back().first};
}

double ModelOutputs::loss(double outcome, double truth) const {
  return classes > 0 ? static_cast<double>(outcome != truth) : (outcome - truth) * (outcome - truth);
}

}  // namespace hetra::learnware
