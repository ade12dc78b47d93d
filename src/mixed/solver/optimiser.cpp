#include "mixed/solver/optimiser.hpp"

#include <algorithm>
#include <cmath>

#include "numerics/large_algebra.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

// The variables are scaled to a curvature near 1, so a problem that needs more is flat in some direction.
constexpr int kMostIterations = 500;
// Within about three standard errors of the optimum, L-BFGS is faster than multiplicative steps.
constexpr double kLargeGain = 10;
// So it is once they change the covariances by less than this share, where the deviance is nearly quadratic.
constexpr double kSmallRescaling = 0.25;

/// Whether no variance differs by more than this share, in any direction.
bool is_near(const Optimiser::Point& point, const Optimiser::Point& other, double share) {
  return std::ranges::equal(point.covariances, other.covariances, [&](const Dense& own, const Dense& theirs) {
    if (own == theirs) return true;
    const Dense change = solve_general(theirs, own - theirs);
    return change.cwiseProduct(change.transpose()).sum() < share * share;
  });
}

}  // namespace

void fail_to_evaluate() {
  throw DataError(
      "the likelihood cannot be evaluated: a term or an offset is too large, or the terms are too nearly "
      "dependent");
}

Dense invertible_root(const Dense& covariance) {
  const VectorXd scales = covariance.diagonal().cwiseMax(0).cwiseSqrt();
  if (covariance.isDiagonal(0)) return scales.asDiagonal();
  const VectorXd inverses = (scales.array() > 0).select(scales.cwiseInverse(), 0);
  const Spectrum parts = spectrum(sandwich(inverses.asDiagonal(), covariance));
  return scales.asDiagonal() * sandwich(parts.vectors, parts.values.cwiseMax(1e-14).cwiseSqrt().asDiagonal());
}

Dense floored_factor(const Dense& covariance, const VectorXd& floors) {
  Dense factor = Dense::Zero(covariance.rows(), covariance.rows());
  for (Index i = 0; i < factor.rows(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double rest = covariance(i, j) - factor.row(i).head(j).dot(factor.row(j).head(j));
      factor(i, j) = j < i ? rest / factor(j, j) : std::sqrt(std::max(rest, floors[i]));
    }
  }
  return factor;
}

Dense factor_of(const RandomTerm& term, const Dense& ratio) {
  const Dense basis = standard_basis(term, Covariance::Unstructured);
  return product(basis, invertible_root(in_basis(basis, ratio)));
}

// The coefficients have the curvature 2 / their covariance.
Dense coefficient_steps(const MixedLikelihood& likelihood) {
  Dense steps = likelihood.covariance() / 2;
  const Eigen::ArrayXd is_held = (steps.diagonal().array() == 0).cast<double>();
  steps.diagonal().array() += is_held;
  if (cholesky(likelihood.job(), steps.data(), steps.rows(), backend::Leave::Factor).hasNaN())
    fail_to_evaluate();
  steps.diagonal().array() -= is_held;
  // A direction of separation stays where it is.
  for (const auto& [k, reach] : likelihood.infinite()) {
    if (steps(k, k) * reach > 30) steps.col(k).setZero();
  }
  std::vector<Index> moving;
  for (Index k = 0; k < steps.cols(); ++k) {
    if (steps(k, k) > 0) moving.push_back(k);
  }
  return steps(Eigen::all, moving).transpose();
}

Optimiser::Optimiser(MixedLikelihood& likelihood, const Estimand& estimand)
    : likelihood_(likelihood), estimand_(estimand) {
  Index variables = 0;
  for (const RandomTerm& term : likelihood.terms()) {
    const Index t = std::ssize(terms_);
    const Covariance form = t > 0            ? estimand.further_form
                            : estimand.ratio ? Covariance::Given
                                             : estimand.form;
    Term& own = terms_.emplace_back(Term{form, standard_basis(term, form), pattern_of(term, form)});
    if (form == Covariance::Unstructured && own.pattern.isIdentity()) own.form = Covariance::Diagonal;
    for (Index at = 0; at < own.pattern.size() && form != Covariance::Given; ++at) {
      const Index i = at / term.width();
      if (at % term.width() > i || own.pattern(at) == 0) continue;
      variables += static_cast<Index>(at == 0 || !is_isotropic(form));
      entries_.push_back({t, i, at % term.width(), variables - 1});
    }
  }
}

Optimiser::Point Optimiser::scaled(double scale) const {
  Point point{{}, estimand_.correlation.time, likelihood_.nuisance_space().start};
  for (const Term& term : terms_)
    point.covariances.emplace_back(scale * Dense::Identity(term.basis.rows(), term.basis.rows()));
  if (estimand_.ratio) point.covariances[0] = in_basis(terms_[0].basis, *estimand_.ratio);
  return point;
}

Optimiser::Point Optimiser::standardised(const VarianceComponents& components) const {
  Point point{{}, components.correlation.time, components.nuisance};
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    Dense& own = point.covariances.emplace_back(
        in_basis(terms_[t].basis, t == 0 ? components.ratio : components.further[t - 1]));
    if (terms_[t].form != Covariance::Given) own = own.cwiseProduct(terms_[t].pattern);
    if (is_isotropic(terms_[t].form)) own.diagonal().setConstant(own.diagonal().mean());
  }
  return point;
}

Parameters Optimiser::parameters(const Point& point) const {
  Parameters at{{}, {point.time, estimand_.correlation.step}, {}, point.nuisance};
  for (std::size_t t = 0; t < terms_.size(); ++t)
    at.factors.push_back(product(terms_[t].basis, invertible_root(point.covariances[t])));
  return at;
}

double Optimiser::deviance(const Point& point) { return likelihood_.deviance(parameters(point)); }

Gradient Optimiser::standard_gradient(bool with_nuisance) {
  Gradient gradient = likelihood_.gradient(with_nuisance);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    for (Dense* sums : {&gradient.information[t], &gradient.spread[t]})
      *sums = sandwich(terms_[t].basis.transpose(), *sums);
  }
  return gradient;
}

Optimiser::Point Optimiser::evaluated(Point point) {
  point.deviance = deviance(point);
  if (std::isfinite(point.deviance)) point.gradient = standard_gradient();
  return point;
}

Optimiser::Point Optimiser::rescaled(Point point) const {
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const auto& [form, basis, pattern] = terms_[t];
    if (form == Covariance::Given) continue;
    point.covariances[t] =
        rescale_covariance(form, point.covariances[t], point.gradient.spread[t].cwiseProduct(pattern),
                           point.gradient.information[t].cwiseProduct(pattern))
            .cwiseProduct(pattern);
  }
  return point;
}

Optimiser::Point Optimiser::away_from_zero(Point next, const Point& last) const {
  constexpr double kShare = 0.05;
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    if (terms_[t].form == Covariance::Given) continue;
    const RandomTerm& term = likelihood_.terms()[t];
    const auto levels = static_cast<double>(term.levels);
    VectorXd sampling =
        (levels * pseudo_inverse(last.gradient.information[t]).diagonal() - last.covariances[t].diagonal())
            .cwiseMax(levels / static_cast<double>(term.rows));
    // A term that others explain has no information of its own.
    if (!likelihood_.is_direct()) sampling = sampling.cwiseMin(1 / kShare);
    if (is_isotropic(terms_[t].form)) sampling.setConstant(sampling.minCoeff());
    const Dense scales = sampling.cwiseSqrt().asDiagonal();
    const Spectrum parts = spectrum(in_basis(scales, next.covariances[t]));
    next.covariances[t] = sandwich(product(scales, parts.vectors), parts.values.cwiseMax(kShare).asDiagonal())
                              .cwiseProduct(terms_[t].pattern);
  }
  return next;
}

Estimate Optimiser::refine(const Estimate& start, double enough) {
  Point point = evaluated(standardised(start.components));
  if (!std::isfinite(point.deviance)) fail_to_evaluate();
  Point inside = away_from_zero(point, point);
  if (inside.covariances[0].isApprox(point.covariances[0], 1e-6))
    return run_descent(std::move(point), start.coefficients, kMostIterations, enough, true);
  // On the boundary the variables can neither leave it nor turn along it, so their gradient shows nothing.
  const double before = run_descent(point, start.coefficients, 0, HUGE_VAL, true).deviance;
  Estimate found = run_descent(evaluated(std::move(inside)), start.coefficients, kMostIterations, 0, true);
  found.gain = before - found.deviance;
  return found;
}

// The nuisance parameters may start far off, where all scales are wrong. So short runs come first.
Estimate Optimiser::solve(Point start, int rescalings, double enough) {
  constexpr int kMostShortRuns = 8;
  constexpr int kShortRun = 10;
  for (int runs = 0; runs < kMostShortRuns && likelihood_.nuisance_space().basis.cols() > 0; ++runs) {
    const Estimate rough = descend(std::move(start), std::exchange(rescalings, 0), kShortRun, kRoughGradient);
    if (rough.components.convergence.converged) return refine(rough, enough);
    start = standardised(rough.components);
    if (rough.gain < kLargeGain) break;
  }
  return descend(std::move(start), rescalings, kMostIterations, enough);
}

Estimate Optimiser::descend(Point start, int rescalings, int iterations, double enough) {
  Point point = evaluated(std::move(start));
  if (!std::isfinite(point.deviance)) {
    if (!likelihood_.is_direct()) fail_to_evaluate();
    return {};
  }
  for (int step = 0; step < std::max(1, rescalings) && has_variables(); ++step) {
    Point next = away_from_zero(rescalings > 0 ? rescaled(point) : point, point);
    if (is_near(next, point, rescalings == 0 ? 1e-12 : step > 0 ? kSmallRescaling : 0)) break;
    next = evaluated(std::move(next));
    if (!std::isfinite(next.deviance)) {
      point = evaluated(std::move(point));
      break;
    }
    const double gain = point.deviance - next.deviance;
    point = std::move(next);
    if (gain < kLargeGain) break;
  }
  Estimate estimate = run_descent(std::move(point), {}, iterations, enough, false);
  if (!std::isfinite(estimate.deviance) && !likelihood_.is_direct()) fail_to_evaluate();
  return estimate;
}

}  // namespace hetra::diffs
