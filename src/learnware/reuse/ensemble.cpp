#include "learnware/reuse/ensemble.hpp"

#include <algorithm>
#include <cmath>

namespace hetra::learnware {
namespace {

using Eigen::ArrayXd;

// Labelled rows are few, so each fold should learn from nearly all of them.
constexpr Index kFolds = 10;
// Standard errors by which a combination must beat routing. Four are tried, so one is not enough.
constexpr double kLeastEvidence = 2;

double routed(const Opinions& opinions, Index row, const std::vector<bool>& allowed) {
  return opinions.of[opinions.route(row, allowed)].outcomes[row];
}

/// Takes away one learnware after another while that lowers the loss, on the rows outside a fold.
std::vector<bool> prune(const Opinions& labelled, std::span<const double> truths, Index fold) {
  std::vector<bool> allowed(labelled.of.size(), true);
  while (std::count(allowed.begin(), allowed.end(), true) > 1) {
    std::vector<double> gains(allowed.size());
    for (Index i = 0; i < labelled.rows(); ++i) {
      if (i % kFolds == fold) continue;
      const Index match = labelled.route(i, allowed);
      allowed[match] = false;
      gains[match] += labelled.loss(labelled.of[match].outcomes[i], truths[i]) -
                      labelled.loss(routed(labelled, i, allowed), truths[i]);
      allowed[match] = true;
    }
    const auto best = std::max_element(gains.begin(), gains.end());
    if (*best <= 0) break;
    allowed[best - gains.begin()] = false;
  }
  return allowed;
}

bool is_clear(const ArrayXd& gains) {
  const auto count = static_cast<double>(gains.size());
  const double variance = (gains - gains.mean()).square().sum() / (count - 1);
  return gains.mean() > kLeastEvidence * std::sqrt(variance / count);
}

}  // namespace

Ensemble::Ensemble(Combination combination, Index matches)
    : combination_(combination), allowed_(matches, true) {}

void Ensemble::learn(const Opinions& labelled, std::span<const double> truths) {
  stack_.emplace(labelled, truths);
  std::vector<std::vector<bool>> pruned(kFolds);
  for (Index fold = 0; fold < kFolds; ++fold) pruned[fold] = prune(labelled, truths, fold);

  const bool may_choose = combination_ == Combination::Auto;
  ArrayXd of_routing;
  double least_error = 0;
  for (const auto combination : {Combination::Route, Combination::Average, Combination::Vote,
                                 Combination::Prune, Combination::Stack}) {
    Ensemble trial(combination, std::ssize(allowed_));
    ArrayXd losses(labelled.rows());
    for (Index i = 0; i < labelled.rows(); ++i) {
      if (combination == Combination::Prune) trial.allowed_ = pruned[i % kFolds];
      losses[i] = labelled.loss(
          combination == Combination::Stack ? stack_->held_out()[i] : trial.outcome(labelled, i), truths[i]);
    }
    trials_.push_back({combination, losses.mean()});
    if (combination == Combination::Route) {
      of_routing = losses;
      least_error = losses.mean();
    } else if (may_choose && losses.mean() < least_error && is_clear(of_routing - losses)) {
      combination_ = combination;
      least_error = losses.mean();
    }
  }
  if (combination_ == Combination::Prune) allowed_ = prune(labelled, truths, -1);
}

double Ensemble::outcome(const Opinions& opinions, Index row) const {
  if (combination_ == Combination::Average) return opinions.average(row);
  if (combination_ == Combination::Vote) return opinions.vote(row);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): stacking needs labels, and learn() fits it to them.
  if (combination_ == Combination::Stack) return stack_->predict(opinions, row);
  return routed(opinions, row, allowed_);
}

}  // namespace hetra::learnware
