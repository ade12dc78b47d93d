// The optimiser's L-BFGS: its variables, their scales, and when it stops.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "mixed/solver/optimiser.hpp"
#include "numerics/quasi_newton.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

// At a curvature of 1, a gradient of this norm leaves 2e-6 of the deviance to gain.
constexpr double kNegligibleGradient = 2e-3;

/// Near the optimum the deviance's rounding, which grows with the rows, hides its changes. The gradient still
/// shows them, so a small change is taken as its integral along the step. L-BFGS then gets to the optimum
/// itself, and not to wherever rounding stops it.
class RelativeDeviance {
 public:
  /// The Krylov solver's deviance and gradient each have noise of their own, which hides far more.
  explicit RelativeDeviance(bool has_noise) : small_(has_noise ? 2 : 1e-3) {}

  double at(std::span<const double> x, std::span<const double> gradient, double deviance) {
    if (!std::isfinite(deviance)) return deviance;
    if (x_) {
      const double before = gradient_.dot(as_vector(x) - *x_);
      const double after = as_vector(gradient).dot(as_vector(x) - *x_);
      const bool is_small =
          std::max({std::abs(before), std::abs(after), std::abs(deviance - deviance_)}) < small_;
      const double change = is_small ? (before + after) / 2 : deviance - deviance_;
      // Measured from the best point, so that a wild trial leaves no error behind.
      if (!(change < 0)) return value_ + change;
      value_ += change;
    }
    x_ = as_vector(x);
    gradient_ = as_vector(gradient);
    deviance_ = deviance;
    return value_;
  }

 private:
  double small_;
  std::optional<VectorXd> x_;
  VectorXd gradient_;
  double deviance_ = 0, value_ = 0;
};

Convergence convergence_of(const Minimum& minimum, std::string_view criterion) {
  if (minimum.stop == Minimum::Stop::SmallGradient || minimum.gradient_norm < kNegligibleGradient)
    return {true, fmt::format("{}'s gradient vanished", criterion)};
  if (minimum.stop == Minimum::Stop::IterationLimit)
    return {false, fmt::format("{} stopped at its iteration limit: the data hardly determine the covariance",
                               criterion)};
  return {false,
          fmt::format(
              "{}'s line search failed at a gradient of {:.2g}, so the estimates may not be the most likely",
              criterion, minimum.gradient_norm)};
}

}  // namespace

/// L-BFGS from an evaluated point, at which the likelihood still is. The variables are the entries of D, then
/// any logarithm of the time, any steps of the nuisance parameters, and any steps of the coefficients.
class Optimiser::Descent {
 public:
  Descent(Optimiser& optimiser, Point start, const VectorXd& origin)
      : optimiser_(optimiser),
        likelihood_(optimiser.likelihood_),
        start_(std::move(start)),
        is_laplace_(!likelihood_.is_direct() && !likelihood_.sums().family().has_noise),
        moves_time_(optimiser.estimand_.typical_gap > 0),
        is_at_start_(!is_laplace_ && !moves_time_ && start_.nuisance.size() == 0),
        relative_(likelihood_.krylov() != nullptr) {
    // By Fisher's information, an entry of D has the curvature 2 k_i k_j / levels, and twice that on the
    // diagonal, where k is the diagonal of F'(information) F.
    std::vector<VectorXd> known;
    for (std::size_t t = 0; t < start_.covariances.size(); ++t) {
      const Dense& covariance = start_.covariances[t];
      // The nodes of a quadrature turn with the factor. A triangular one keeps them free of the path taken.
      roots_.emplace_back(origin.size() > 0
                              ? floored_factor(covariance, 1e-14 * covariance.diagonal().array() + 1e-30)
                              : invertible_root(covariance));
      known.emplace_back(sandwich(roots_[t].transpose(), start_.gradient.information[t]).diagonal());
    }
    units_.resize(optimiser.has_variables() ? optimiser.entries_.back().variable + 1 : 0);
    for (const auto& [term, i, j, variable] : optimiser.entries_)
      units_[variable] += (i == j ? 4 : 2) * known[term][i] * known[term][j] /
                          static_cast<double>(likelihood_.terms()[term].levels);
    if (moves_time_) {
      const auto [before, after] = about_time(optimiser.parameters(start_), kCurvatureStep);
      units_.push_back((before + after - 2 * start_.deviance) / (kCurvatureStep * kCurvatureStep));
    }
    for (double& unit : units_) unit = 1 / std::sqrt(unit > 4 ? unit : 4);
    if (is_laplace_) {
      origin_ = origin.size() > 0 ? origin : likelihood_.coefficients();
      steps_ = coefficient_steps(likelihood_);
    }
    scale_nuisance();
  }

  Estimate run(int iterations, double enough, bool at_start) {
    std::vector<double> x(units_.size() + nuisance_steps_.rows() + steps_.rows());
    std::vector<double> first_gradient(x.size());
    const double first_value = track(x, first_gradient);
    const double tolerance = std::max(usual_tolerance(), at_start ? 0 : enough);
    Minimum minimum{.gradient_norm = as_vector(first_gradient).norm()};
    if (!std::isfinite(first_value)) return best_;
    if (minimum.gradient_norm > std::max(tolerance, enough)) {
      // L-BFGS begins with a step of length 1, which in these units is Newton's.
      const double unit = first_length(as_vector(first_gradient));
      bool is_first = true;
      const auto function = [&](std::span<const double> at, std::span<double> gradient) {
        std::ranges::transform(at, x.begin(), [&](double entry) { return unit * entry; });
        if (is_first) std::ranges::copy(first_gradient, gradient.begin());
        const double value = std::exchange(is_first, false) ? first_value : track(x, gradient);
        for (double& slope : gradient) slope *= unit;
        return value;
      };
      minimum = minimise(function, x, unit * tolerance, iterations);
      minimum.gradient_norm /= unit;
      if (likelihood_.krylov() != nullptr && minimum.gradient_norm < kGradientWithinNoise)
        minimum.stop = Minimum::Stop::SmallGradient;
    }
    const bool is_reml = !is_laplace_ && likelihood_.options().criterion.is_restricted;
    if (!x.empty())
      best_.components.convergence = convergence_of(minimum, is_reml ? "REML" : "the likelihood");
    return best_;
  }

 private:
  // Of the logarithm of the time, in which the derivatives are differences.
  static constexpr double kSlopeStep = 1e-4, kCurvatureStep = 0.05;

  /// From sums, this leaves a small covariance within about 1e-8 of the optimum. From rows, rounding hides a
  /// gain below about 1e-14 of the deviance. Where a step takes long, a thousandth of a standard error is
  /// near enough.
  [[nodiscard]] double usual_tolerance() const {
    const RandomTerm& domains = likelihood_.terms()[0];
    // Few rows can leave a plateau, whose gradient is within the noise long before its end.
    if (likelihood_.krylov() != nullptr)
      return std::clamp(size_product(2e-7, domains.rows), kNegligibleGradient / 2, kGradientWithinNoise);
    const bool reads_rows = likelihood_.reads_rows();
    const double of_rounding = reads_rows ? std::max(2e-6, 3e-7 * std::sqrt(std::abs(start_.deviance)))
                                          : 1e-8 * std::sqrt(domains.levels);
    const double of_work = is_large(optimiser_.estimand_.form, domains.width()) ? kNegligibleGradient / 2
                           : reads_rows
                               ? size_product(3e-8, domains.rows)
                               : size_product(1e-11, domains.levels, std::pow(domains.width() + 3, 3));
    return std::max(of_rounding, std::min(of_work, 0.75 * kNegligibleGradient));
  }

  /// Far from the optimum the curvature is not 1, so no factor, time or nuisance parameter moves by over a
  /// half.
  [[nodiscard]] double first_length(const VectorXd& gradient) const {
    const Index count = std::ssize(units_);
    double most = 0.5;
    for (Index v = 0; v < count; ++v) most = std::max(most, std::abs(units_[v] * gradient[v]));
    if (nuisance_steps_.rows() > 0)
      most = std::max(
          most,
          nuisance_steps_.transpose().lazyProduct(gradient.segment(count, nuisance_steps_.rows())).norm());
    return std::max(std::min(gradient.norm(), 1.0), gradient.norm() * 0.5 / most);
  }

  std::pair<double, double> about_time(Parameters at, double step) {
    const double time = at.correlation.time;
    at.correlation.time = time * std::exp(-step);
    const double before = likelihood_.deviance(at);
    at.correlation.time = time * std::exp(step);
    return {before, likelihood_.deviance(at)};
  }

  /// By differences of the gradient. Far from the optimum a curvature may be negative, and its size counts.
  void scale_nuisance() {
    constexpr double kStep = 1e-3;
    const Dense& basis = likelihood_.nuisance_space().basis;
    if (basis.cols() == 0) return;
    Parameters at = optimiser_.parameters(start_);
    at.coefficients = origin_;
    const auto slopes = [&](const VectorXd& nuisance) -> VectorXd {
      at.nuisance = nuisance;
      if (!std::isfinite(likelihood_.deviance(at))) fail_to_evaluate();
      return likelihood_.gradient(true).nuisance;
    };
    const VectorXd here = slopes(start_.nuisance);
    Dense curvature(basis.cols(), basis.cols());
    // Two thresholds may be very near each other.
    const double step = likelihood_.sums().family().is_ordinal ? kStep * kStep : kStep;
    for (Index k = 0; k < basis.cols(); ++k)
      curvature.row(k) = (slopes(start_.nuisance + step * basis.col(k)) - here) / step;
    if (!curvature.allFinite()) fail_to_evaluate();
    const Spectrum parts = spectrum((curvature + Dense(curvature.transpose())) / 2);
    nuisance_steps_ = parts.values.cwiseAbs().cwiseMax(4).cwiseSqrt().cwiseInverse().asDiagonal() *
                      parts.vectors.transpose();
  }

  /// Writes the gradient, and leaves the parameters in `at_`.
  double evaluate(std::span<const double> x, std::span<double> gradient) {
    const auto& terms = optimiser_.terms_;
    std::vector<Dense> factors;
    factors.reserve(roots_.size());
    for (const Dense& root : roots_) factors.emplace_back(Dense::Identity(root.rows(), root.rows()));
    for (const auto& [term, i, j, variable] : optimiser_.entries_) {
      double& entry = factors[term](i, j);
      entry += units_[variable] * x[variable];
      // The gradient of a model that is not direct divides by the diagonal.
      if (i == j && !likelihood_.is_direct() && std::abs(entry) < 1e-7) entry = 1e-7;
    }
    at_ = {{}, {start_.time, optimiser_.estimand_.correlation.step}};
    for (std::size_t t = 0; t < terms.size(); ++t) {
      factors[t] = product(roots_[t], factors[t]);
      at_.factors.push_back(product(terms[t].basis, factors[t]));
    }
    if (is_laplace_)
      at_.coefficients = origin_ + steps_.transpose().lazyProduct(as_vector(x.last(steps_.rows())));
    at_.nuisance = start_.nuisance;
    if (nuisance_steps_.rows() > 0)
      at_.nuisance += product(likelihood_.nuisance_space().basis, nuisance_steps_.transpose())
                          .lazyProduct(as_vector(x.subspan(units_.size(), nuisance_steps_.rows())));
    std::ranges::fill(gradient, 0.0);
    if (moves_time_) move_time(x[units_.size() - 1], gradient[units_.size() - 1]);

    const bool is_known = std::exchange(is_at_start_, false);
    const double deviance = is_known ? start_.deviance : likelihood_.deviance(at_);
    if (!std::isfinite(deviance + as_vector(gradient).sum())) return HUGE_VAL;
    const Gradient& found = gradient_ = is_known ? start_.gradient : optimiser_.standard_gradient(true);
    for (std::size_t t = 0; t < terms.size(); ++t)
      factors[t] =
          2 * product(roots_[t].transpose(), product(found.information[t] - found.spread[t], factors[t]));
    for (const auto& [term, i, j, variable] : optimiser_.entries_)
      gradient[variable] += units_[variable] * factors[term](i, j);
    Eigen::Map<VectorXd> slopes(gradient.data(), std::ssize(gradient));
    slopes.segment(std::ssize(units_), nuisance_steps_.rows()) = nuisance_steps_.lazyProduct(found.nuisance);
    if (is_laplace_) slopes.tail(steps_.rows()) = steps_.lazyProduct(found.coefficients);
    return slopes.allFinite() ? deviance : HUGE_VAL;
  }

  /// Past its bounds the time stays at them.
  void move_time(double variable, double& slope) {
    const double gap = optimiser_.estimand_.typical_gap;
    const double wanted = std::log(start_.time / gap) + units_.back() * variable;
    const double power = std::clamp<double>(wanted, kShortestTime, kLongestTime);
    at_.correlation.time = gap * std::exp(power);
    if (std::abs(wanted - power) > 1e-9) return;
    const auto [before, after] = about_time(at_, kSlopeStep);
    slope = units_.back() * (after - before) / (2 * kSlopeStep);
    if (power - kSlopeStep < kShortestTime) slope = std::min(slope, 0.0);
    if (power + kSlopeStep > kLongestTime) slope = std::max(slope, 0.0);
  }

  double track(std::span<const double> x, std::span<double> gradient) {
    const double deviance = evaluate(x, gradient);
    const double value = relative_.at(x, gradient, deviance);
    if (!(value < least_)) return value;
    least_ = value;
    best_ = {{.noise = likelihood_.noise(),
              .form = optimiser_.estimand_.form,
              .correlation = at_.correlation,
              .nuisance = at_.nuisance},
             deviance,
             likelihood_.coefficients(),
             {},
             likelihood_.precisions(),
             -value};
    for (const Dense& factor : at_.factors)
      best_.components.further.push_back(product(factor, factor.transpose()));
    best_.components.ratio = optimiser_.estimand_.ratio.value_or(best_.components.further[0]);
    best_.components.further.erase(best_.components.further.begin());
    best_.covariance = best_.components.noise * likelihood_.covariance();
    best_.gradient = gradient_;
    best_.evaluation = likelihood_.evaluations();
    if (const Krylov* krylov = likelihood_.krylov()) {
      best_.probes = krylov->probes();
      best_.deviance_error = krylov->error();
    }
    return value;
  }

  Optimiser& optimiser_;
  MixedLikelihood& likelihood_;
  Point start_;
  bool is_laplace_, moves_time_, is_at_start_;
  std::vector<Dense> roots_;
  std::vector<double> units_;
  VectorXd origin_;       ///< the coefficients at the start
  Dense steps_;           ///< a row for each of their variables
  Dense nuisance_steps_;  ///< likewise, along the directions of their space
  Parameters at_;
  Gradient gradient_;
  RelativeDeviance relative_;
  double least_ = HUGE_VAL;
  Estimate best_;
};

Estimate Optimiser::run_descent(Point start, const VectorXd& origin, int iterations, double enough,
                                bool at_start) {
  return Descent(*this, std::move(start), origin).run(iterations, enough, at_start);
}

}  // namespace hetra::diffs
