// A mixed model from its sums to its result, for any partition of the domains. All steps are collective.
#pragma once

#include "mixed/inference/fit_result.hpp"
#include "mixed/solver/variance_components.hpp"
#include "mixed/solver/working_model.hpp"

namespace hetra::diffs {

/// A partition with its estimates.
struct Stage {
  std::vector<Index> labels;
  Estimates estimates;
  double maximum = NAN;  ///< of the log-likelihood, if a REML fit has found that too
  // Of a model that is not direct.
  Estimate estimate;
  std::unique_ptr<MixedLikelihood> likelihood;
  std::vector<std::pair<Index, double>> infinite;
  Notes on_factors;
};

struct WorkingModel {
  Sums sums;
  DomainLikelihood::Basis basis;
};

/// Checks the options and what they ask of these summaries.
Plan plan_of(Communicator& ranks, const Summaries& summaries, const MixtureOptions& options);

Work fitting_work(const Sums& sums, const Plan& plan);

/// Of a model that is not direct.
Regression regression_of(const MixedDesign& design, const Estimate& estimate);

class Fitting {
 public:
  /// The serial correlation is that of the model with these labels. `isotropic` is what Auto tries first.
  Fitting(const Context& context, const Summaries& summaries, const MixtureOptions& options,
          std::span<const Index> labels, Covariance isotropic);

  [[nodiscard]] Job& job() { return job_; }
  /// With the covariance that the model asks for.
  [[nodiscard]] const MixtureOptions& options() const { return options_; }
  [[nodiscard]] bool is_direct() const { return plan_.is_direct(); }
  [[nodiscard]] bool has_factors() const { return plan_.has_factors; }
  /// In a direct model they are whitened, and all that the likelihood needs.
  [[nodiscard]] const Sampled& domains() const { return *domains_; }

  /// From `members`, which are some or all of the domains. `labels` are for all. `Estimand` explains the
  /// slack.
  Stage estimate(const Sampled& members, std::span<const Index> labels, Covariance form, double slack = 0);
  /// Finds all domains' modes, and the factors' effects, at the stage's estimates. The next two need that.
  void find_modes(Stage& stage);
  /// Of a model that is not direct.
  WorkingModel working_model(Stage& stage, WorkingUse use);
  /// With the factors' effects, if the model has any.
  FixedEffects effects_of(const Stage& stage, Index subgroup);
  /// `amend` adds what a search found.
  Fit finish(Stage& stage, const std::function<void(Fit&)>& amend = {});

 private:
  void estimate_correlation(std::span<const Index> labels);
  [[nodiscard]] Estimand estimand(Covariance form) const;
  [[nodiscard]] LikelihoodOptions likelihood_options() const;
  /// Those of the factors' covariances, of the correlation, and the nuisance parameters.
  [[nodiscard]] Index further_parameters() const;
  void settle_boundaries(Stage& stage, const ReducedDomains& members) const;
  /// NaN unless the options ask for it, and it is quickly found.
  [[nodiscard]] double maximum_likelihood(const ReducedDomains& domains, std::span<const Index> labels,
                                          const Estimate& restricted, Covariance form) const;
  /// `design_gram`, made on first use.
  const Dense& design();
  /// What the fit tells of its rows and its terms' dependence.
  void describe_design(Fit& fit);

  MixtureOptions options_;
  Plan plan_;
  Covariance isotropic_, further_form_;
  Job job_;
  const Sums& given_;
  SerialCorrelation correlation_;
  Notes on_correlation_;
  Index nuisance_parameters_ = 0;
  std::shared_ptr<const Sums> whitened_;
  std::unique_ptr<Sampled> domains_;
  Dense design_;
};

}  // namespace hetra::diffs
