// The part of reuse that differs between the matchers, and what they share.
#pragma once

#include <span>
#include <vector>

#include "core/job.hpp"
#include "hetra/reuse.hpp"
#include "learnware/mixture/metric.hpp"

namespace hetra::learnware {

/// The checked arguments of one call of `reuse`.
struct ReuseTask {
  ReuseTask(const Context& on, std::span<const Learnware> market, const Recommendation& found, TableView rows,
            const ReuseOptions& settings);

  [[nodiscard]] Index size() const { return std::ssize(members); }
  [[nodiscard]] const Learnware& learnware(Index match) const {
    return learnwares[recommendation.matches[match].learnware];
  }

  const Context& context;
  std::span<const Learnware> learnwares;
  const Recommendation& recommendation;
  TableView table;
  const ReuseOptions& options;
  CommonMetric metric;         ///< of the shortlist
  std::vector<Index> members;  ///< each match's place in it
  std::vector<double> log_weights;
  Job job;
};

struct Routing {
  Matrix log_shares;  ///< rows x matches, up to a constant for each row
  std::vector<Index> choices;
};

class Router {
 public:
  virtual ~Router() = default;
  [[nodiscard]] virtual Routing route(TableView rows) const = 0;
  /// A guess at all of a model's inputs, for those that the rows lack.
  [[nodiscard]] virtual Matrix guess_inputs(Index match, TableView rows) const = 0;
};

Reuse predict_rows(ReuseTask& task, const Router& router);

}  // namespace hetra::learnware
