#include "mixed/solver/sensitivity.hpp"

#include <algorithm>
#include <cmath>

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

// Each variable costs a gradient. With thousands of levels the degrees of freedom are too many to matter.
constexpr Index kMostVariables = 60;
constexpr Index kMostVariablesOfManyLevels = 10;
// Where the reweighted rows have only roughly the curvature in the coefficients.
constexpr Index kMostVariablesByJets = 300;
constexpr Index kManyLevels = 2000;
// A unit of a variance's variable is about its own size, so at this curvature its error is 45 times that.
constexpr double kFlat = 1e-3;

/// sum + weight each
void add_scaled(Watched& sum, double weight, const Watched& each) {
  for (std::size_t m = 0; m < each.size(); ++m) {
    if (m == sum.size()) sum.emplace_back(Dense::Zero(each[m].rows(), each[m].cols()));
    sum[m] += weight * each[m];
  }
}

class Differences {
 public:
  Differences(MixedLikelihood& likelihood, const Estimand& estimand, Estimate& estimate,
              const std::function<Watched()>& watch)
      : likelihood_(likelihood),
        optimiser_(likelihood, estimand),
        estimate_(estimate),
        watch_(watch),
        is_laplace_(!likelihood.is_direct() && !likelihood.sums().family().has_noise) {
    const auto covariances = optimiser_.standardised(estimate.components).covariances;
    for (std::size_t t = 0; t < covariances.size(); ++t) {
      const RandomTerm& term = likelihood.terms()[t];
      sampling_.push_back(static_cast<double>(term.levels) / static_cast<double>(term.rows));
      factors_.push_back(floored_factor(
          covariances[t], 1e-14 * covariances[t].diagonal().array() + 1e-12 * sampling_.back()));
    }
    // The nodes of a quadrature turn with the factor, and the probes have changed since.
    is_at_optimum_ = estimate.evaluation == likelihood.evaluations() &&
                     !estimate.gradient.information.empty() && std::isnan(estimate.finer_deviance) &&
                     estimate.nodes == 1 && likelihood.krylov() == nullptr && is_inside();
    choose_variables();
    if (!is_laplace_ || !take_conditional_covariance() || !likelihood.infinite().empty()) return;
    steps_ = coefficient_steps(likelihood);
    moves_coefficients_ =
        std::ssize(variables_) + estimate.coefficients.size() <=
        (backend::is_canonical(likelihood.sums().structure.family) ? kMostVariables : kMostVariablesByJets);
  }

  Sensitivity run() {
    const Index count = own() + (moves_coefficients_ ? steps_.rows() : 0);
    VectorXd gradient(own() + steps_.rows());
    Sensitivity found{evaluate(-1, 0, gradient), {}, {}, is_rough_, moves_coefficients_};
    Dense curvature(count, gradient.size());
    std::vector<Watched> changes;
    for (Index k = 0; k < count && !found.values.empty(); ++k) {
      // The modes of a Laplace approximation are found to fewer digits than a linear solve's, and the slopes
      // of a dispersion are themselves differences. Conjugate gradients leave fewer still.
      const double step = likelihood_.krylov() != nullptr ? (k >= own() ? 0.03 : 2e-3)
                          : k >= own()                    ? 1e-3
                          : is_laplace_ || !likelihood_.sums().structure.dispersion.empty() ? 1e-4
                                                                                            : 1e-5;
      VectorXd moved(gradient.size());
      Watched change = evaluate(k, step, moved);
      if (change.empty()) found.values.clear();
      curvature.row(k) = (moved - gradient) / step;
      add_scaled(change, -1, found.values);
      add_scaled(changes.emplace_back(), 1 / step, change);
    }
    if (found.values.empty()) return found;
    // Coefficients that were not moved have the curvature 1, and follow the other variables.
    const Dense following = curvature.rightCols(gradient.size() - count).transpose();
    const Dense reduced = curvature.leftCols(count) - product(following.transpose(), following);
    const Dense roots = take_parts((reduced + Dense(reduced.transpose())) / 2, changes, found);
    if (steps_.rows() == 0) return found;
    const Dense root =
        product(steps_.transpose(),
                moves_coefficients_ ? Dense(roots.bottomRows(steps_.rows())) : product(following, roots));
    if (moves_coefficients_) estimate_.covariance.setZero();
    estimate_.covariance += product(root, root.transpose());
    return found;
  }

 private:
  /// A unit's change of one term's factor.
  struct Variable {
    Index term;
    Dense change;
  };

  /// The variables, and then the directions of the nuisance parameters.
  [[nodiscard]] Index own() const {
    return std::ssize(variables_) + likelihood_.nuisance_space().basis.cols();
  }

  /// Near a boundary the gradient keeps few digits, and only two that were found alike have a good
  /// difference.
  [[nodiscard]] bool is_inside() const {
    for (std::size_t t = 0; t < factors_.size(); ++t) {
      if (factors_[t].diagonal().cwiseAbs2().minCoeff() < 1e-3 * sampling_[t]) return false;
    }
    return true;
  }

  void choose_variables() {
    const auto& entries = optimiser_.entries();
    const Index count = entries.empty() ? 0 : entries.back().variable + 1;
    is_rough_ =
        count > (likelihood_.terms()[0].levels > kManyLevels ? kMostVariablesOfManyLevels : kMostVariables);
    for (const auto& [term, i, j, variable] : entries) {
      const Dense& factor = factors_[term];
      const bool is_new = is_rough_ ? variables_.empty() || variables_.back().term != term
                                    : variable == std::ssize(variables_);
      if (is_new) variables_.push_back({term, Dense::Zero(factor.rows(), factor.rows())});
      variables_.back().change(i, j) =
          is_rough_ ? factor(i, j) : std::sqrt(factor(i, i) * factor(i, i) + sampling_[term]);
    }
  }

  [[nodiscard]] Parameters parameters_at(const std::vector<Dense>& factors) const {
    Parameters at{{},
                  estimate_.components.correlation,
                  is_laplace_ ? estimate_.coefficients : VectorXd(),
                  estimate_.components.nuisance};
    for (Index t = 0; t < std::ssize(factors); ++t)
      at.factors.push_back(product(optimiser_.basis(t), factors[t]));
    return at;
  }

  /// With variable k moved by the step. It is empty if the likelihood cannot be evaluated there.
  Watched evaluate(Index k, double step, VectorXd& gradient) {
    const Index variances = std::ssize(variables_);
    auto factors = factors_;
    if (k >= 0 && k < variances) factors[variables_[k].term] += step * variables_[k].change;
    Parameters at = parameters_at(factors);
    if (k >= variances && k < own())
      at.nuisance += step * likelihood_.nuisance_space().basis.col(k - variances);
    if (k >= own()) at.coefficients += step * steps_.row(k - own()).transpose();
    const bool is_known = k < 0 && is_at_optimum_;
    if (!is_known && !std::isfinite(likelihood_.deviance(at))) return {};
    const double noise = likelihood_.noise();
    Watched values{Dense::Constant(1, 1, noise)};
    for (std::size_t t = 0; t < factors.size(); ++t) {
      const Dense raw = product(likelihood_.terms()[t].to_raw(), at.factors[t]);
      values.emplace_back(noise * product(raw, raw.transpose()));
    }
    if (watch_) std::ranges::move(watch_(), std::back_inserter(values));
    if (gradient.size() == 0) return values;
    const Gradient found = is_known ? estimate_.gradient : optimiser_.standard_gradient(true);
    for (std::size_t t = 0; t < factors.size(); ++t)
      factors[t] = 2 * product(found.information[t] - found.spread[t], factors[t]);
    gradient.segment(variances, own() - variances) = found.nuisance;
    for (Index v = 0; v < variances; ++v)
      gradient[v] = factors[variables_[v].term].cwiseProduct(variables_[v].change).sum();
    if (steps_.rows() > 0) gradient.tail(steps_.rows()) = steps_.lazyProduct(found.coefficients);
    return gradient.allFinite() ? values : Watched();
  }

  /// Returns a root of the variables' covariance.
  Dense take_parts(Dense curvature, const std::vector<Watched>& changes, Sensitivity& found) {
    // A covariance's scale has the information of all its terms, and a coefficient rests on about one of
    // them.
    VectorXd shares = VectorXd::Ones(curvature.rows());
    for (std::size_t v = 0; v < variables_.size() && is_rough_; ++v)
      shares[static_cast<Index>(v)] /= std::sqrt(variables_[v].change.rows());
    curvature = sandwich(shares.asDiagonal(), curvature);
    const Spectrum parts = curvature.size() > 0 ? spectrum(curvature) : Spectrum();
    Dense roots = Dense::Zero(curvature.rows(), curvature.rows());
    const auto along = [&](const VectorXd& direction) {
      Watched sum;
      for (Index k = 0; k < direction.size(); ++k) add_scaled(sum, direction[k], changes[k]);
      return sum;
    };
    for (Index part = 0; part < parts.values.size(); ++part) {
      const double value = parts.values[part];
      // Only an estimate that has not converged curves downwards.
      if (value < -kFlat) continue;
      if (value > kFlat) {
        roots.col(part) = std::sqrt(2 / value) * parts.vectors.col(part);
      } else {
        found.drifts.push_back(along(parts.vectors.col(part)));
      }
    }
    // The symmetric root, since the signs and the order of eigenvectors turn on rounding.
    roots = product(roots, parts.vectors.transpose());
    for (Index k = 0; k < roots.cols(); ++k) found.slopes.push_back(along(roots.col(k)));
    // The noise variance is profiled out. What is left of its error is a chi-square's, and scales everything.
    const Criterion& criterion = likelihood_.options().criterion;
    if (!likelihood_.sums().family().has_noise || criterion.noise) return roots;
    const Pooled& pooled = likelihood_.pooled();
    const auto freedom =
        static_cast<double>(pooled.rows - (criterion.is_restricted ? pooled.coefficients : 0));
    add_scaled(found.slopes.emplace_back(), std::sqrt(2 / freedom), found.values);
    return roots;
  }

  /// That of the reweighted rows, which takes the variances as known.
  bool take_conditional_covariance() {
    if (!is_at_optimum_ && !std::isfinite(likelihood_.deviance(parameters_at(factors_)))) return false;
    if (!likelihood_.measure_covariance()) return false;
    estimate_.covariance = likelihood_.covariance();
    return true;
  }

  MixedLikelihood& likelihood_;
  Optimiser optimiser_;
  Estimate& estimate_;
  const std::function<Watched()>& watch_;
  bool is_laplace_, is_at_optimum_ = false, is_rough_ = false, moves_coefficients_ = false;
  std::vector<Dense> factors_;    ///< in the standard bases
  std::vector<double> sampling_;  ///< for each term, about the variance of a level's own estimate there
  std::vector<Variable> variables_;
  Dense steps_;  ///< a row for each variable of the coefficients, if they have any
};

}  // namespace

Sensitivity measure_sensitivity(MixedLikelihood& likelihood, Estimand estimand, Estimate& estimate,
                                const std::function<Watched()>& watch) {
  estimand.form = estimate.components.form;
  if (likelihood.terms()[0].levels == likelihood.partition().size())
    estimand.ratio = estimate.components.ratio;
  return Differences(likelihood, estimand, estimate, watch).run();
}

}  // namespace hetra::diffs
