#include <cmath>

#include "core/fallback.hpp"
#include "core/operations.hpp"
#include "hetra/svm.hpp"
#include "learnware/reuse/router.hpp"
#include "learnware/subspace/projection.hpp"

namespace hetra::learnware {
namespace {

class SubspaceRouter final : public Router {
 public:
  /// The selector is an SVM that tells the recommended learnwares' projected points apart.
  SubspaceRouter(ReuseTask& task, const Subspace& subspace) : task_(task), subspace_(subspace) {
    if (task.size() == 1) return;
    PointSets sets;
    std::vector<std::string> owners;
    for (Index m = 0; m < task.size(); ++m) {
      const Spec& spec = task.learnware(m).spec;
      sets.append(project(task.job.backend(), subspace, {spec.columns, spec.points}), spec.weights);
      owners.resize(sets.points.rows(), std::to_string(m));
    }
    std::vector<std::string> dimensions(sets.points.columns());
    for (Index k = 0; k < sets.points.columns(); ++k) dimensions[k] = std::to_string(k);
    selector_ = train_classifier({dimensions, sets.points}, owners,
                                 {.kernel = SvmKernel::Gaussian, .scale_inputs = false});
    task.job.stopped(selector_->parameters().convergence);
  }

  /// The selector gives no probabilities, so every row has the search's weights as its shares.
  [[nodiscard]] Routing route(TableView rows) const override {
    Routing routing{Matrix(0, task_.size()), std::vector<Index>(rows.values.rows)};
    for (Index i = 0; i < rows.values.rows; ++i) routing.log_shares.append_row(task_.log_weights);
    if (!selector_) return routing;
    const auto choices = selector_->predict(task_.context, coordinates(rows)).values;
    routing.choices.assign(choices.begin(), choices.end());
    return routing;
  }

  [[nodiscard]] Matrix guess_inputs(Index match, TableView rows) const override {
    return reconstruct(task_.job.backend(), subspace_, coordinates(rows),
                       task_.learnware(match).spec.columns);
  }

 private:
  /// A missing cell takes the mean of the market's points.
  [[nodiscard]] Matrix coordinates(TableView rows) const {
    const ColumnAlignment& alignment = task_.metric.alignment;
    const auto columns = alignment.user_names();
    Matrix values = align_columns(rows, columns);
    for (Index i = 0; i < values.rows(); ++i) {
      for (Index j = 0; j < alignment.user_columns; ++j) {
        if (std::isnan(values(i, j))) values(i, j) = task_.metric.centre[j];
      }
    }
    return project(task_.job.backend(), subspace_, {columns, values});
  }

  const ReuseTask& task_;
  const Subspace& subspace_;
  std::optional<Svm> selector_;
};

Reuse run_in_subspace(const Context& context, std::span<const Learnware> learnwares, const Subspace& subspace,
                      const Recommendation& recommendation, TableView table, const ReuseOptions& options,
                      const Predictor* saved) {
  require_valid(subspace);
  return with_fallback(context, [&] {
    ReuseTask task(context, learnwares, recommendation, table, options, saved);
    return predict_rows(
        task, [&] { return std::make_unique<SubspaceRouter>(task, subspace); }, Combination::Route);
  });
}

}  // namespace

Reuse reuse(const Context& context, std::span<const Learnware> learnwares, const Subspace& subspace,
            const Recommendation& recommendation, TableView table, const ReuseOptions& options) {
  return run_in_subspace(context, learnwares, subspace, recommendation, table, options, nullptr);
}

Reuse predict(const Context& context, std::span<const Learnware> learnwares, const Subspace& subspace,
              const Recommendation& recommendation, const Predictor& predictor, TableView table,
              const PredictOptions& options) {
  return run_in_subspace(context, learnwares, subspace, recommendation, table,
                         {.force = true, .probabilities = options.probabilities}, &predictor);
}

}  // namespace hetra::learnware
