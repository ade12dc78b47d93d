// Chooses the number of components, the form of their covariance and the weight of their tails by BIC.
#pragma once

#include <cmath>
#include <map>

#include "subgroups/mixture/mixture_likelihood.hpp"

namespace hetra::diffs {

enum class Shape {
  Paper,   ///< normal effects, and one noise variance
  Robust,  ///< heavy tails and each domain's own noise, where BIC prefers them
};

/// The M step for centres and shares. A component that has lost its domains goes. Returns the gain in the
/// expected log-likelihood, which the log-likelihood itself gains at least.
double move_centres(const MixtureSums& sums, Mixture& mixture);

/// Records the mixture under its number of components, unless one with a lower BIC is there.
void keep_if_best(std::map<Index, Mixture>& tried, const Mixture& mixture);

class MixtureSearch {
 public:
  MixtureSearch(MixtureLikelihood& likelihood, const MixtureOptions& options, Shape shape)
      : likelihood_(likelihood),
        max_components_(options.max_subgroups),
        max_rounds_(options.max_rounds),
        shape_(shape) {}

  /// EM for the centres and shares, with a multiplicative step on the covariance after every few.
  Mixture converge(Mixture mixture) { return run_em(std::move(mixture), max_rounds_); }
  /// The same for the best of all that have been tried.
  Mixture converge_best();
  /// Only moves the centres a little, so that the mixture counts as tried.
  void weigh(Mixture mixture) { run_em(std::move(mixture), 1); }
  /// While it is held, the tails are too.
  void hold_covariance(bool holds) { holds_covariance_ = holds; }

  /// Adds components until `patience` in a row have not improved on the best, and then removes components for
  /// as long as that improves it.
  Mixture improve(Mixture mixture, int patience);

  /// From this single component. Auto tries each form of covariance.
  Mixture search(const Mixture& start);

  /// Adds or removes components, whatever BIC says.
  Mixture with_count(Mixture mixture, Index count);

  /// Of all that have been tried. `improve` passes over a gain of under 1.
  [[nodiscard]] const Mixture& best() const;
  /// The best so far with each number of components.
  [[nodiscard]] const std::map<Index, Mixture>& tried() const { return tried_; }

 private:
  /// `bar` is the BIC that the mixture must beat to be of use, and `rival` that of another such mixture.
  Mixture run_em(Mixture mixture, Index rounds, double bar = HUGE_VAL, double rival = HUGE_VAL);
  [[nodiscard]] double penalty(const Mixture& mixture) const;
  [[nodiscard]] bool moves_covariance(const Mixture& mixture) const;
  [[nodiscard]] bool supports_correlations(Index terms) const { return likelihood_.domains() >= 5 * terms; }
  Mixture with_best_tails(Mixture mixture);
  std::vector<Mixture> proposals(const Mixture& mixture);
  /// The components whose removal would lose least.
  std::vector<Index> weakest(const Mixture& mixture);
  Mixture best_after_trials(std::vector<Mixture> candidates, double bar);
  Mixture grow(Mixture mixture, int patience);
  Mixture prune(Mixture mixture);
  /// Joins the two nearest components, again and again, so that each smaller count is tried.
  void descend(Mixture mixture);
  /// Returns whether Auto has reason to go on trying an unstructured covariance.
  bool search_forms(const Mixture& start);

  MixtureLikelihood& likelihood_;
  Index max_components_, max_rounds_;
  Shape shape_;
  bool holds_covariance_ = false;
  std::map<Index, Mixture> tried_;
};

}  // namespace hetra::diffs
