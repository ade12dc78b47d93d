// The shares in which the default reuse mixes its models' answers for a row.
//
// 1. Posterior. The search saw only the user's specification, but reuse has her rows. So the points of each
//    learnware l are grouped by the class c that its model gives them, and EM fits a weight to each group:
//      p(x) = sum_lc w_lc p_lc(x),        r_l(x) = sum_c w_lc p_lc(x) / p(x).
//    A class that the user does not have then stops drawing rows to its learnware.
// 2. Tempering. If each row came from one learnware's source, r would be the best shares. A new site is like
//    several, and each of their models is noisy, so shares that are more even do better. The overlap of two
//    learnwares is the Bhattacharyya coefficient of their posteriors over the user's rows,
//      O_lk = sum_i sqrt(r_l r_k) / sqrt(sum_i r_l sum_i r_k),
//    and their separation is S_lk = (1 - O_lk)^16, or more if one has classes that the other does not know.
//    With s_l(x) = sum_k r_k(x) S_kl, learnware l's share is in proportion to
//      (its weight)^(a + (1 - a) s_l) (its density)^(b + (1 - b) s_l),
//    where both are relative to their geometric means under r. At s = 1 that is the posterior.
#pragma once

#include "learnware/mixture/imputed_density.hpp"
#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {

class Blender final : public Router {
 public:
  explicit Blender(const ReuseTask& task);
  Blender(const Blender&) = delete;
  Blender& operator=(const Blender&) = delete;

  /// Adds to the predictor what `route` needs. `of_points` has each model's output for its own points.
  void learn(TableView sample, std::span<const ModelOutput> of_points, Predictor& predictor) const;

  [[nodiscard]] Routing route(TableView rows) const override;
  [[nodiscard]] Matrix guess_inputs(Index match, TableView rows) const override {
    return route(rows).guesses[match];
  }

 private:
  const ReuseTask& task_;
  CommonMetric metric_;
  std::vector<ImputedDensity> densities_;
};

}  // namespace hetra::learnware
