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
  require(disagreement > 1, "the disagreement must be above 1");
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
  if (!predictor.parameters.contains("matches")) {
    use(found.matches);
    return;
  }
  const Matrix& chosen = parameter(predictor, "matches", -1, 2);
  std::vector<Match> recorded;
  for (Index m = 0; m < chosen.rows(); ++m) {
    if (chosen(m, 0) >= 0 && chosen(m, 0) < static_cast<double>(found.shortlist.size()))
      recorded.push_back(match_for(found.shortlist[static_cast<Index>(chosen(m, 0))], chosen(m, 1)));
  }
  if (recorded.empty() || std::ssize(recorded) < chosen.rows())
    throw DataError("the predictor's 'matches' do not fit its learnwares");
  use(std::move(recorded));
}

Match ReuseTask::match_for(Index place, double weight) const {
  return {place, weight, missing_columns(learnwares[place].spec, predictor.columns, predictor.categories)};
}

void ReuseTask::use(std::vector<Match> chosen) {
  const auto& shortlist = recommendation.shortlist;
  matches = std::move(chosen);
  members.clear();
  log_weights.clear();
  for (const Match& match : matches) {
    const auto place = std::ranges::find(shortlist, match.learnware);
    require(place != shortlist.end() && learnwares[match.learnware].model && is_positive(match.weight),
            "each recommended learnware must be on the shortlist, with its model and a positive weight");
    members.push_back(place - shortlist.begin());
    log_weights.push_back(std::log(match.weight));
  }
}

void ReuseTask::settle_on(std::vector<Match> chosen) {
  if (std::ranges::equal(chosen, recommendation.matches, {}, &Match::learnware, &Match::learnware))
    return use(recommendation.matches);
  double total = 0;
  for (const Match& match : chosen) total += match.weight;
  for (Match& match : chosen) match.weight /= total;
  std::ranges::stable_sort(chosen, std::greater(), &Match::weight);
  use(std::move(chosen));
  Matrix& recorded = predictor.parameters["matches"] = Matrix(0, 2);
  for (Index m = 0; m < size(); ++m)
    recorded.append_row(std::array{static_cast<double>(members[m]), matches[m].weight});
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
