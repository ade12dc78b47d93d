// Minus twice the log-likelihood of any mixed model, and its gradient. With H = A'W A + I at the effects'
// modes u,
//   Gaussian    log|H| + S / noise + n log(2 pi noise), with S the penalised sum of squares at the best beta.
//               REML takes n less the coefficients, and H with the coefficients' rows.
//   Laplace     deviance + |u|^2 + log|H|
// In a term's covariance over the noise variance, G = F F', the gradient is its information less its spread:
//   F^-T sum (I - C) F^-1   and   F^-T sum (u u' / noise - (t u' + u t') / 2) F^-1,
// over its levels, where C is a level's block of H^-1. The shift t is there because W moves with the modes:
// t = H^-1 (A'(g - 2 score) + 2 u), where g is the slope of log|H| in each row's predictor. In beta the
// gradient is X'(g - 2 score - W A t). At the exact modes A'score is u. Keeping both corrects for their last
// digits, which the weights of huge counts magnify.
//
// A direct model (`Plan`) needs neither u nor C. With H_i = Z_i'W_i [X Z y], r_s = [-beta; -alpha_s; 1] and
// C_s the covariance of those, its two sums are those of Z_i'W_i Z_i and of H_i (C_s + r_s r_s' / noise)
// H_i'.
#pragma once

#include "mixed/model/covariance_forms.hpp"
#include "mixed/solver/normal_equations.hpp"
#include "mixed/solver/nuisance_space.hpp"
#include "mixed/solver/pooling.hpp"
#include "mixed/solver/quadrature.hpp"

namespace hetra::diffs {

struct Parameters {
  std::vector<Dense> factors;  ///< F, for each random term
  SerialCorrelation correlation;
  /// As `MixedDesign` numbers them. Without any, they are solved for with the effects.
  Eigen::VectorXd coefficients;
  Eigen::VectorXd nuisance;  ///< without any, they stay as they were
};

struct Gradient {
  std::vector<Dense> information, spread;
  Eigen::VectorXd coefficients;  ///< if the parameters had them
  Eigen::VectorXd nuisance;      ///< along the directions of their space, if that was asked for
};

/// What the likelihood is of, besides its domains and their subgroups.
struct LikelihoodOptions {
  Criterion criterion;
  bool is_serial = false;
  /// For the model of the domains alone: each kept row's offset and further effects.
  const std::vector<double>* known = nullptr;
  /// Effects that must take in the scatter of subgroups' centres cannot keep to the model's blocks.
  bool keeps_blocks = true;
  Eigen::VectorXd nuisance;  ///< in place of their usual start
  Solver solver = Solver::Auto;
  std::uint64_t seed = 0;  ///< of the Krylov solver's probes
};

class MixedLikelihood {
 public:
  /// Collective, as all else is. `labels` are for the domains' set. The domains must outlive it.
  MixedLikelihood(const ReducedDomains& domains, std::span<const Index> labels,
                  const LikelihoodOptions& options);
  /// From the kept rows, even where the sums would do.
  MixedLikelihood(const Job& job, const DomainSet& set, std::span<const Index> labels,
                  const LikelihoodOptions& options);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const Sums& sums() const { return sums_; }
  [[nodiscard]] const LikelihoodOptions& options() const { return options_; }
  [[nodiscard]] const Partition& partition() const { return partition_; }
  /// The domains, and then the further factors.
  [[nodiscard]] const std::vector<RandomTerm>& terms() const { return terms_; }
  [[nodiscard]] bool is_direct() const { return !equations_; }
  [[nodiscard]] bool reads_rows() const { return rows_ != nullptr; }
  /// Null if the likelihood is exact.
  [[nodiscard]] Krylov* krylov() const { return equations_ ? equations_->krylov() : nullptr; }

  /// For each effect of a model with one random term; 1 is the Laplace approximation. They count wherever
  /// the parameters have coefficients.
  void use_nodes(Index nodes);
  [[nodiscard]] const NuisanceSpace& nuisance_space() const { return space_; }

  /// Infinite where it cannot be evaluated.
  double deviance(const Parameters& at);

  /// How often that has been called, which tells whether the likelihood is still where it was.
  [[nodiscard]] Index evaluations() const { return evaluations_; }

  // All that follows is at the last parameters.
  /// Without noise, that in the nuisance parameters needs parameters that had coefficients.
  [[nodiscard]] Gradient gradient(bool with_nuisance = false);
  [[nodiscard]] Eigen::VectorXd nuisance() const { return rows_ ? rows_->nuisance() : Eigen::VectorXd(); }
  /// The sums of squares, determinants and counts. Only a direct model has the rest.
  [[nodiscard]] const Pooled& pooled() const { return pooled_; }
  [[nodiscard]] double noise() const { return pooled_.noise(options_.criterion); }

  [[nodiscard]] double unrestricted_deviance(double noise) const;

  // Of a likelihood that reads rows.
  [[nodiscard]] ResidentRows& rows() const { return *rows_; }

  // Of one that is not direct.
  [[nodiscard]] NormalEquations& equations() { return *equations_; }
  [[nodiscard]] const Eigen::VectorXd& coefficients() const { return coefficients_; }
  /// Of the coefficients when they were last solved for: their covariance over the noise variance, which is
  /// zero for one that is held, and the diagonal of its inverse.
  [[nodiscard]] const Dense& covariance() const { return covariance_; }
  [[nodiscard]] const Eigen::VectorXd& precisions() const { return precisions_; }
  /// The coefficients that separation drives without bound, and how far a unit of each moves a row.
  [[nodiscard]] const std::vector<std::pair<Index, double>>& infinite() const { return infinite_; }
  /// Once the equations are inverted, the sum of I - C over the term's levels.
  [[nodiscard]] Dense information(Index term) const;
  /// Finds `covariance` at the last modes, where the coefficients were given. Returns whether it could.
  bool measure_covariance();
  /// Expands and factorises again, with weights that a working model can take.
  void take_positive_weights();
  /// What the deviance has beyond the levels' own sums, in a model without further factors.
  [[nodiscard]] double constant() const { return rows_->constants()[0]; }

  /// Where the next search for the modes starts. A caller that alternates between models may keep one for
  /// each.
  struct Modes {
    Buffer<double> effects;
    std::vector<Dense> factors;
  };
  [[nodiscard]] Modes& modes() { return modes_; }

 private:
  void take_rows(const DomainSet& set);
  void start_coefficients();
  void list_terms();
  void move_modes(const std::vector<Dense>& factors);
  /// With `starts` the effects need not be near them.
  bool find_modes(bool starts);
  /// The largest root mean square of a term's part of it.
  [[nodiscard]] double size_of(const Buffer<double>& step) const;
  /// Of the coefficients and of the effects. The first is NaN if their equations are singular.
  [[nodiscard]] std::pair<Eigen::VectorXd, Buffer<double>> steps();
  /// Whether the coefficients and the effects are near enough to their joint mode for a start.
  [[nodiscard]] bool has_started(double gain, const Eigen::VectorXd& step, bool is_first);
  void find_infinite(const Eigen::VectorXd& last_step);
  /// Returns the penalised deviance.
  double expand(const Eigen::VectorXd& coefficients, double* effects, ResidentRows::About about,
                bool keeps_positive = false);
  /// Returns the components' log-determinant. Where H is not definite, it takes positive weights.
  double factorise();
  /// Of the coefficients, by their equations at the last factorisation.
  [[nodiscard]] Eigen::VectorXd newton_step();
  /// Moves as much of the way as does not make the fit worse, and returns whether any does.
  bool take_step(const Eigen::VectorXd& of_coefficients, const Buffer<double>& of_effects);
  /// Over all ranks, of the term's effects in these two lists.
  [[nodiscard]] Dense products(Index term, const double* left, const double* right) const;
  [[nodiscard]] Gradient direct_gradient();
  /// These two are the gradient in the nuisance parameters, with noise and without.
  [[nodiscard]] Eigen::VectorXd noise_gradient();
  [[nodiscard]] Eigen::VectorXd family_gradient(const double* shift,
                                                const Quadrature::Averages& averages) const;

  const Job& job_;
  const Sums& sums_;
  const ReducedDomains* domains_ = nullptr;
  LikelihoodOptions options_;
  Partition partition_;
  std::vector<RandomTerm> terms_;
  std::unique_ptr<ResidentRows> rows_;
  std::unique_ptr<NormalEquations> equations_;
  std::optional<Quadrature> quadrature_;
  NuisanceSpace space_;

  SerialCorrelation correlation_;
  Index domain_count_ = 0, evaluations_ = 0;
  Pooled pooled_;
  Modes modes_;
  Unknowns unknowns_ = Unknowns::All;
  std::vector<Index> free_;
  bool knows_free_ = false;
  Eigen::VectorXd coefficients_, precisions_, reach_;
  Dense covariance_;
  std::vector<std::pair<Index, double>> infinite_;
};

}  // namespace hetra::diffs
