// Predictions from a DiffS fit, for its own domains and for new ones.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hetra/mixed.hpp"

namespace hetra::diffs {

/// What prediction needs of a fit. It holds sums over each domain's rows, and the rows themselves only if
/// their noise is serially correlated. What is stored of it is `without_rows`.
struct HETRA_API Model {
  struct Subgroup {
    std::string name;
    double share = 0;
    std::vector<double> coefficients;  ///< the global ones, then this subgroup's
    Matrix covariance;                 ///< of those
    FixedEffects effects;              ///< without terms in the models of version 0.1
  };

  Terms terms;
  Variances variances;
  std::vector<Subgroup> subgroups;
  std::vector<std::string> domains;
  std::vector<Index> subgroup_of;  ///< -1 for a domain that was only calibrated
  Matrix products;                 ///< for each domain, Z'[X Z y] row by row
  /// Whether the intervals of known domains allow for their being in another subgroup.
  bool uncertain_membership = false;

  /// The model without subgroups, which predicts wherever they did not beat it on held-out rows. With it, a
  /// prediction through the subgroups is their average by probability.
  std::optional<Regression> plain;
  bool subgroups_predict_known = true;
  bool subgroups_predict_new = true;  ///< domains that calibration has placed
  std::vector<std::string> outliers;  ///< which the plain model always predicts

  /// If it has an origin, the coefficients, variances and products are those of the centred columns.
  Centring centring;
  /// If there is any, the products are those of the rows without it.
  SerialCorrelation correlation;
  /// And then each domain's rows [time X Z y] by rising time, with y less the offset and the factors'
  /// effects. Weighted rows have their weight as one more column.
  std::vector<Matrix> series;
  Forecasts forecasts;

  /// For the other families the products are those of the last reweighted rows.
  Distribution family;
  bool has_effects = true;            ///< as in `Structure`
  Nuisance nuisance;                  ///< with thresholds that add up to 0
  std::vector<LevelEffects> factors;  ///< the random ones first
  /// Until it is gathered, a rank's model refuses to predict or calibrate these, and to be stored.
  DomainsElsewhere elsewhere;

  Likelihoods likelihoods;

  bool keeps_rows = false;  ///< whether it is stored as it is
  /// A row for each domain, or none if that is not known: its rows, the fewest of them behind any of its
  /// products, the fewest behind a product of two varying terms, and the trials in its fitted rows. The last
  /// three are infinite once `without_rows` has seen them.
  Matrix support;
  /// The rows' total weight, and then their sum in each centred column; empty unless the origin may be a row.
  std::vector<double> totals;

  void validate() const;
};

HETRA_API Model make_model(const Summaries& summaries, const Fit& fit);

/// The model with nothing from which a row can be read, unless it `keeps_rows`. Predictions stay as they
/// were, but at or before a domain's last time and for the thinnest domains. Intervals change slightly.
HETRA_API Model without_rows(Model model);

/// As much of its fit as a model holds: the coefficients with their errors, the variances, and each domain's
/// subgroup. The likelihoods are NaN.
HETRA_API Fit estimates_of(const Model& model);

/// Collective. Brings together all domains of the model that was made of these summaries.
HETRA_API Model gather(const Context& context, OwnDomains own, Model model,
                       GatherTo to = GatherTo::FirstRank);

enum class Level {
  Domain,      ///< with the domain's predicted effect (its BLUP)
  Subgroup,    ///< the subgroup's coefficients
  Population,  ///< the mean over subgroups, whatever the domain
};

/// With a 95% interval for the response. It allows for the noise, the effect, the coefficients' errors and
/// doubt about the subgroup, but takes the variances as known. For a binomial response all three numbers are
/// probabilities, and the interval is that of the probability. An ordinal category counts as its number, or
/// if some are words as its place from 1.
struct Prediction {
  double value = 0;
  double lower = 0;
  double upper = 0;
  Index subgroup = -1;  ///< the domain's own, or a new one's most probable; -1 if nothing is known of it
  /// Whether it is for a time within the domain's series, of which the model has only the last state.
  bool lacks_neighbours = false;
  // NOLINTNEXTLINE(readability-redundant-member-init): callers may leave it out
  std::vector<double> probabilities = {};  ///< of an ordinal response's categories
  /// The linear predictor, and its 95% interval, which leaves out the noise.
  double link = NAN, link_lower = NAN, link_upper = NAN;
  /// Whether `without_rows` has taken the effect of its domain, or of one of its levels.
  bool lacks_effect = false;
};

/// What a row has besides its domain and its terms.
struct RowDetails {
  struct Entry {
    Index level = -1;  ///< -1 for a new level of a random factor, or for none of a category's terms
    /// Of the factor's terms. Without them a category's is 1, and a slope's is that of the model's term of
    /// its name.
    // NOLINTNEXTLINE(readability-redundant-member-init): callers may leave it out
    std::span<const double> values = {};
  };

  double time = NAN;  ///< or the place of its visit
  double offset = 0;
  double weight = 1;               ///< divides a Gaussian row's noise variance
  std::span<const Entry> factors;  ///< one for each of the model's; empty stands for the level -1 in all
  /// As in `Observations`. A Gaussian row without them has the noise of its weight alone.
  std::span<const double> nuisance_terms = {};  // NOLINT(readability-redundant-member-init): as above
  double trials = 1;
};

/// Of a row whose response is known. The last is in units of the row's own standard deviation.
struct Residual {
  double prediction = NAN, residual = NAN, pearson = NAN;
};

class HETRA_API Predictor {
 public:
  explicit Predictor(Model model, Level level = Level::Domain);
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  /// With the calibrated domains added.
  [[nodiscard]] const Model& model() const;
  [[nodiscard]] Level level() const;

  /// Takes rows that the fit has not seen, with the model's terms and factors. They place a new domain, whose
  /// prediction is then averaged over the subgroups by their probability, and sharpen a known one's effect.
  void calibrate(const Summaries& rows);

  /// `terms` is one row of [X Z]. A domain that is neither known nor calibrated gets the population's
  /// prediction, and one that another rank holds is an InvalidArgument. Rows of one domain are fastest one
  /// after another.
  Prediction predict(const std::string& domain, std::span<const double> terms);
  /// The same at a time. Under serial correlation the domain level then also uses the noise in the domain's
  /// nearest rows before and after that time; a row at the time itself is passed over.
  Prediction predict(const std::string& domain, std::span<const double> terms, double time);
  Prediction predict(const std::string& domain, std::span<const double> terms, const RowDetails& details);
  /// The linear predictor alone, without what the neighbours in time say.
  double linear_predictor(const std::string& domain, std::span<const double> terms,
                          const RowDetails& details);
  /// `y` is as in `Observations`.
  Residual residual(const std::string& domain, std::span<const double> terms, const RowDetails& details,
                    double y);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hetra::diffs
