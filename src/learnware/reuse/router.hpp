// The part of reuse that differs between the matchers, and what they share.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/job.hpp"
#include "hetra/reuse.hpp"
#include "learnware/mixture/metric.hpp"

namespace hetra::learnware {

/// The checked arguments of one call of `reuse` or `predict`.
struct ReuseTask {
  /// `saved` is null unless an earlier call has settled how to predict.
  ReuseTask(const Context& on, std::span<const Learnware> market, const Recommendation& found, TableView rows,
            const ReuseOptions& settings, const Predictor* saved);

  [[nodiscard]] Index size() const { return std::ssize(members); }
  [[nodiscard]] const Learnware& learnware(Index match) const { return learnwares[matches[match].learnware]; }
  [[nodiscard]] Match match_for(Index place, double weight) const;
  /// From now on these are the matches. What was made for the earlier ones no longer holds.
  void use(std::vector<Match> chosen);
  /// The same for good. If they are not the recommendation's, the predictor records them.
  void settle_on(std::vector<Match> chosen);

  const Context& context;
  std::span<const Learnware> learnwares;
  const Recommendation& recommendation;
  TableView table;
  const ReuseOptions& options;
  bool is_settled;  ///< whether `predictor` came from an earlier call
  Predictor predictor;
  CommonMetric metric;         ///< of the shortlist
  std::vector<Match> matches;  ///< the recommendation's, unless others are chosen
  std::vector<Index> members;  ///< each match's place in it
  std::vector<double> log_weights;
  Job job;
};

struct Routing {
  Matrix log_shares;  ///< rows x matches, up to a constant for each row
  std::vector<Index> choices;
  std::vector<Matrix> guesses;  ///< for each match its `guess_inputs`, if they came at no further cost
};

class Router {
 public:
  virtual ~Router() = default;
  [[nodiscard]] virtual Routing route(TableView rows) const = 0;
  /// A guess at all of a model's inputs, for those that the rows lack.
  [[nodiscard]] virtual Matrix guess_inputs(Index match, TableView rows) const = 0;
};

std::unique_ptr<Router> mixture_router(const ReuseTask& task);

/// Settles how to predict, unless the task says so already, and predicts. The matcher's router is made only
/// if it is needed. Without labels, Auto stands for `usual`.
Reuse predict_rows(ReuseTask& task, const std::function<std::unique_ptr<Router>()>& make_router,
                   Combination usual);

/// One of a predictor's arrays, which may have come from a file. -1 allows any number of rows.
const Matrix& parameter(const Predictor& predictor, const std::string& name, Index rows, Index columns);

}  // namespace hetra::learnware
