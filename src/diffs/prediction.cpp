// With H = Z'W [X Z y] for a domain's rows, k = Psi z and w = H'k, a row [x z] in subgroup s has
//   mean     [x z] c_s + w'[-c_s; 1]
//   variance noise + z'k - w_z'k + d' Cov(c_s) d,   d = [x z] - w_xz
// A domain without rows has H = 0, and so has any domain above the domain level.
#include "hetra/prediction.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/linear_algebra.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

constexpr double kNormalQuantile = 1.959963984540054;  // at 0.975

std::span<const double> products_of(const Summaries& summaries, Index domain) {
  const Index p = std::ssize(summaries.terms().global);
  const Index q = std::ssize(summaries.terms().varying);
  return summaries.grams().row(domain).subspan(p * (p + q + 1), q * (p + q + 1));
}

struct Placement {
  std::string domain;
  Dense weighted;  ///< H
  VectorXd probability;
  Index subgroup = -1;
  bool is_fitted = false;  ///< then its prediction is its own subgroup's, as the fit reported it
};

}  // namespace

void Model::validate() const {
  const Index q = std::ssize(terms.varying);
  const Index count = std::ssize(terms.global) + q;
  variances.validate(q);
  require(!subgroups.empty(), "a model needs a subgroup");
  for (const Subgroup& subgroup : subgroups) {
    require(is_positive(subgroup.share) && std::ssize(subgroup.coefficients) == count &&
                subgroup.covariance.rows() == count && subgroup.covariance.columns() == count,
            "a subgroup needs a positive share, and a coefficient and covariances for each term");
    require_finite<double>(subgroup.coefficients, "the coefficients");
    require_finite<double>(subgroup.covariance, "the covariance");
  }
  require(subgroup_of.size() == domains.size() && products.rows() == std::ssize(domains) &&
              products.columns() == q * (count + 1) &&
              std::all_of(subgroup_of.begin(), subgroup_of.end(),
                          [&](Index s) { return s >= -1 && s < std::ssize(subgroups); }),
          "a domain needs an existing subgroup, and a product for each varying term and column");
}

Model make_model(const Summaries& summaries, const Fit& fit) {
  Model model{.terms = summaries.terms(),
              .variances = fit.variances,
              .domains = summaries.names(),
              .subgroup_of = fit.subgroup_of,
              .uncertain_membership = !fit.probability.empty()};
  Index domains = 0;
  for (const Subgroup& subgroup : fit.subgroups) domains += subgroup.size;
  for (const Subgroup& subgroup : fit.subgroups) {
    auto& kept = model.subgroups.emplace_back();
    kept = {subgroup.name,
            static_cast<double>(subgroup.size) / static_cast<double>(domains),
            {},
            subgroup.covariance};
    for (const Coefficient& coefficient : fit.global) kept.coefficients.push_back(coefficient.estimate);
    for (const Coefficient& coefficient : subgroup.coefficients)
      kept.coefficients.push_back(coefficient.estimate);
  }
  model.products = Matrix(0, std::ssize(model.terms.varying) * (model.terms.size() + 1));
  model.products.reserve_rows(summaries.domains());
  for (Index i = 0; i < summaries.domains(); ++i) model.products.append_row(products_of(summaries, i));
  model.validate();
  return model;
}

struct Predictor::State {
  Model model;
  Level level;
  Index p, q;
  std::unordered_map<std::string, Index> place_of;
  std::optional<Placement> last;

  [[nodiscard]] Placement place(const std::string& domain) const {
    Placement placement{domain, Dense::Zero(q, p + q + 1), VectorXd(model.subgroups.size())};
    VectorXd& probability = placement.probability;
    for (Index s = 0; s < probability.size(); ++s) probability[s] = model.subgroups[s].share;
    probability /= probability.sum();
    const auto found = place_of.find(domain);
    if (found == place_of.end() || level == Level::Population) return placement;

    const Dense products = Eigen::Map<const Dense>(model.products.row(found->second).data(), q, p + q + 1);
    const Dense inner = product(products.middleCols(p, q), as_dense(model.variances.effect_covariance));
    const Dense weighted = solve_general(inner + model.variances.noise * Dense::Identity(q, q), products);
    for (Index s = 0; s < probability.size(); ++s) {
      // log share + b'a - a'A a / 2
      VectorXd halved(p + q + 1);
      halved << -as_vector(model.subgroups[s].coefficients), 1;
      const VectorXd centre = -halved.segment(p, q);
      halved.segment(p, q) /= 2;
      probability[s] = std::log(probability[s]) + centre.dot(product(weighted, halved).col(0));
    }
    probability = (probability.array() - probability.maxCoeff(&placement.subgroup)).exp();
    placement.is_fitted = model.subgroup_of[found->second] >= 0;
    if (placement.is_fitted) placement.subgroup = model.subgroup_of[found->second];
    if (placement.is_fitted && !model.uncertain_membership)
      probability = VectorXd::Unit(probability.size(), placement.subgroup);
    probability /= probability.sum();
    if (level == Level::Domain) placement.weighted = weighted;
    return placement;
  }
};

Predictor::Predictor(Model model, Level level) {
  model.validate();
  const Index p = std::ssize(model.terms.global);
  const Index q = std::ssize(model.terms.varying);
  state_ = std::make_unique<State>(State{std::move(model), level, p, q, {}, {}});
  for (Index i = 0; i < std::ssize(state_->model.domains); ++i)
    state_->place_of.emplace(state_->model.domains[i], i);
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

const Model& Predictor::model() const { return state_->model; }

void Predictor::calibrate(const Summaries& rows) {
  Model& model = state_->model;
  require(rows.terms().global == model.terms.global && rows.terms().varying == model.terms.varying,
          "calibration rows need the model's terms");
  for (Index i = 0; i < rows.domains(); ++i) {
    const auto [entry, is_new] = state_->place_of.try_emplace(rows.names()[i], model.products.rows());
    if (is_new) {
      model.domains.push_back(rows.names()[i]);
      model.subgroup_of.push_back(-1);
      model.products.append_row(products_of(rows, i));
    } else {
      as_dense(model.products).row(entry->second) += as_vector(products_of(rows, i));
    }
  }
  state_->last.reset();
}

Prediction Predictor::predict(const std::string& domain, std::span<const double> terms) {
  const Model& model = state_->model;
  const Index p = state_->p;
  const Index q = state_->q;
  require(std::ssize(terms) == p + q, "a row needs a value for each term");
  require_finite(terms, "the row");
  if (!state_->last || state_->last->domain != domain) state_->last = state_->place(domain);
  const Placement& placement = *state_->last;

  const auto z = as_vector(terms.last(q));
  const VectorXd k = as_dense(model.variances.effect_covariance).lazyProduct(z);
  const VectorXd w = placement.weighted.transpose().lazyProduct(k);
  const VectorXd d = as_vector(terms) - w.head(p + q);
  VectorXd means(placement.probability.size());
  for (Index s = 0; s < means.size(); ++s)
    means[s] = d.dot(as_vector(model.subgroups[s].coefficients)) + w[p + q];
  const double value = placement.is_fitted ? means[placement.subgroup] : placement.probability.dot(means);
  double variance = model.variances.noise + std::max(0.0, k.dot(z - w.segment(p, q)));
  for (Index s = 0; s < means.size(); ++s) {
    if (placement.probability[s] < 1e-15) continue;
    const double estimation = std::max(0.0, d.dot(as_dense(model.subgroups[s].covariance).lazyProduct(d)));
    variance += placement.probability[s] * (estimation + (means[s] - value) * (means[s] - value));
  }
  const double half_width = kNormalQuantile * std::sqrt(variance);
  return {value, value - half_width, value + half_width, placement.subgroup};
}

}  // namespace hetra::diffs
