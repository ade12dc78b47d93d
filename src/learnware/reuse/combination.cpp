#include "learnware/reuse/combination.hpp"

#include <algorithm>

#include "learnware/reuse/stacking.hpp"

namespace hetra::learnware {
namespace {

// Labelled rows are few, so each fold should learn from nearly all of them.
constexpr Index kFolds = 10;

/// Takes away one learnware after another while that lowers the loss on these rows.
std::vector<bool> prune(const ModelOutputs& labelled, std::span<const double> truths,
                        std::span<const Index> rows) {
  std::vector<bool> allowed(labelled.of.size(), true);
  while (std::count(allowed.begin(), allowed.end(), true) > 1) {
    std::vector<double> gains(allowed.size());
    for (const Index i : rows) {
      const Index match = labelled.route(i, allowed);
      allowed[match] = false;
      gains[match] += labelled.loss(labelled.of[match].outcomes[i], truths[i]) -
                      labelled.loss(labelled.of[labelled.route(i, allowed)].outcomes[i], truths[i]);
      allowed[match] = true;
    }
    const auto best = std::max_element(gains.begin(), gains.end());
    if (*best <= 0) break;
    allowed[best - gains.begin()] = false;
  }
  return allowed;
}

std::vector<bool> allowed_matches(const Predictor& predictor, Index matches) {
  if (predictor.combination != Combination::Prune) return std::vector<bool>(matches, true);
  const auto kept = parameter(predictor, "kept", 1, matches).row(0);
  if (std::ranges::count(kept, 0) == matches) throw DataError("the predictor keeps none of its learnwares");
  return {kept.begin(), kept.end()};
}

}  // namespace

void learn_combination(const ModelOutputs& labelled, std::span<const double> truths, Predictor& predictor,
                       Index fold) {
  std::vector<Index> rows;
  for (Index i = 0; i < labelled.rows(); ++i) {
    if (i % kFolds != fold) rows.push_back(i);
  }
  if (predictor.combination == Combination::Stack) learn_stack(labelled, truths, rows, predictor);
  if (predictor.combination != Combination::Prune) return;
  const auto allowed = prune(labelled, truths, rows);
  std::ranges::copy(allowed, (predictor.parameters["kept"] = Matrix(1, std::ssize(allowed))).data());
}

Combined combine_simply(const ModelOutputs& model_outputs, const Predictor& predictor) {
  const auto allowed = allowed_matches(predictor, std::ssize(model_outputs.of));
  if (predictor.combination == Combination::Stack)
    return {stacked_scores(model_outputs, predictor), model_outputs.routing.choices};
  Combined combined{Matrix(model_outputs.rows(), std::max<Index>(model_outputs.classes, 1))};
  for (Index i = 0; i < model_outputs.rows(); ++i) {
    const auto scores = combined.scores.row(i);
    const Index match = combined.choices.emplace_back(model_outputs.route(i, allowed));
    if (predictor.combination == Combination::Average) {
      std::ranges::copy(model_outputs.mean(i), scores.begin());
    } else if (predictor.combination == Combination::Vote) {
      std::ranges::copy(model_outputs.vote(i), scores.begin());
    } else if (model_outputs.classes == 0) {
      scores[0] = model_outputs.of[match].outcomes[i];
    } else {
      model_outputs.of[match].add_to(scores, i, 1);
    }
  }
  return combined;
}

Matrix cross_validate(Combination combination, const ModelOutputs& labelled, std::span<const double> truths) {
  const bool learns = combination == Combination::Prune || combination == Combination::Stack;
  const Index folds = learns ? std::min(kFolds, labelled.rows()) : 1;
  Matrix held_out(labelled.rows(), std::max<Index>(labelled.classes, 1));
  for (Index fold = 0; fold < folds; ++fold) {
    Predictor trial{.combination = combination};
    learn_combination(labelled, truths, trial, fold);
    const Matrix scores = combine_simply(labelled, trial).scores;
    for (Index i = fold; i < labelled.rows(); i += folds)
      std::ranges::copy(scores.row(i), held_out.row(i).begin());
  }
  return held_out;
}

}  // namespace hetra::learnware
