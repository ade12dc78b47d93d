// Settles how the recommended models are combined, and runs them on a table, a batch of rows at a time.
#include <algorithm>
#include <optional>

#include "hetra/diffs.hpp"
#include "learnware/columns.hpp"
#include "learnware/mixture/coverage.hpp"
#include "learnware/reuse/blend.hpp"
#include "learnware/reuse/choice.hpp"
#include "learnware/reuse/combination.hpp"
#include "learnware/reuse/correction.hpp"
#include "learnware/reuse/ensemble.hpp"
#include "learnware/reuse/validation.hpp"

namespace hetra::learnware {
namespace {

// The blend learns from so many of the table's rows, and so many labelled ones. More change it little.
constexpr Index kSampleRows = 2000;
constexpr Index kMostLabelled = 20'000;

/// Some of a table's rows.
struct Rows {
  Rows(TableView table, std::span<const Index> chosen)
      : of(table), values(select_rows(table.values, chosen)) {}
  operator TableView() const { return {of.columns, values, of.categories}; }

  TableView of;
  Matrix values;
};

/// Of a 95% interval. From 19 rows on it is the conformal quantile of the held-out errors, which assumes no
/// distribution. Fewer rows do not have that quantile, so the errors are then taken to be normal.
double half_width(const Dense& held_out, std::span<const double> truths) {
  Eigen::ArrayXd errors = (held_out.col(0) - as_vector(truths)).cwiseAbs();
  const Index count = errors.size();
  const Index rank = (19 * (count + 1) + 19) / 20;
  if (rank > count)
    return std::sqrt(errors.square().mean()) * diffs::infer({0, 1, static_cast<double>(count)}).upper;
  std::sort(errors.begin(), errors.end());
  return errors[rank - 1];
}

/// Stacking can take a score below zero, as the correction of a version 1 predictor can. Such a class keeps
/// the least probability.
void to_probabilities(std::span<double> scores, double least) {
  double total = 0;
  for (double& score : scores) total += score = std::isinf(score) ? 0 : std::max(score, least);
  for (double& score : scores) score /= total;
}

/// For stacking: what the labelled rows could vouch for, and well below the rarest class's probability.
double least_probability(const ModelOutputs& labelled) {
  if (labelled.classes == 0) return 0;
  double least = 1 / static_cast<double>(labelled.classes * (labelled.rows() + 2));
  for (const double mean : labelled.means(labelled.classes).colwise().mean().eval()) {
    if (mean > 0) least = std::min(least, mean / 4);
  }
  return least;
}

Reuse::Trial trial_of(Combination combination, const Dense& scores, std::span<const double> truths,
                      Index classes) {
  return {combination, error_of(scores, truths, classes), class_scores_of(scores, truths, classes)};
}

/// No row has any of the others.
void keep_classes(std::vector<std::string> kept, Reuse& result) {
  const auto places = match_columns(result.classes, kept);
  for (Prediction& row : result.predictions) row.label = places[row.label];
  if (result.probabilities.rows() > 0)
    result.probabilities = align_columns({result.classes, result.probabilities}, kept);
  result.classes = std::move(kept);
}

class Reuser {
 public:
  Reuser(ReuseTask& task, const std::function<std::unique_ptr<Router>()>& make_router)
      : task_(task), predictor_(task.predictor), make_router_(make_router), ensemble_(task) {}

  void settle(Combination usual, Reuse& result) {
    const auto& labelled = task_.options.labelled;
    if (predictor_.combination == Combination::Auto)
      predictor_.combination = labelled                   ? Combination::Blend
                               : ensemble_.has_one_task() ? usual
                                                          : Combination::Route;
    const Rows sample(task_.table, spaced_rows(task_.table.values.rows, kSampleRows));
    if (blends()) {
      ensemble_.require_one_task();
      blender().learn(sample, ensemble_.of_points(), predictor_);
    }
    if (labelled) {
      task_.job.stage("labelled rows");
      learn(*labelled, sample, result);
    }
    predictor_.classes = ensemble_.classes();
  }

  void predict(Reuse& result) {
    task_.job.stage("prediction");
    const Index count = task_.table.values.rows;
    result.predictions.resize(count);
    for (Index first = 0; first < count; first += kBatchRows) {
      task_.job.progress(first, count);
      TableView batch = task_.table;
      batch.values = batch.values.slice(first, std::min(kBatchRows, count - first));
      const auto predictions = std::span(result.predictions).subspan(first, batch.values.rows);
      Matrix scores = predictor_.combination == Combination::Route ? route(batch, predictions)
                                                                   : combine(batch, predictions);
      if (task_.options.probabilities && !ensemble_.classes().empty())
        add_probabilities(scores, result.probabilities);
    }
    result.classes = ensemble_.classes();
    if (auto possible = predictor_.possible_classes(); possible != predictor_.classes)
      keep_classes(std::move(possible), result);
    result.combination = predictor_.combination;
    if (predictor_.parameters.contains("half_width"))
      result.half_width = parameter(predictor_, "half_width", 1, 1)(0, 0);
    for (Index m = 0; m < task_.size(); ++m) {
      if (ensemble_.of_points()[m].is_certain)
        result.without_probabilities.push_back(task_.matches[m].learnware);
    }
  }

 private:
  [[nodiscard]] bool blends() const { return predictor_.combination == Combination::Blend; }
  Blender& blender() { return blender_ ? *blender_ : blender_.emplace(task_); }
  const Router& router() { return *(router_ ? router_ : router_ = make_router_()); }

  void learn(const Labelled& labelled, TableView sample, Reuse& result) {
    const auto all_truths = ensemble_.truths(labelled);
    ModelOutputs model_outputs = ensemble_.ask_all(router(), labelled.inputs);
    const auto chosen = spaced_rows(std::ssize(all_truths), kMostLabelled);
    const Rows rows(labelled.inputs, chosen);
    std::vector<double> truths;
    truths.reserve(chosen.size());
    for (const Index i : chosen) truths.push_back(all_truths[i]);

    const Index classes = model_outputs.classes;
    const Index outputs = std::max<Index>(classes, 1);
    const double least = least_probability(model_outputs);
    Dense held_out;
    for (const Combination combination : kSimpleCombinations) {
      Matrix scores = cross_validate(combination, model_outputs, all_truths);
      for (Index i = 0; i < scores.rows() && classes > 0; ++i)
        to_probabilities(scores.row(i), combination == Combination::Stack ? least : 0);
      result.trials.push_back(trial_of(combination, as_dense(scores), all_truths, classes));
      if (combination == predictor_.combination) held_out = as_dense(scores);
    }
    if (blends()) {
      Consulted known{rows, ensemble_.ask_all(blender(), rows)};
      const Consulted usual{sample, ensemble_.ask_all(blender(), sample)};
      predictor_.classes = ensemble_.classes();
      known.model_outputs.classes = usual.model_outputs.classes;
      held_out = learn_correction(task_.job, known, truths, usual, predictor_);
      model_outputs = std::move(known.model_outputs);
      result.trials.push_back(trial_of(Combination::Blend, held_out, truths, classes));
    } else {
      predictor_.classes = ensemble_.classes();
      learn_combination(model_outputs, all_truths, predictor_);
    }
    const auto& scored = blends() ? truths : all_truths;
    for (const ModelOutput& model_output : model_outputs.of) {
      const Dense scores = model_output.scores(outputs);
      result.model_errors.push_back(error_of(scores, scored, classes));
      result.model_scores.push_back(class_scores_of(scores, scored, classes));
    }
    const Dense alone = from_scratch(task_.job, rows, truths, sample, predictor_);
    result.scratch_error = error_of(alone, truths, classes);
    result.scratch_scores = class_scores_of(alone, truths, classes);
    if (classes == 0)
      (predictor_.parameters["half_width"] = Matrix(1, 1))(0, 0) = half_width(held_out, scored);
    if (classes > 0 && predictor_.combination == Combination::Stack)
      (predictor_.parameters["least_probability"] = Matrix(1, 1))(0, 0) = least;
  }

  /// The rows of each match, which it answers for and is tested to cover.
  std::vector<std::vector<Index>> assign(TableView rows, std::span<const Index> choices,
                                         std::span<Prediction> predictions) {
    std::vector<std::vector<Index>> routed(task_.size());
    for (Index i = 0; i < rows.values.rows; ++i) routed[choices[i]].push_back(i);
    for (Index m = 0; m < task_.size(); ++m) {
      if (routed[m].empty()) continue;
      const auto covered = covers(task_.job.backend(), task_.metric, task_.members[m],
                                  task_.metric.transform(Rows(rows, routed[m])));
      for (std::size_t k = 0; k < routed[m].size(); ++k) {
        predictions[routed[m][k]] = {.learnware = task_.matches[m].learnware,
                                     .covered = covered[k] && task_.recommendation.match};
      }
    }
    return routed;
  }

  static void write_outcome(double outcome, bool is_class, Prediction& prediction) {
    prediction.label = is_class ? static_cast<Index>(outcome) : -1;
    prediction.value = is_class ? 0 : outcome;
  }

  /// Routing alone needs no more of a model than its own rows. Both this and `combine` return the classes'
  /// scores.
  Matrix route(TableView rows, std::span<Prediction> predictions) {
    if (task_.options.probabilities) ensemble_.require_one_task();
    const auto routed = assign(rows, router().route(rows).choices, predictions);
    std::vector<ModelOutput> model_outputs(task_.size());
    for (Index m = 0; m < task_.size(); ++m) {
      const Rows own(rows, routed[m]);
      if (!routed[m].empty())
        model_outputs[m] = ensemble_.ask(m, own, [&] { return router().guess_inputs(m, own); });
    }
    Matrix scores(rows.values.rows, std::ssize(ensemble_.classes()));
    for (Index m = 0; m < task_.size(); ++m) {
      for (Index k = 0; k < std::ssize(routed[m]); ++k) {
        write_outcome(model_outputs[m].outcomes[k], !model_outputs[m].classes.empty(),
                      predictions[routed[m][k]]);
        model_outputs[m].add_to(scores.row(routed[m][k]), k, 1);
      }
    }
    return scores;
  }

  Matrix combine(TableView rows, std::span<Prediction> predictions) {
    const Consulted consulted{rows, ensemble_.ask_all(blends() ? blender() : router(), rows)};
    const ModelOutputs& model_outputs = consulted.model_outputs;
    const auto [scores, choices] =
        blends() ? Combined{corrected_scores(task_.job, consulted, predictor_), model_outputs.routing.choices}
                 : combine_simply(model_outputs, predictor_);
    assign(rows, choices, predictions);
    for (Index i = 0; i < rows.values.rows; ++i)
      write_outcome(model_outputs.outcome(scores.row(i)), model_outputs.classes > 0, predictions[i]);
    return scores;
  }

  void add_probabilities(Matrix& scores, Matrix& all) const {
    // A model that gives labels alone may show a class late.
    if (const Index classes = std::ssize(ensemble_.classes()); all.columns() < classes) {
      Matrix wider(all.rows(), classes);
      as_dense(wider).leftCols(all.columns()) = as_dense(all);
      all = std::move(wider);
    }
    const bool has_floor = predictor_.parameters.contains("least_probability");
    const double least = has_floor ? parameter(predictor_, "least_probability", 1, 1)(0, 0) : 0;
    const Index first = all.rows();
    all.resize_rows(first + scores.rows());
    for (Index i = 0; i < scores.rows(); ++i) {
      to_probabilities(scores.row(i), least);
      std::ranges::copy(scores.row(i), all.row(first + i).begin());
    }
  }

  ReuseTask& task_;
  Predictor& predictor_;
  const std::function<std::unique_ptr<Router>()>& make_router_;
  Ensemble ensemble_;
  std::optional<Blender> blender_;
  std::unique_ptr<Router> router_;
};

}  // namespace

Reuse predict_rows(ReuseTask& task, const std::function<std::unique_ptr<Router>()>& make_router,
                   Combination usual) {
  Reuse result;
  if (!task.is_settled) result.left_out = choose_learnwares(task);
  result.matches = task.matches;
  Reuser reuser(task, make_router);
  if (!task.is_settled) reuser.settle(usual, result);
  reuser.predict(result);
  task.job.stopped(task.recommendation.report.convergence);
  result.report = task.job.finish();
  result.predictor = std::move(task.predictor);
  return result;
}

}  // namespace hetra::learnware
