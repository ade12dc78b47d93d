// Runs the recommended models on a table, a batch of rows at a time.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "core/checks.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "learnware/mixture/coverage.hpp"
#include "learnware/reuse/ensemble.hpp"

namespace hetra::learnware {
namespace {

// Bounds the memory of the rows' distances to every point.
constexpr Index kBatchRows = 4096;
// A fold must learn from two rows, besides the one that is held out.
constexpr Index kLeastLabelled = 3;

CommonMetric checked_metric(std::span<const Learnware> learnwares, const Recommendation& found,
                            TableView table, const ReuseOptions& options) {
  options.validate();
  if (found.matches.empty() || !(found.match || options.force))
    throw DataError("no learnware fits: " + found.reason);
  require_valid(learnwares);
  require_valid(table, MissingCells::Allowed);
  for (const Index place : found.shortlist)
    require(place >= 0 && place < std::ssize(learnwares), "the shortlist must be among the learnwares");
  const auto specs = specs_of(learnwares, found.shortlist);
  ColumnAlignment alignment(specs, table.columns, table.categories, ColumnAlignment::Extent::Overlapping);
  if (alignment.user_columns == 0) throw DataError("the table has none of the learnwares' columns");
  return {specs, std::move(alignment)};
}

/// Each row meets some 400 points of each learnware, and their distances come back to the host.
Work routing_work(MatrixView rows, const Recommendation& found) {
  const double distances = size_product(rows.rows, found.matches.size(), 400);
  return {WorkKind::Distances, distances * size_product(kernel_operations(rows.columns)),
          distances * sizeof(double), size_product(4, found.matches.size(), 1 + rows.rows / kBatchRows)};
}

/// The number that a whole label spells, or NaN.
double number_in(const std::string& label) {
  double value = 0;
  const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), value);
  return error == std::errc() && end == label.data() + label.size() ? value : std::nan("");
}

class Predictor {
 public:
  Predictor(const ReuseTask& task, const Router& router) : task_(task), router_(router) {}

  [[nodiscard]] Opinions ask_all(TableView rows) {
    Opinions opinions{router_.route(rows)};
    opinions.shares = opinions.routing.log_shares;
    for (Index i = 0; i < opinions.rows(); ++i) normalise_logarithms(opinions.shares.row(i));
    for (Index m = 0; m < task_.size(); ++m) {
      opinions.of.push_back(ask(m, rows));
      if (opinions.of[m].classes.empty() == opinions.of[0].classes.empty()) continue;
      throw DataError(
          fmt::format("'{}' and '{}' cannot be combined: one is a classifier and the other a regression",
                      task_.learnware(0).name, task_.learnware(m).name));
    }
    opinions.classes = std::ssize(classes_);
    return opinions;
  }

  /// The labelled rows' outcomes. A label is a model's class also if it differs only as "Cat" from "cat", or
  /// as "1.0" from "1".
  [[nodiscard]] std::vector<double> truths(const Labelled& labelled, Opinions& opinions) {
    if (opinions.classes == 0) {
      if (labelled.values.empty())
        throw DataError("the learnwares predict numbers, so the labelled rows need numbers");
      return {labelled.values.begin(), labelled.values.end()};
    }
    if (labelled.labels.empty())
      throw DataError("the learnwares are classifiers, so the labelled rows need labels");
    std::vector<double> outcomes;
    for (const std::string& label : labelled.labels) {
      Index place = match_columns({&label, 1}, classes_)[0];
      for (Index c = 0; place < 0 && c < opinions.classes; ++c) {
        if (number_in(label) == number_in(classes_[c])) place = c;
      }
      outcomes.push_back(static_cast<double>(place >= 0 ? place : number_of(label)));
    }
    opinions.classes = std::ssize(classes_);
    return outcomes;
  }

  /// Routing alone needs no more of a model than its own rows.
  void predict(TableView rows, const Ensemble& ensemble, std::span<Prediction> predictions) {
    const bool routes = ensemble.combination() == Combination::Route;
    const Opinions opinions = routes ? Opinions{router_.route(rows)} : ask_all(rows);
    std::vector<std::vector<Index>> routed(task_.size());
    for (Index i = 0; i < rows.values.rows; ++i) routed[ensemble.match(opinions, i)].push_back(i);
    for (Index m = 0; m < task_.size(); ++m) {
      if (routed[m].empty()) continue;
      const Matrix values = select_rows(rows.values, routed[m]);
      const TableView own{rows.columns, values, rows.categories};
      const Opinion opinion = routes ? ask(m, own) : Opinion{};
      const bool has_classes = !(routes ? opinion : opinions.of[m]).classes.empty();
      const auto covered =
          covers(task_.job.backend(), task_.metric, task_.members[m], task_.metric.transform(own));
      for (std::size_t k = 0; k < routed[m].size(); ++k) {
        const double outcome = routes ? opinion.outcomes[k] : ensemble.outcome(opinions, routed[m][k]);
        predictions[routed[m][k]] = {.learnware = task_.recommendation.matches[m].learnware,
                                     .label = has_classes ? static_cast<Index>(outcome) : -1,
                                     .value = has_classes ? 0 : outcome,
                                     .covered = covered[k] && task_.recommendation.match};
      }
    }
  }

  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }

 private:
  Index number_of(const std::string& label) {
    const auto [entry, is_new] = numbers_.try_emplace(label, std::ssize(classes_));
    if (is_new) classes_.push_back(label);
    return entry->second;
  }

  [[nodiscard]] Matrix inputs(Index match, TableView rows) const {
    Matrix values = align_columns(rows, task_.learnware(match).spec.columns);
    if (as_dense(values).hasNaN())
      as_dense(values) = as_dense(values).array().isNaN().select(as_dense(router_.guess_inputs(match, rows)),
                                                                 as_dense(values));
    return values;
  }

  [[nodiscard]] Opinion ask(Index match, TableView rows) {
    const Learnware& learnware = task_.learnware(match);
    Answers answers;
    try {
      answers = checked_answers(task_.context, *learnware.model, inputs(match, rows));
    } catch (const DataError& error) {
      throw DataError(fmt::format("'{}': {}", learnware.name, error.what()));
    }
    Opinion opinion{std::move(answers.values), {}, std::move(answers.probabilities)};
    for (const std::string& label : answers.classes) opinion.classes.push_back(number_of(label));
    if (opinion.classes.empty()) return opinion;
    const bool is_certain = opinion.probabilities.rows() == 0;
    if (is_certain) opinion.probabilities = Matrix(rows.values.rows, std::ssize(opinion.classes));
    for (Index i = 0; i < rows.values.rows; ++i) {
      const auto place = static_cast<Index>(opinion.outcomes[i]);
      if (is_certain) opinion.probabilities(i, place) = 1;
      opinion.outcomes[i] = static_cast<double>(opinion.classes[place]);
    }
    return opinion;
  }

  const ReuseTask& task_;
  const Router& router_;
  std::vector<std::string> classes_;
  std::unordered_map<std::string, Index> numbers_;
};

}  // namespace

void ReuseOptions::validate() const {
  if (!labelled) {
    require(combination != Combination::Prune && combination != Combination::Stack,
            "pruning and stacking need labelled rows");
    return;
  }
  require_valid(labelled->inputs, MissingCells::Allowed);
  const Index rows = labelled->inputs.values.rows;
  require((labelled->labels.empty() || std::ssize(labelled->labels) == rows) &&
              (labelled->values.empty() || std::ssize(labelled->values) == rows),
          "each labelled row needs one label or value");
  require_finite(labelled->values, "the labelled values");
  if (rows < kLeastLabelled)
    throw DataError(fmt::format("cross-validation needs {} labelled rows, not {}", kLeastLabelled, rows));
}

ReuseTask::ReuseTask(const Context& on, std::span<const Learnware> market, const Recommendation& found,
                     TableView rows, const ReuseOptions& settings)
    : context(on),
      learnwares(market),
      recommendation(found),
      table(rows),
      options(settings),
      metric(checked_metric(market, found, rows, settings)),
      job(on, routing_work(rows.values, found)) {
  for (const Match& match : found.matches) {
    const auto place = std::find(found.shortlist.begin(), found.shortlist.end(), match.learnware);
    require(place != found.shortlist.end() && market[match.learnware].model && is_positive(match.weight),
            "each recommended learnware must be on the shortlist, with its model and a positive weight");
    members.push_back(place - found.shortlist.begin());
    log_weights.push_back(std::log(match.weight));
  }
}

Reuse predict_rows(ReuseTask& task, const Router& router) {
  Predictor predictor(task, router);
  Ensemble ensemble(task.options.combination, task.size());
  if (const auto& labelled = task.options.labelled) {
    task.job.stage("labelled rows");
    Opinions opinions = predictor.ask_all(labelled->inputs);
    const auto truths = predictor.truths(*labelled, opinions);
    ensemble.learn(opinions, truths);
  }

  task.job.stage("prediction");
  const Index count = task.table.values.rows;
  std::vector<Prediction> predictions(count);
  for (Index first = 0; first < count; first += kBatchRows) {
    task.job.progress(first, count);
    TableView batch = task.table;
    batch.values.data += first * batch.values.row_stride;
    batch.values.rows = std::min(kBatchRows, count - first);
    predictor.predict(batch, ensemble, std::span(predictions).subspan(first, batch.values.rows));
  }
  task.job.stopped(task.recommendation.report.convergence);
  return {std::move(predictions), predictor.classes(), ensemble.combination(), ensemble.trials(),
          task.job.finish()};
}

}  // namespace hetra::learnware
