// Chooses the number of components and the form of their covariance by BIC.
#pragma once

#include "core/job.hpp"
#include "diffs/mixture_likelihood.hpp"

namespace hetra::diffs {

class MixtureSearch {
 public:
  MixtureSearch(const Job& job, MixtureLikelihood& likelihood, const MixtureOptions& options)
      : job_(job),
        likelihood_(likelihood),
        max_components_(options.max_subgroups),
        max_rounds_(options.max_rounds) {}

  /// EM for the centres and shares, with a multiplicative step on the covariance after every few.
  Mixture converge(Mixture mixture) { return run_em(std::move(mixture), max_rounds_); }

  /// Adds components until `patience` in a row have not improved on the best, and then removes components for
  /// as long as that improves it.
  Mixture improve(Mixture mixture, int patience);

  /// From one component. Auto tries each form of covariance.
  Mixture search(Covariance form, Index terms);

 private:
  Mixture run_em(Mixture mixture, Index rounds);
  std::vector<Mixture> proposals(const Mixture& mixture);
  Mixture grow(Mixture mixture, int patience);
  Mixture prune(Mixture mixture);

  const Job& job_;
  MixtureLikelihood& likelihood_;
  Index max_components_, max_rounds_;
};

/// One component at the origin.
Mixture single_component(Covariance form, Dense covariance);

}  // namespace hetra::diffs
