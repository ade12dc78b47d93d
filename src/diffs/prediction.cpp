// With H = Z'W [X Z y] for a domain's rows, k = Psi z and w = H'k, a row [x z] in subgroup s has
//   mean     [x z] c_s + w'[-c_s; 1]
//   variance noise + z'k - w_z'k + d' Cov(c_s) d,   d = [x z] - w_xz
// A domain without rows has H = 0, and so has any domain above the domain level.
//
// Under AR(1) noise, a row whose neighbours in time have the correlations a and b with it has the noise
//   l_1 e_before + l_2 e_after + something independent,   l_1 = a (1 - b^2) / (1 - a^2 b^2), and l_2
//   likewise.
// So the row less l_1 and l_2 times its neighbours is predicted as above, with the noise variance times
// (1 - a^2) (1 - b^2) / (1 - a^2 b^2).
#include "hetra/prediction.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "core/checks.hpp"
#include "core/linear_algebra.hpp"
#include "diffs/model.hpp"
#include "support/unicode.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

constexpr double kNormalQuantile = 1.959963984540054;  // at 0.975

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
};

/// What a row's neighbours in time say of it.
struct Neighbours {
  VectorXd row;  ///< [X Z y]: the weighted sum of theirs
  double noise_share = 1;
  bool is_forecast = false;
};

Neighbours neighbours_at(const Matrix& series, double time, const Model& model) {
  const auto correlation = [&](Index i) {
    return i < 0 || i >= series.rows() ? 0
                                       : std::exp(-std::abs(series(i, 0) - time) / model.correlation_time);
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
  Neighbours found{VectorXd::Zero(series.columns() - 1), (1 - a * a) * (1 - b * b) / both,
                   series.rows() == 0 || time > series(series.rows() - 1, 0)};
  for (const auto& [i, weight] :
       {std::pair(before, a * (1 - b * b) / both), std::pair(after, b * (1 - a * a) / both)}) {
    if (weight == 0) continue;
    VectorXd row = as_vector(series.row(i).subspan(1));
    if (!model.centring.origin.empty()) row -= as_vector(model.centring.origin);
    found.row += weight * row;
  }
  return found;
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
  [[nodiscard]] Placement among_subgroups(const std::string& domain, Index place) const {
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
    placement.keeps_to_subgroup = is_fitted && (!model.plain || level == Level::Subgroup);
    return placement;
  }

  [[nodiscard]] Placement place(const std::string& domain) const {
    const auto found = place_of.find(composed(domain));
    if (found == place_of.end() || level == Level::Population) {
      const Predicting by = choose(model.subgroups_predict_known);
      return {domain, by, Dense::Zero(q, p + q + 1), shares_of(by)};
    }
    const Index place = found->second;
    Placement placement = among_subgroups(domain, place);
    if (level == Level::Subgroup) {
      placement.weighted.setZero();
      return placement;
    }
    if (!model.series.empty()) placement.series = &model.series[place];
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
  [[nodiscard]] Prediction predict(const Placement& placement, const VectorXd& row, double noise_share,
                                   double widening) const {
    const auto& [variances, subgroups] = placement.by;
    const auto z = row.segment(p, q);
    const VectorXd k = as_dense(variances->effect_covariance).lazyProduct(z);
    const VectorXd w = placement.weighted.transpose().lazyProduct(k);
    const VectorXd d = row.head(p + q) - w.head(p + q);
    VectorXd means(placement.probability.size());
    for (Index s = 0; s < means.size(); ++s)
      means[s] = d.dot(as_vector(subgroups[s].coefficients)) + w[p + q];
    const double mean =
        placement.keeps_to_subgroup ? means[placement.subgroup] : placement.probability.dot(means);
    double variance = noise_share * variances->noise + std::max(0.0, k.dot(z - w.segment(p, q)));
    for (Index s = 0; s < means.size(); ++s) {
      if (placement.probability[s] < 1e-15) continue;
      const double estimation = std::max(0.0, d.dot(as_dense(subgroups[s].covariance).lazyProduct(d)));
      variance += placement.probability[s] * (estimation + (means[s] - mean) * (means[s] - mean));
    }
    const double value = mean - row[p + q];
    const double half_width = widening * kNormalQuantile * std::sqrt(variance);
    return {value, value - half_width, value + half_width, placement.subgroup};
  }
};

Predictor::Predictor(Model model, Level level) {
  model.validate();
  const Index p = std::ssize(model.terms.global);
  const Index q = std::ssize(model.terms.varying);
  state_ = std::make_unique<State>(State{std::move(model), level, p, q, {}, {}, {}, {}});
  const Model& own = state_->model;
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

void Predictor::calibrate(const Summaries& rows) {
  Model& model = state_->model;
  require(rows.terms().global == model.terms.global && rows.terms().varying == model.terms.varying,
          "calibration rows need the model's terms");
  require(model.correlation_time == 0 || std::ssize(rows.sums().series) == rows.domains(),
          "the model's noise is serially correlated, so calibration rows need their times");
  state_->last.reset();
  for (Index i = 0; i < rows.domains(); ++i) {
    const auto [entry, is_new] =
        state_->place_of.try_emplace(composed(rows.names()[i]), model.products.rows());
    if (is_new) {
      model.domains.push_back(rows.names()[i]);
      model.subgroup_of.push_back(-1);
    }
    add_domain(model, rows.sums(), i, entry->second);
  }
}

Prediction Predictor::predict(const std::string& domain, std::span<const double> terms) {
  return predict(domain, terms, NAN);
}

Prediction Predictor::predict(const std::string& domain, std::span<const double> terms, double time) {
  const Model& model = state_->model;
  require(std::ssize(terms) == model.terms.size(), "a row needs a value for each term");
  require_finite(terms, "the row");
  if (!state_->last || state_->last->domain != domain) state_->last = state_->place(domain);
  const Placement& placement = *state_->last;

  VectorXd row(terms.size() + 1);
  row << as_vector(terms), 0;
  if (!model.centring.origin.empty()) row -= as_vector(model.centring.origin);
  if (placement.series == nullptr || std::isnan(time)) return state_->predict(placement, row, 1, 1);
  const Neighbours neighbours = neighbours_at(*placement.series, time, model);
  return state_->predict(placement, row - neighbours.row, neighbours.noise_share,
                         neighbours.is_forecast ? model.forecast_widening : 1);
}

}  // namespace hetra::diffs
