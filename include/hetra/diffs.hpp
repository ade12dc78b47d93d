// Which domains share a regression. Domain i of subgroup s follows
//   y_i = X_i beta + Z_i (alpha_s + u_i) + e_i,   u_i ~ N(0, effect_covariance),   e_i ~ N(0, noise I).
// mixed.hpp adds weights, counts, times and further grouping factors, which the same calls fit.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/family.hpp"
#include "hetra/matrix.hpp"
#include "hetra/nuisance.hpp"
#include "hetra/summaries.hpp"

namespace hetra::diffs {

struct HETRA_API Variances {
  double noise = 0;          ///< positive
  Matrix effect_covariance;  ///< q x q, positive semidefinite

  /// Independent random effects of one variance, as in the paper.
  static Variances isotropic(double noise, double effect, Index varying_terms);
  void validate(Index varying_terms) const;
};

/// Each domain's GLS estimate from its own rows.
struct DomainEstimates {
  Matrix coefficients;  ///< a row for each domain: global terms, then varying ones
  Matrix covariances;   ///< a row for each domain: the q x q covariance of its varying coefficients
  /// -1, or for a singular domain the first term that the earlier ones explain. Its estimates are zero.
  std::vector<std::int32_t> dependent_term;
  Report report;
};

HETRA_API DomainEstimates estimate_domains(const Context& context, const Summaries& summaries,
                                           const Variances& variances);

struct Subgroup {
  Index size = 0;
  std::vector<Coefficient> coefficients;  ///< of the varying terms
  std::string name;                       ///< "1", "2", ...
  Matrix covariance;                      ///< of the global estimates followed by this subgroup's
  double share = 0;                       ///< its domains' expected share of all; 0 stands for that of `size`
  FixedEffects effects;
};

/// A mixed model's estimates.
struct Regression {
  Variances variances;
  Matrix coefficients;              ///< a row for each subgroup: the global ones, then its own
  std::vector<Matrix> covariances;  ///< of each row
};

/// The best mixture that the search found with some number of components.
struct TriedCount {
  /// As many as the components, except in the chosen mixture, where some may have been joined or found stray.
  Index subgroups = 0;
  Index components = 0;
  double bic = 0;
  double log_likelihood = 0;
};

/// AR(1) noise: two rows of a domain have the correlation exp(-gap / time).
struct SerialCorrelation {
  double time = 0;  ///< 0 if they have none
  double step = 0;  ///< if it is positive, that correlation changes its sign with each such step

  explicit operator bool() const { return time > 0; }
  bool operator==(const SerialCorrelation&) const = default;
};

/// Past a domain's last row, intervals are wider than the model's, as far as they needed to be to cover the
/// domains' own last rows.
struct Forecasts {
  double widening = 1;
  /// Without serial correlation, the term that orders the rows, or -1. A domain of n rows reaches n `step` /
  /// 2 to either side of its mean. A varying term has each domain's own step.
  Index term = -1;
  double step = 0;
};

/// A partition that the search found, and that the evidence does not bear out.
struct Suggestion {
  std::vector<Index> sizes;        ///< largest first
  std::vector<Index> subgroup_of;  ///< for each domain
  double stability = 0;
  double p_value = 1;  ///< as in `Fit`
  std::string reason;
};

/// Predictions of held-out rows through the subgroups, against those of the model without subgroups.
struct Comparison {
  Index rows = 0;
  double plain_error = 0;  ///< the mean squared one
  double subgroup_error = 0;
  double z = 0;  ///< the subgroups' gain over its standard error among the domains
  bool subgroups_win = false;
};

/// The effects of a further grouping factor, or the coefficients of a category that is stored sparsely.
struct LevelEffects {
  std::string name;
  std::vector<std::string> levels;  ///< of a category, the names of its terms
  std::vector<std::string> terms;   ///< that each level has an effect of; empty for a category
  Matrix effects;                   ///< a row for each level
  /// A row for each level: the square covariance of its effects' errors, given the fixed coefficients. A
  /// category's is given all the others.
  Matrix errors;
  Matrix covariance;  ///< of a new level's effects
  /// For each level of a random factor: its rows, the fewest of them behind a product of two terms, and the
  /// trials in them. It is not stored.
  Matrix support;

  // Of a category, in a fit.
  std::vector<Coefficient> coefficients;
  Index place = 0;  ///< the number of global terms that come before it
  FTest test;       ///< that all its coefficients are zero

  [[nodiscard]] bool is_random() const { return !terms.empty(); }
};

/// After a fit over several ranks, the domains whose results are on other ranks than this.
struct HETRA_API DomainsElsewhere {
  Index count = 0;
  /// Of the names of all the fit's domains, sorted. Empty past a million domains, and then any name may be
  /// one.
  std::vector<std::uint64_t> hashes;

  /// For a domain that this rank does not have.
  [[nodiscard]] bool may_include(const std::string& domain) const;
};

/// For the equations of crossed factors.
enum class Solver {
  Auto,      ///< Cholesky wherever that is quick
  Cholesky,  ///< exact, in a time that is cubic in the levels
  Krylov,    ///< conjugate gradients and random probes, in a time that is linear in the rows
};

struct Fit {
  std::vector<Coefficient> global;
  std::vector<Subgroup> subgroups;  ///< largest first; equals go by their domains' names
  std::vector<Index> subgroup_of;   ///< for each domain
  /// From the mixture search, each domain's probability of being in its subgroup; otherwise empty.
  std::vector<double> probability;
  Matrix domain_coefficients;  ///< for each domain, its subgroup's coefficients plus its predicted effect
  /// For each domain, the standard errors of its predicted effects, given the fixed coefficients.
  Matrix effect_errors;
  Variances variances;
  Covariance covariance = Covariance::Given;
  double reml_log_likelihood = 0;  ///< at those variances, on lme4's scale
  Notes notes;                     ///< what the reader should know, such as a variance on the boundary
  Report report;

  /// Of the reported model, whose subgroups count as given. It is REML's, if the fit is.
  double log_likelihood = 0;
  double bic = 0;
  Likelihoods likelihoods;
  std::vector<VarianceParameter> variance_parameters;  ///< the domains', the further factors', and the noise
  Matrix design_gram;          ///< X'X for the terms of `FixedEffects`, up to their origins, with any weights
  std::vector<Alias> aliases;  ///< the terms that are held at zero for a sparse category's sake
  SerialCorrelation correlation;
  Forecasts forecasts;

  // From the mixture search.
  std::vector<TriedCount> search;
  Matrix probabilities;  ///< a row for each domain, a column for each subgroup
  std::vector<std::string>
      outliers;  ///< of all ranks: domains that fit no subgroup, and are in their nearest
  /// The adjusted Rand index between the subgroups that two random halves of the domains give.
  std::optional<double> stability;
  /// The chance of as deep a valley between the subgroups, were the domains spread evenly.
  std::optional<double> valley_p_value;
  std::optional<Suggestion> suggested;  ///< the fit then has one subgroup
  double tail_df = 0;                   ///< of the effects' t distribution; 0 for normal effects
  double noise_df = 0;  ///< of the prior on each domain's own noise variance; 0 if all have the same
  // With more than one subgroup.
  std::optional<Comparison> held_out;         ///< a third of each domain's rows, from the others
  std::optional<Comparison> held_out_new;     ///< a domain's rows from a thirtieth of them, as if it were new
  std::optional<Regression> plain;            ///< the model without subgroups, in the columns of `centring`
  std::optional<FixedEffects> plain_effects;  ///< as a fit without a search reports them

  /// Only if a column's offset is so large that predictions would lose digits. `centred` is this fit there.
  Centring centring;
  std::optional<Regression> centred;

  Index parameters = 0;     ///< that `log_likelihood` was maximised over
  Distribution family;      ///< one without noise has the noise variance 1
  bool has_effects = true;  ///< as in `Structure`
  /// Without subgroups, an ordinal model's thresholds take in its intercept, which is then held at 0. With
  /// subgroups they add up to 0.
  Nuisance nuisance;
  bool is_restricted = true;  ///< whether REML gave the variances; if not, `reml_log_likelihood` is NaN
  std::vector<LevelEffects> factors;  ///< the random ones first
  /// Pearson's chi-square over its degrees of freedom, for a binomial or Poisson response. It is near 1 if
  /// the family suits that.
  std::optional<double> dispersion;
  DomainsElsewhere elsewhere;
  Solver solver = Solver::Cholesky;  ///< the one that ran
  double log_likelihood_error = 0;   ///< the standard error that the Krylov solver's probes leave in it
  /// For the library's own use: the sums of the rows as the fit left them, unless they are the summaries'
  /// own.
  std::shared_ptr<const Sums> working;

  /// Whether predictions go through the subgroups: for the fitted domains, and for new ones that calibration
  /// places.
  [[nodiscard]] bool subgroups_predict_known() const {
    return !plain || (held_out && held_out->subgroups_win);
  }
  [[nodiscard]] bool subgroups_predict_new() const {
    return subgroups_predict_known() || (held_out_new && held_out_new->subgroups_win);
  }
};

/// The noise in a domain's rows.
enum class Errors {
  Auto,  ///< Ar1 if the rows have times and BIC prefers it
  Independent,
  Ar1,           ///< autoregressive in continuous time, as nlme's corCAR1
  Unstructured,  ///< any covariance over the visits that the `Structure` names
};

/// What a model asks for, as far as that decides how it can be fitted.
struct HETRA_API Plan {
  enum class Source {
    Rows,
    Sums,        ///< that were made elsewhere
    PooledSums,  ///< and have been through `with_pooled_products`
  };

  Distribution family;
  bool has_times = false;
  bool has_factors = false;  ///< further ones, or sparse categories
  Errors errors = Errors::Auto;
  std::optional<double> noise_variance = std::nullopt;  ///< if it is given
  bool is_pairwise = false;
  Source source = Source::Rows;
  /// A term whose constants come from all rows, such as `poly(x, 2)`, or empty.
  std::string data_dependent_term = {};  // NOLINT(readability-redundant-member-init): as above

  bool has_effects = true;
  bool has_dispersion_terms = false;
  Index nodes = 0;  ///< as `MixtureOptions::quadrature`

  [[nodiscard]] bool is_serial() const {
    return has_times && (errors == Errors::Auto || errors == Errors::Ar1);
  }
  /// Whether the domains' Gram matrices are all that the likelihood needs, once any correlation is known.
  [[nodiscard]] bool is_direct() const {
    return traits_of(family).has_noise && !has_factors && !has_dispersion_terms &&
           errors != Errors::Unstructured;
  }
  [[nodiscard]] bool keeps_rows() const { return has_times || !is_direct(); }
  /// Throws an InvalidArgument, with the reason, for the few things that cannot go together.
  void validate() const;
};

struct HETRA_API MixtureOptions {
  Covariance covariance = Covariance::Auto;  ///< Isotropic and Diagonal hold for further factors too
  std::optional<Variances> variances;        ///< of the noise and the domains' effects, if they are known
  Index max_subgroups = 60;
  /// With more domains than this, the search and the choice of covariance start on a sample of this many.
  Index sample = 2000;
  std::uint64_t seed = 0;    ///< of that sample, and of the Krylov solver's probes
  Index max_rounds = 40;     ///< of one run of EM
  Index subgroup_count = 0;  ///< to find exactly so many; 0 leaves it to the search
  Errors errors = Errors::Auto;
  bool is_restricted = true;  ///< REML for a Gaussian response; otherwise maximum likelihood
  /// A small REML fit also finds the maximum likelihood, for a likelihood-ratio test. With this, larger ones
  /// do.
  bool is_compared = false;
  /// The nodes for each effect, where the likelihood is not exact; 1 is the Laplace approximation. With 0
  /// there are as many as keep every estimate within a tenth of its standard error. More than 1 needs a
  /// single grouping factor with at most three effects.
  Index quadrature = 0;
  Solver solver = Solver::Auto;

  void validate() const;
};

/// Collective, as all the fits are. Fits a mixture by BIC, takes its separate modes for subgroups if they are
/// stable and their valley is beyond chance, and pools each. Domains of any size and rank take part. Time and
/// memory are linear in the domains. With `max_subgroups` 1 it is the plain mixed model.
HETRA_API Fit fit_mixture(const Context& context, const Summaries& summaries,
                          const MixtureOptions& options = {});

enum class Correction { None, Bonferroni };

struct HETRA_API PairwiseOptions {
  /// The chance that two domains of one subgroup are told apart; with Bonferroni's correction, that any two
  /// are. Smaller values give fewer subgroups. By default 0.001, or 0.05 with the correction.
  std::optional<double> significance;
  Correction correction = Correction::None;
  /// Without it, raw squared differences meet the same threshold, as in the paper's ablation.
  bool standardize = true;

  void validate() const;
};

/// DiffS (Xu, Wang and Wang, ICML 2022): finds subgroups from the domains' standardized differences, and
/// pools each. Time and memory are quadratic in the domains. Singular domains are a DataError that names
/// them. Rank 0 compares all the pairs.
HETRA_API Fit fit_pairwise(const Context& context, const Summaries& summaries, const Variances& variances,
                           const PairwiseOptions& options = {});

/// The same, with the variances that `fit_mixture` finds. Those of a fit without subgroups would be far too
/// large.
HETRA_API Fit fit_pairwise(const Context& context, const Summaries& summaries,
                           const MixtureOptions& estimation, const PairwiseOptions& options = {});

/// The mixed model alone: domains with equal labels form a subgroup.
HETRA_API Fit fit_given_partition(const Context& context, const Summaries& summaries,
                                  const MixtureOptions& options, std::span<const Index> labels);

struct WholeFit {
  std::vector<std::string> domains;
  Fit fit;
};

/// A rank's domains, as the summaries that were fitted list them.
struct OwnDomains {
  OwnDomains(const Summaries& summaries) : names(summaries.names()), arrivals(summaries.arrivals()) {}
  OwnDomains(std::span<const std::string> its_names, std::span<const Index> its_arrivals)
      : names(its_names), arrivals(its_arrivals) {}

  std::span<const std::string> names;
  std::span<const Index> arrivals;
};

enum class GatherTo {
  FirstRank,  ///< the other ranks keep no domain
  AllRanks,
};

/// Collective. Brings all domains' results together, in the order of their arrival.
HETRA_API WholeFit gather(const Context& context, OwnDomains own, Fit fit, GatherTo to = GatherTo::FirstRank);

struct HETRA_API SimulationOptions {
  Index domains = 50;
  Index rows = 100;  ///< of each domain
  Index global = 10;
  Index varying = 10;
  Index subgroups = 5;
  double noise_variance = 2;
  double effect_variance = 1;
  double separation = 1;  ///< multiplies the paper's centres
  std::uint64_t seed = 0;

  void validate() const;
};

/// The paper's generator. Rows are made on demand, so any number of domains can be streamed.
struct HETRA_API Simulation {
  SimulationOptions options;
  Terms terms;  ///< x0, x1, ... and z0, z1, ...; there is no intercept
  std::vector<double> global;
  Matrix centres;  ///< a row for each subgroup
  std::vector<Index> subgroup_of;

  /// One domain's rows [X Z y]; the same on every call.
  [[nodiscard]] Matrix rows(Index domain) const;
};

HETRA_API Simulation simulate(const SimulationOptions& options = {});

}  // namespace hetra::diffs
