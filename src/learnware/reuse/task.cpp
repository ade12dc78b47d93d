// The checks of what `reuse` and `predict` are given.
#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"
#include "learnware/learnwares.hpp"
#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {
namespace {

// A fold must learn from two rows, besides the one that is held out.
constexpr Index kLeastLabelled = 3;

CommonMetric checked_metric(const ReuseTask& task) {
  const Recommendation& found = task.recommendation;
  task.options.validate();
  if (found.matches.empty() || !(found.match || task.options.force))
    throw DataError("no learnware fits: " + found.reason);
  require_valid(task.learnwares);
  require_valid(task.table, MissingCells::Allowed);
  for (const Index place : found.shortlist)
    require(place >= 0 && place < std::ssize(task.learnwares), "the shortlist must be among the learnwares");
  const auto specs = specs_of(task.learnwares, found.shortlist);
  ColumnAlignment alignment(specs, task.predictor.columns, task.predictor.categories,
                            ColumnAlignment::Extent::Overlapping);
  if (alignment.user_columns == 0) throw DataError("the table has none of the learnwares' columns");
  return {specs, std::move(alignment)};
}

/// Each row meets some 400 points of each learnware, and their distances come back to the host.
Work routing_work(MatrixView rows, const Recommendation& found) {
  const double distances = size_product(rows.rows, found.matches.size(), 400);
  return {WorkKind::Distances, distances * size_product(kernel_operations(rows.columns)),
          distances * sizeof(double), size_product(4, found.matches.size(), 1 + rows.rows / kBatchRows)};
}

Predictor unsettled(TableView table, Combination combination) {
  return {{table.columns.begin(), table.columns.end()},
          {table.categories.begin(), table.categories.end()},
          combination};
}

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
                     TableView rows, const ReuseOptions& settings, const Predictor* saved)
    : context(on),
      learnwares(market),
      recommendation(found),
      table(rows),
      options(settings),
      is_settled(saved != nullptr),
      predictor(is_settled ? *saved : unsettled(rows, settings.combination)),
      metric(checked_metric(*this)),
      job(on, routing_work(rows.values, found)) {
  for (const Match& match : found.matches) {
    const auto place = std::find(found.shortlist.begin(), found.shortlist.end(), match.learnware);
    require(place != found.shortlist.end() && market[match.learnware].model && is_positive(match.weight),
            "each recommended learnware must be on the shortlist, with its model and a positive weight");
    members.push_back(place - found.shortlist.begin());
    log_weights.push_back(std::log(match.weight));
  }
}

std::vector<std::string> Predictor::possible_classes() const {
  if (classes.empty() || !parameters.contains("allowed_classes")) return classes;
  const Matrix& allowed = parameter(*this, "allowed_classes", 1, std::ssize(classes));
  std::vector<std::string> possible;
  for (Index c = 0; c < allowed.columns(); ++c) {
    if (allowed(0, c) != 0) possible.push_back(classes[c]);
  }
  if (possible.empty()) throw DataError("the predictor allows none of its classes");
  return possible;
}

const Matrix& parameter(const Predictor& predictor, const std::string& name, Index rows, Index columns) {
  const auto found = predictor.parameters.find(name);
  if (found == predictor.parameters.end() || (rows >= 0 && found->second.rows() != rows) ||
      found->second.columns() != columns)
    throw DataError(fmt::format("the predictor's '{}' do not fit its learnwares", name));
  return found->second;
}

}  // namespace hetra::learnware
