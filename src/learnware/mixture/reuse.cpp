#include <algorithm>

#include "core/fallback.hpp"
#include "core/operations.hpp"
#include "learnware/mixture/imputed_density.hpp"
#include "learnware/reuse/router.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {
namespace {

class MixtureRouter final : public Router {
 public:
  explicit MixtureRouter(const ReuseTask& task) : task_(task) {
    for (const Index member : task.members) densities_.emplace_back(task.job.backend(), task.metric, member);
  }

  [[nodiscard]] Routing route(TableView rows) const override {
    const Matrix transformed = task_.metric.transform(rows);
    Routing routing{Matrix(transformed.rows(), task_.size())};
    for (Index m = 0; m < task_.size(); ++m) {
      task_.job.pulse();
      as_dense(routing.log_shares).col(m) =
          densities_[m].log_likelihood(transformed).array() + task_.log_weights[m];
    }
    for (Index i = 0; i < rows.values.rows; ++i) {
      const auto row = routing.log_shares.row(i);
      routing.choices.push_back(std::max_element(row.begin(), row.end()) - row.begin());
    }
    return routing;
  }

  [[nodiscard]] Matrix guess_inputs(Index match, TableView rows) const override {
    return apply_map(task_.job.backend(), densities_[match].point_probabilities(task_.metric.transform(rows)),
                     task_.learnware(match).spec.points);
  }

 private:
  const ReuseTask& task_;
  std::vector<ImputedDensity> densities_;
};

Reuse run_mixture(const Context& context, std::span<const Learnware> learnwares,
                  const Recommendation& recommendation, TableView table, const ReuseOptions& options,
                  const Predictor* saved) {
  return with_fallback(context, [&] {
    ReuseTask task(context, learnwares, recommendation, table, options, saved);
    return predict_rows(
        task, [&] { return mixture_router(task); }, Combination::Blend);
  });
}

}  // namespace

std::unique_ptr<Router> mixture_router(const ReuseTask& task) {
  return std::make_unique<MixtureRouter>(task);
}

Reuse reuse(const Context& context, std::span<const Learnware> learnwares,
            const Recommendation& recommendation, TableView table, const ReuseOptions& options) {
  return run_mixture(context, learnwares, recommendation, table, options, nullptr);
}

Reuse predict(const Context& context, std::span<const Learnware> learnwares,
              const Recommendation& recommendation, const Predictor& predictor, TableView table,
              const PredictOptions& options) {
  return run_mixture(context, learnwares, recommendation, table,
                     {.force = true, .probabilities = options.probabilities}, &predictor);
}

}  // namespace hetra::learnware
