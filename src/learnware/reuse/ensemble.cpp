#include "learnware/reuse/ensemble.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "numerics/linear_algebra.hpp"
#include "support/names.hpp"

namespace hetra::learnware {
namespace {

/// A model's inputs in the groups that are filled together: a category's levels, or one number.
struct InputGroup {
  std::vector<Index> inputs;
  bool is_category = false;
  bool is_lacked = false;  ///< by the table
};

std::vector<InputGroup> input_groups(const Spec& spec, const Predictor& predictor) {
  const auto category = match_categories(spec.columns, spec.categories);
  const auto places = match_columns(spec.columns, predictor.columns);
  const auto in_table = match_categories(spec.columns, predictor.categories);
  std::vector<InputGroup> groups(spec.categories.size(), {.is_category = true, .is_lacked = true});
  for (Index j = 0; j < std::ssize(spec.columns); ++j) {
    InputGroup& group =
        category[j] >= 0 ? groups[category[j]] : groups.emplace_back(InputGroup{.is_lacked = true});
    group.inputs.push_back(j);
    if (places[j] >= 0 || in_table[j] >= 0) group.is_lacked = false;
  }
  std::erase_if(groups, [](const InputGroup& group) { return group.inputs.empty(); });
  return groups;
}

/// A model has never seen a mean of levels, so it gets the most probable one. What the guess leaves of 1 is
/// the probability of a level without a column.
void fill_group(const InputGroup& group, std::span<const double> guess, bool takes_other,
                std::span<double> row) {
  Index best = group.inputs[0];
  if (!group.is_category) {
    row[best] = guess[best];
    return;
  }
  double other = 1;
  for (const Index j : group.inputs) {
    if (guess[j] > guess[best]) best = j;
    other -= guess[j];
    row[j] = 0;
  }
  if (!takes_other || guess[best] >= other) row[best] = 1;
}

}  // namespace

Ensemble::Ensemble(const ReuseTask& task) : task_(task) {
  for (const std::string& label : task.predictor.classes) number_of(label);
  for (Index m = 0; m < task.size(); ++m) of_points_.push_back(output_of(m, task.learnware(m).spec.points));
}

bool Ensemble::has_one_task() const {
  return std::ranges::all_of(of_points_, [&](const ModelOutput& model_output) {
    return model_output.classes.empty() == of_points_[0].classes.empty();
  });
}

void Ensemble::require_one_task() const {
  for (Index m = 0; m < task_.size(); ++m) {
    if (of_points_[m].classes.empty() == of_points_[0].classes.empty()) continue;
    throw DataError(
        fmt::format("'{}' and '{}' cannot be combined: one is a classifier and the other a regression",
                    task_.learnware(0).name, task_.learnware(m).name));
  }
}

ModelOutput Ensemble::ask(Index match, TableView rows, const std::function<Matrix()>& guess) {
  return output_of(match, inputs(match, rows, guess));
}

ModelOutputs Ensemble::ask_all(const Router& router, TableView rows) {
  require_one_task();
  ModelOutputs model_outputs{router.route(rows)};
  model_outputs.shares = model_outputs.routing.log_shares;
  for (Index i = 0; i < model_outputs.rows(); ++i) normalise_logarithms(model_outputs.shares.row(i));
  auto& guesses = model_outputs.routing.guesses;
  for (Index m = 0; m < task_.size(); ++m) {
    task_.job.pulse();
    model_outputs.of.push_back(
        ask(m, rows, [&] { return guesses.empty() ? router.guess_inputs(m, rows) : std::move(guesses[m]); }));
  }
  model_outputs.classes = std::ssize(classes_);
  return model_outputs;
}

std::vector<double> Ensemble::truths(const Labelled& labelled) {
  require_one_task();
  if (classes_.empty()) {
    if (labelled.values.empty())
      throw DataError("the learnwares predict numbers, so the labelled rows need numbers");
    return {labelled.values.begin(), labelled.values.end()};
  }
  if (labelled.labels.empty())
    throw DataError("the learnwares are classifiers, so the labelled rows need labels");
  std::vector<double> outcomes;
  for (const std::string& label : labelled.labels) {
    Index place = match_columns({&label, 1}, classes_)[0];
    for (Index c = 0; place < 0 && c < std::ssize(classes_); ++c) {
      if (number_in(label) == number_in(classes_[c])) place = c;
    }
    outcomes.push_back(static_cast<double>(place >= 0 ? place : number_of(label)));
  }
  return outcomes;
}

Index Ensemble::number_of(const std::string& label) {
  const auto [entry, is_new] = numbers_.try_emplace(label, std::ssize(classes_));
  if (is_new) classes_.push_back(label);
  return entry->second;
}

Matrix Ensemble::inputs(Index match, TableView rows, const std::function<Matrix()>& guess) const {
  const Learnware& learnware = task_.learnware(match);
  Matrix values = align_columns(rows, learnware.spec.columns);
  std::optional<Matrix> guessed;
  for (const InputGroup& group : input_groups(learnware.spec, task_.predictor)) {
    std::optional<Tolerance> tolerance;  // asking may take a trial of the model
    for (Index i = 0; i < values.rows(); ++i) {
      double total = 0;
      for (const Index j : group.inputs) total += values(i, j);
      const bool is_other = group.is_category && total == 0;
      if (!group.is_lacked && !std::isnan(total) && !is_other) continue;
      if (!tolerance) tolerance = learnware.model->tolerance(task_.context, group.inputs[0]);
      if (!group.is_lacked && (is_other ? tolerance->other_level : tolerance->blank)) continue;
      if (!guessed) guessed = guess();
      fill_group(group, guessed->row(i), tolerance->other_level, values.row(i));
    }
  }
  return values;
}

ModelOutput Ensemble::output_of(Index match, MatrixView inputs) {
  const Learnware& learnware = task_.learnware(match);
  Answers answers;
  try {
    answers = checked_answers(task_.context, *learnware.model, inputs);
  } catch (const DataError& error) {
    throw DataError(fmt::format("'{}': {}", learnware.name, error.what()));
  }
  ModelOutput model_output{std::move(answers.values), {}, std::move(answers.probabilities)};
  for (const std::string& label : answers.classes) model_output.classes.push_back(number_of(label));
  if (model_output.classes.empty()) return model_output;
  model_output.is_certain = model_output.probabilities.rows() == 0;
  if (model_output.is_certain)
    model_output.probabilities = Matrix(inputs.rows, std::ssize(model_output.classes));
  for (Index i = 0; i < inputs.rows; ++i) {
    const auto place = static_cast<Index>(model_output.outcomes[i]);
    const auto row = model_output.probabilities.row(i);
    // An SVM's label can differ from its most probable class, and a forest's can tie with another. The label
    // is made the most probable, so that a model which answers alone keeps its answer.
    std::swap(row[place], *std::ranges::max_element(row));
    row[place] = model_output.is_certain ? 1 : std::min(1.0, row[place] + 1e-14);
    model_output.outcomes[i] = static_cast<double>(model_output.classes[place]);
  }
  return model_output;
}

}  // namespace hetra::learnware
