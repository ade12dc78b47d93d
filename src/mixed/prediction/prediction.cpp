// With H = Z'W [X Z y] for a domain's rows, k = Psi z and w = H'k, a row [x z] in subgroup s has
//   mean     [x z] c_s + w'[-c_s; 1]
//   variance noise + z'k - w_z'k + d' Cov(c_s) d,   d = [x z] - w_xz
// A domain without rows has H = 0, and so has any domain above the domain level.
//
// Under AR(1) noise, a row whose neighbours in time have the correlations a and b with it has the noise
//   l_1 e_before + l_2 e_after + something independent,   l_1 = a (1 - b^2) / (1 - a^2 b^2), and l_2
//   likewise.
// So the row less l_1 and l_2 times its neighbours is predicted as above, with the noise variance times
// (1 - a^2) (1 - b^2) / (1 - a^2 b^2). Weighted rows count as they are times the roots of their weights.
//
// For any other family all this is on the link's scale, with H from the reweighted rows and no
// noise.
#include "hetra/prediction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "core/checks.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/prediction/model.hpp"
#include "mixed/prediction/response_model.hpp"
#include "mixed/prediction/series.hpp"
#include "numerics/distributions.hpp"
#include "numerics/linear_algebra.hpp"
#include "shared/row_tasks.hpp"
#include "support/unicode.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

constexpr double kNormalQuantile = 1.959963984540054;  // at 0.975
constexpr int kMostCalibrationRounds = 50;

/// The model with its subgroups, or the plain one.
struct Predicting {
  const Variances* variances;
  std::span<const Model::Subgroup> subgroups;
};

struct Placement {
  std::string domain;
  Predicting by;
  Dense weighted;  ///< H
  VectorXd probability;
  Index subgroup = -1;
  bool keeps_to_subgroup = false;  ///< then its prediction is its own subgroup's, as the fit reported it
  const Matrix* series = nullptr;
  bool has_state = false;    ///< the series starts with a made-up row that stands for all up to then
  bool is_withheld = false;  ///< the model names the domain, and has nothing of its rows
  double middle = 0, reach = HUGE_VAL;  ///< of its rows, in the centred term of `Forecasts`
};

/// What a row's neighbours in time say of it.
struct Neighbours {
  VectorXd row;  ///< [X Z y]: the weighted sum of theirs
  double noise_share = 1;
  bool is_forecast = false;
};

Neighbours neighbours_at(const Matrix& series, double time, double own_weight, const Model& model) {
  const auto correlation = [&](Index i) {
    return i < 0 || i >= series.rows()
               ? 0
               : backend::correlation_across(std::abs(series(i, 0) - time), 1 / model.correlation.time,
                                             model.correlation.step);
  };
  Index after = 0;
  for (Index end = series.rows(); after < end;) {
    const Index middle = (after + end) / 2;
    if (series(middle, 0) <= time) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  const Index before = after - (after > 0 && series(after - 1, 0) == time ? 2 : 1);
  const double a = correlation(before);
  const double b = correlation(after);
  const double both = std::max(1 - a * a * b * b, 1e-300);
  Neighbours found{VectorXd::Zero(model.terms.size() + 1), (1 - a * a) * (1 - b * b) / both,
                   series.rows() == 0 || time > series(series.rows() - 1, 0)};
  for (const auto& [i, weight] :
       {std::pair(before, a * (1 - b * b) / both), std::pair(after, b * (1 - a * a) / both)}) {
    if (weight == 0) continue;
    VectorXd row = as_vector(series.row(i).subspan(1, found.row.size()));
    if (!model.centring.origin.empty()) row -= as_vector(model.centring.origin);
    found.row += weight * std::sqrt(weight_of(series, i, model.terms) / own_weight) * row;
  }
  return found;
}

/// A row's linear predictor: its mean in each subgroup, their average, and the variance about that.
struct Predictors {
  VectorXd means, probability;
  double mean = 0;
  double variance = 0;
  double noise = 0;  ///< of a Gaussian row, given its neighbours
  bool is_forecast = false;
};

/// The values of a factor's terms, as far as they are the intercept or among a row's own.
std::vector<double> values_among(const Terms& terms, std::span<const double> row,
                                 const LevelEffects& factor) {
  std::vector<double> values(factor.is_random() ? 0 : 1, 1);
  for (const std::string& term : factor.terms) {
    if (term == kInterceptName) values.push_back(1);
    for (Index k = 0; k < terms.size() && term != kInterceptName; ++k) {
      if (terms.name(k) == term) values.push_back(row[k]);
    }
  }
  return values;
}

/// The mean and the variance of what the offset and the factors add.
std::pair<double, double> other_effects(const Model& model, std::span<const double> terms,
                                        const RowDetails& details) {
  require(details.factors.empty() || details.factors.size() == model.factors.size(),
          "a row needs a level of each of the model's factors");
  require(std::isfinite(details.offset) && is_positive(details.weight),
          "a row's offset must be finite, and its weight positive");
  double mean = details.offset;
  double variance = 0;
  for (std::size_t k = 0; k < model.factors.size(); ++k) {
    const LevelEffects& factor = model.factors[k];
    const auto [level, given] = details.factors.empty() ? RowDetails::Entry() : details.factors[k];
    const auto own = given.empty() ? values_among(model.terms, terms, factor) : std::vector<double>();
    const std::span<const double> values = given.empty() ? own : given;
    const Index width = factor.is_random() ? std::ssize(factor.terms) : 1;
    require(level < std::ssize(factor.levels), "a row's level must be one of its factor's");
    require(std::ssize(values) == width, "a row needs a value for each term of a factor");
    if (level < 0 && !factor.is_random()) continue;
    const auto errors = level < 0 ? cells_of(factor.covariance) : factor.errors.row(level);
    for (Index i = 0; i < width; ++i) {
      mean += level < 0 ? 0 : values[i] * factor.effects(level, i);
      for (Index j = 0; j < width; ++j) variance += values[i] * errors[i * width + j] * values[j];
    }
  }
  return {mean, std::max(0.0, variance)};
}

/// Whether one of a row's levels is named in the model, and yet has a new level's effect and errors.
bool has_withheld_level(const Model& model, const RowDetails& details) {
  for (std::size_t k = 0; k < details.factors.size(); ++k) {
    const LevelEffects& factor = model.factors[k];
    const Index level = details.factors[k].level;
    if (level >= 0 && factor.is_random() && factor.effects(level, 0) == 0 && factor.covariance(0, 0) > 0 &&
        factor.errors(level, 0) == factor.covariance(0, 0))
      return true;
  }
  return false;
}

Prediction on_response_scale(const Model& model, const ResponseModel& responses, const backend::Outcome& row,
                             const Predictors& found) {
  Prediction prediction{.probabilities = std::vector<double>(model.nuisance.categories.size())};
  for (Index s = 0; s < found.means.size(); ++s) {
    if (found.probability[s] == 0) continue;
    prediction.value += found.probability[s] * responses.moments(row, found.means[s]).first;
    const auto own = responses.probabilities(found.means[s]);
    for (std::size_t k = 0; k < own.size(); ++k) prediction.probabilities[k] += found.probability[s] * own[k];
  }
  if (traits_of(model.family).has_trials) prediction.value = std::min(prediction.value, 1.0);
  prediction.lower =
      std::min(responses.bound(row, found.mean, found.variance, -kNormalQuantile), prediction.value);
  prediction.upper =
      std::max(responses.bound(row, found.mean, found.variance, kNormalQuantile), prediction.value);
  return prediction;
}

/// Of a 95% interval. Only an ordinary regression has exact degrees of freedom for a prediction.
double quantile_for(const Model& model) {
  const Index freedom = model.likelihoods.rows - model.likelihoods.parameters + 1;
  const bool is_ordinary = traits_of(model.family).has_noise && !model.has_effects && !model.correlation &&
                           model.nuisance.dispersion.terms.empty() && model.nuisance.visits.empty();
  return is_ordinary && model.likelihoods.rows > 0 && freedom > 0
             ? student_upper_quantile(static_cast<double>(freedom), 0.025)
             : kNormalQuantile;
}

VectorXd shares_of(const Predicting& by) {
  VectorXd shares(by.subgroups.size());
  for (Index s = 0; s < shares.size(); ++s) shares[s] = by.subgroups[s].share;
  return shares / shares.sum();
}

}  // namespace

struct Predictor::State {
  Model model;
  Level level;
  Index p, q;
  std::vector<Model::Subgroup> plain;  ///< one, if the model has it
  std::unordered_set<std::string> outliers;
  std::unordered_map<std::string, Index> place_of;  ///< by the composed name
  std::optional<Placement> last;
  std::unique_ptr<const ResponseModel> responses;
  double quantile = 0;

  [[nodiscard]] Predicting choose(bool subgroups_win) const {
    if (subgroups_win || !model.plain) return {&model.variances, model.subgroups};
    return {&model.plain->variances, plain};
  }

  [[nodiscard]] Dense weighted_products(Index place, const Variances& variances) const {
    const Dense products = Eigen::Map<const Dense>(model.products.row(place).data(), q, p + q + 1);
    const Dense inner = product(products.middleCols(p, q), as_dense(variances.effect_covariance));
    return solve_general(inner + variances.noise * Dense::Identity(q, q), products);
  }

  /// Through the subgroups.
  [[nodiscard]] Placement among_subgroups(const std::string& domain, Index place, Level wanted) const {
    Placement placement{domain, choose(true), weighted_products(place, model.variances),
                        shares_of(choose(true))};
    VectorXd& probability = placement.probability;
    for (Index s = 0; s < probability.size(); ++s) {
      // log share + b'a - a'A a / 2
      VectorXd halved(p + q + 1);
      halved << -as_vector(model.subgroups[s].coefficients), 1;
      const VectorXd centre = -halved.segment(p, q);
      halved.segment(p, q) /= 2;
      probability[s] = std::log(probability[s]) + centre.dot(product(placement.weighted, halved).col(0));
    }
    probability = (probability.array() - probability.maxCoeff(&placement.subgroup)).exp();
    const bool is_fitted = model.subgroup_of[place] >= 0;
    if (is_fitted) placement.subgroup = model.subgroup_of[place];
    if (is_fitted && !model.uncertain_membership)
      probability = VectorXd::Unit(probability.size(), placement.subgroup);
    probability /= probability.sum();
    placement.keeps_to_subgroup = is_fitted && (!model.plain || wanted == Level::Subgroup);
    return placement;
  }

  void find_reach(Index place, Placement& placement) const {
    const Index ones = std::ranges::find(model.terms.varying, kInterceptName) - model.terms.varying.begin();
    if (ones == q || model.support.rows() == 0) return;
    const Eigen::Map<const Dense> sums(model.products.row(place).data(), q, p + q + 1);
    const Index term = model.forecasts.term;
    const double rows = model.support(place, 0);
    placement.middle = sums(ones, term) / sums(ones, p + ones);
    double step = model.forecasts.step;
    // Evenly spaced rows have the variance step^2 (rows^2 - 1) / 12.
    const double variance =
        term < p ? 0 : sums(term - p, term) / sums(ones, p + ones) - placement.middle * placement.middle;
    if (rows > 1 && variance > 0) step = std::sqrt(12 * variance / (rows * rows - 1));
    placement.reach = step * rows / 2;
  }

  /// To take another rank's domain for a new one would give a wrong prediction without a sign of it.
  void require_here(const std::string& domain) const {
    if (!model.elsewhere.may_include(domain) || place_of.contains(composed(domain))) return;
    throw InvalidArgument(
        fmt::format("the fit was made on several ranks, and domain '{}' {} on another; gather the fit first",
                    domain, model.elsewhere.hashes.empty() ? "may be" : "is"));
  }

  [[nodiscard]] Placement place(const std::string& domain, Level wanted) const {
    if (wanted != Level::Population) require_here(domain);
    const auto found = place_of.find(composed(domain));
    if (found == place_of.end() || wanted == Level::Population) {
      const Predicting by = choose(model.subgroups_predict_known);
      return {domain, by, Dense::Zero(q, p + q + 1), shares_of(by)};
    }
    const Index place = found->second;
    Placement placement = among_subgroups(domain, place, wanted);
    if (wanted == Level::Subgroup) {
      placement.weighted.setZero();
      return placement;
    }
    placement.is_withheld = model.subgroup_of[place] < 0 && placement.weighted.isZero(0);
    if (model.forecasts.term >= 0) find_reach(place, placement);
    if (!model.series.empty()) {
      placement.series = &model.series[place];
      placement.has_state =
          model.support.rows() > 0 && model.support(place, 0) > static_cast<double>(placement.series->rows());
    }
    const bool subgroups_win =
        model.subgroup_of[place] >= 0 ? model.subgroups_predict_known : model.subgroups_predict_new;
    if (model.plain && (!subgroups_win || outliers.contains(model.domains[place]))) {
      placement.by = choose(false);
      placement.weighted = weighted_products(place, *placement.by.variances);
      placement.probability = VectorXd::Ones(1);
    }
    return placement;
  }

  /// `row` is [X Z 0], less the origin and what its neighbours say.
  [[nodiscard]] Predictors predict(const Placement& placement, const VectorXd& row) const {
    const auto& [variances, subgroups] = placement.by;
    const auto z = row.segment(p, q);
    const VectorXd k = as_dense(variances->effect_covariance).lazyProduct(z);
    const VectorXd w = placement.weighted.transpose().lazyProduct(k);
    const VectorXd d = row.head(p + q) - w.head(p + q);
    Predictors found{VectorXd(placement.probability.size()), placement.probability};
    VectorXd& means = found.means;
    for (Index s = 0; s < means.size(); ++s)
      means[s] = d.dot(as_vector(subgroups[s].coefficients)) + w[p + q];
    if (placement.keeps_to_subgroup) found.probability = VectorXd::Unit(means.size(), placement.subgroup);
    const double mean = found.probability.dot(means);
    found.variance = std::max(0.0, k.dot(z - w.segment(p, q)));
    for (Index s = 0; s < means.size(); ++s) {
      if (placement.probability[s] < 1e-15) continue;
      const double estimation = std::max(0.0, d.dot(as_dense(subgroups[s].covariance).lazyProduct(d)));
      found.variance += placement.probability[s] * (estimation + (means[s] - mean) * (means[s] - mean));
    }
    found.mean = mean - row[p + q];
    means.array() -= row[p + q];
    return found;
  }

  [[nodiscard]] VectorXd centred(std::span<const double> terms) const {
    VectorXd row(terms.size() + 1);
    row << as_vector(terms), 0;
    if (!model.centring.origin.empty()) row -= as_vector(model.centring.origin);
    return row;
  }

  const Placement& placement_of(const std::string& domain) {
    if (!last || last->domain != domain) last = place(domain, level);
    return *last;
  }

  /// With a time of NaN, the neighbours say nothing.
  Predictors predict(const std::string& domain, std::span<const double> terms, const RowDetails& details,
                     double time) {
    require(std::ssize(terms) == model.terms.size(), "a row needs a value for each term");
    require_finite(terms, "the row");
    const Placement& placed = placement_of(domain);
    const auto [shift, doubt] = other_effects(model, terms, details);
    const double weight = responses->outcome(details).prior;
    VectorXd row = centred(terms);
    Neighbours neighbours{.is_forecast = model.forecasts.term >= 0 &&
                                         std::abs(row[model.forecasts.term] - placed.middle) > placed.reach};
    if (placed.series != nullptr && !std::isnan(time)) {
      neighbours = neighbours_at(*placed.series, time, weight, model);
      row -= neighbours.row;
    }
    row[std::ssize(terms)] -= shift;
    Predictors found = predict(placed, row);
    found.variance += doubt;
    found.noise = neighbours.noise_share * placed.by.variances->noise / weight;
    found.is_forecast = neighbours.is_forecast;
    return found;
  }

  /// A new domain gets no subgroup.
  Index place_for(const std::string& domain) {
    const auto [entry, is_new] = place_of.try_emplace(composed(domain), std::ssize(model.domains));
    if (is_new) {
      model.domains.push_back(domain);
      model.subgroup_of.push_back(-1);
    }
    return entry->second;
  }

  [[nodiscard]] backend::Outcome outcome_of(const Observations& rows, Index i) const {
    RowDetails details{.weight = rows.weights.empty() ? 1 : rows.weights[i]};
    if (rows.nuisance_terms.columns() > 0) details.nuisance_terms = rows.nuisance_terms.row(i);
    if (traits_of(model.family).has_trials)
      details.trials = rows.trials.empty() ? std::exchange(details.weight, 1) : rows.trials[i];
    return responses->outcome(details, rows.rows.row(i).back());
  }

  /// Adds the products of a domain's reweighted rows, and reweighs them until their predictors settle.
  void calibrate(const std::string& domain, const Observations& rows, std::span<const Index> chosen,
                 std::span<const double> known) {
    const Index own = place_for(domain);
    model.products.resize_rows(std::ssize(model.domains));
    const auto count = static_cast<double>(chosen.size());
    add_support(model, own, {count, count, count});
    Eigen::Map<Dense> products(model.products.row(own).data(), q, p + q + 1);
    const Dense before = products;
    std::vector<double> predictors(chosen.size());
    const int rounds = traits_of(model.family).has_noise ? 1 : kMostCalibrationRounds;
    double largest = HUGE_VAL;
    for (int round = 0; round < rounds && largest > 1e-9; ++round) {
      const Placement placement = place(domain, Level::Domain);
      products = before;
      largest = round == 0 ? HUGE_VAL : 0;
      for (std::size_t k = 0; k < chosen.size(); ++k) {
        const auto given = rows.rows.row(chosen[k]);
        VectorXd row = centred(given.first(p + q));
        const double step = predict(placement, row).mean + known[chosen[k]] - predictors[k];
        // From afar, Newton's method overshoots.
        predictors[k] += round == 0 ? step : std::clamp(step, -1.0, 1.0);
        largest = std::max(largest, std::abs(step));
        const backend::Outcome outcome = outcome_of(rows, chosen[k]);
        backend::Expansion found = backend::expand(model.family, outcome, predictors[k]);
        if (!backend::is_canonical(model.family)) found = backend::with_positive_weight(found, outcome.prior);
        if (!std::isfinite(found.score + found.weight))
          throw DataError(
              fmt::format("the calibration rows of '{}' lie where the model's link has no mean", domain));
        row[p + q] += predictors[k] - known[chosen[k]] + found.score / found.weight;
        products += found.weight * row.segment(p, q).lazyProduct(row.transpose());
      }
    }
  }
};

Predictor::Predictor(Model model, Level level) {
  model.validate();
  const Index p = std::ssize(model.terms.global);
  const Index q = std::ssize(model.terms.varying);
  state_ = std::make_unique<State>(State{std::move(model), level, p, q});
  const Model& own = state_->model;
  state_->quantile = quantile_for(own);
  state_->responses = std::make_unique<ResponseModel>(own);
  for (Index i = 0; i < std::ssize(own.domains); ++i) state_->place_of.emplace(composed(own.domains[i]), i);
  state_->outliers.insert(own.outliers.begin(), own.outliers.end());
  if (own.plain) {
    const auto coefficients = own.plain->coefficients.row(0);
    state_->plain.push_back({"", 1, {coefficients.begin(), coefficients.end()}, own.plain->covariances[0]});
  }
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

const Model& Predictor::model() const { return state_->model; }
Level Predictor::level() const { return state_->level; }

void Predictor::calibrate(const Summaries& rows) {
  Model& model = state_->model;
  require(rows.terms().global == model.terms.global && rows.terms().varying == model.terms.varying,
          "calibration rows need the model's terms");
  const Sums& sums = rows.sums();
  const bool is_serial = model.correlation.time > 0;
  require(model.has_effects || is_serial,
          "the model has no random effects, so calibration rows would change nothing");
  require(sums.structure.family == model.family &&
              sums.structure.dispersion == model.nuisance.dispersion.terms &&
              sums.structure.zero == model.nuisance.zero.terms &&
              sums.structure.categories == model.nuisance.categories,
          "calibration rows need the model's family");
  require(!is_serial || std::ssize(sums.kept.times) == rows.total_rows(),
          "the model's noise is serially correlated, so calibration rows need their times");
  for (const std::string& domain : rows.names()) state_->require_here(domain);
  if (rows.domains() == 0) return;
  const auto known = known_parts(model.factors, sums.kept);
  state_->last.reset();
  if (is_serial || sums.structure.plan(false, !model.factors.empty()).is_direct()) {
    const auto series = is_serial ? series_of(sums, model.factors, model.nuisance) : std::vector<Matrix>();
    for (Index i = 0; i < rows.domains(); ++i)
      add_domain(model, sums, i, state_->place_for(rows.names()[i]), series);
    return;
  }
  const GroupedRows grouped(sums.kept.domains.of_row, rows.domains());
  for (Index i = 0; i < rows.domains(); ++i) state_->calibrate(rows.names()[i], sums.kept, grouped[i], known);
}

Prediction Predictor::predict(const std::string& domain, std::span<const double> terms) {
  return predict(domain, terms, RowDetails());
}

Prediction Predictor::predict(const std::string& domain, std::span<const double> terms, double time) {
  return predict(domain, terms, RowDetails{.time = time});
}

Prediction Predictor::predict(const std::string& domain, std::span<const double> terms,
                              const RowDetails& details) {
  const Model& model = state_->model;
  const Predictors found = state_->predict(domain, terms, details, details.time);
  const Placement& placement = state_->placement_of(domain);
  Prediction prediction;
  if (traits_of(model.family).has_noise) {
    const double half_width = (found.is_forecast ? model.forecasts.widening : 1) * state_->quantile *
                              std::sqrt(found.noise + found.variance);
    prediction = {found.mean, found.mean - half_width, found.mean + half_width};
  } else {
    prediction = on_response_scale(model, *state_->responses, state_->responses->outcome(details), found);
    prediction.lacks_effect = placement.is_withheld || has_withheld_level(model, details);
  }
  prediction.link = found.mean;
  prediction.link_lower = found.mean - state_->quantile * std::sqrt(found.variance);
  prediction.link_upper = 2 * found.mean - prediction.link_lower;
  prediction.subgroup = model.has_effects ? placement.subgroup : -1;
  prediction.lacks_neighbours =
      placement.has_state && placement.series->rows() > 0 && details.time <= (*placement.series)(0, 0);
  return prediction;
}

double Predictor::linear_predictor(const std::string& domain, std::span<const double> terms,
                                   const RowDetails& details) {
  return state_->predict(domain, terms, details, NAN).mean;
}

Residual Predictor::residual(const std::string& domain, std::span<const double> terms,
                             const RowDetails& details, double y) {
  const Predictors found = state_->predict(domain, terms, details, details.time);
  if (traits_of(state_->model.family).has_noise)
    return {found.mean, y - found.mean, (y - found.mean) / std::sqrt(found.noise)};
  const ResponseModel& responses = *state_->responses;
  const backend::Outcome row = responses.outcome(details);
  double mean = 0;
  for (Index s = 0; s < found.means.size(); ++s)
    mean +=
        found.probability[s] == 0 ? 0 : found.probability[s] * responses.moments(row, found.means[s]).first;
  const double miss = responses.score(y) - mean;
  return {mean, miss, miss * std::sqrt(details.weight / responses.moments(row, found.mean).second)};
}

}  // namespace hetra::diffs
