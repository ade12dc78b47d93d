#include "mixed/solver/reml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "numerics/quasi_newton.hpp"

namespace hetra::diffs {
namespace {

// The variables are scaled to a curvature near 1, so a problem that needs more is flat in some direction.
constexpr int kMostIterations = 500;
// At that curvature a gradient of this norm leaves 2e-6 of the deviance to gain.
constexpr double kNegligibleGradient = 2e-3;
constexpr int kMostRescalings = 50;
// The likelihood of few domains can have several optima, and more starts cost little there.
constexpr Index kFewDomains = 500;

struct Estimate {
  VarianceComponents components;
  double deviance = std::numeric_limits<double>::infinity();
};

/// Near the optimum the deviance's rounding, which grows with the rows, hides its changes. The gradient still
/// shows them, so a small change is taken as its integral along the step. L-BFGS then gets to the optimum
/// itself, and not to wherever rounding stops it.
class RelativeDeviance {
 public:
  double at(std::span<const double> x, std::span<const double> gradient, double deviance) {
    constexpr double kSmall = 1e-3;
    if (x_.size() > 0) {
      const double before = gradient_.dot(as_vector(x) - x_);
      const double after = as_vector(gradient).dot(as_vector(x) - x_);
      const bool is_small =
          std::max({std::abs(before), std::abs(after), std::abs(deviance - deviance_)}) < kSmall;
      const double change = is_small ? (before + after) / 2 : deviance - deviance_;
      // Measured from the best point, so that a wild trial leaves no error behind.
      if (!(change < 0)) return value_ + change;
      value_ += change;
    } else if (!std::isfinite(deviance)) {
      return deviance;
    }
    x_ = as_vector(x);
    gradient_ = as_vector(gradient);
    deviance_ = deviance;
    return value_;
  }

 private:
  Eigen::VectorXd x_, gradient_;
  double deviance_ = 0, value_ = 0;
};

Convergence convergence_of(const Minimum& minimum) {
  if (minimum.stop == Minimum::Stop::IterationLimit)
    return {false, "REML stopped at its iteration limit: the data hardly determine the covariance"};
  if (minimum.stop == Minimum::Stop::SmallGradient || minimum.gradient_norm < kNegligibleGradient)
    return {true, "REML's gradient vanished"};
  return {
      false,
      fmt::format(
          "REML's line search failed at a gradient of {:.2g}, so the variances may not be the most likely",
          minimum.gradient_norm)};
}

/// One form's problem. Covariances here are in the form's standard basis.
class Reml {
 public:
  Reml(const Job& job, const ReducedDomains& domains, const Partition& partition, Covariance form)
      : job_(job),
        domains_(domains),
        partition_(partition),
        form_(form),
        basis_(standard_basis(domains, form)) {
    const Index q = domains.varying();
    for (Index i = 0; i < q; ++i) {
      for (Index j = form == Covariance::Unstructured ? 0 : i; j <= i; ++j) entries_.push_back(i * q + j);
    }
  }

  [[nodiscard]] Dense standardised(const Dense& ratio) const {
    Dense standard = in_basis(basis_, ratio);
    if (is_isotropic(form_)) return standard.diagonal().mean() * identity();
    return standard;
  }

  [[nodiscard]] Dense identity() const { return Dense::Identity(basis_.rows(), basis_.rows()); }

  [[nodiscard]] Dense rough_ratio() const {
    Dense covariance = identity();
    double reached = std::numeric_limits<double>::infinity();
    for (int step = 0; step < kMostRescalings; ++step) {
      const Point point = evaluate(covariance);
      if (!(point.deviance < reached - 0.1)) break;
      reached = point.deviance;
      covariance = rescale_covariance(form_, covariance, point.spread, point.information);
    }
    return sandwich(basis_, covariance);
  }

  /// Whether multiplicative steps leave any hope of a deviance below the bar. They shrink slowly, so what is
  /// left to gain is put at a hundred times the last gain.
  [[nodiscard]] bool may_reach(double bar) const {
    Point point = evaluate(identity());
    for (int step = 0; step < kMostRescalings && point.deviance > bar; ++step) {
      const double before = point.deviance;
      point = evaluate(rescale_covariance(form_, point.covariance, point.spread, point.information));
      if (step > 0 && point.deviance - 100 * std::abs(before - point.deviance) > bar) return false;
    }
    return true;
  }

  /// Multiples of the identity at which the deviance is lower than at a tenth and at ten times as much.
  [[nodiscard]] std::vector<double> promising_scales() const {
    // In the standard basis, from effects that no data could show to noise that none could.
    constexpr int kLeastPower = -4;
    constexpr int kMostPower = 10;
    std::vector<double> deviances{HUGE_VAL};
    for (int power = kLeastPower; power <= kMostPower; ++power) {
      const Pooled pooled = pool(domains_, partition_, std::pow(10.0, power) * sandwich(basis_, identity()));
      deviances.push_back(pooled.deviance(pooled.best_noise()));
    }
    std::vector<double> scales;
    for (int k = 1; k + 1 < std::ssize(deviances); ++k) {
      if (deviances[k] < std::min(deviances[k - 1], deviances[k + 1]))
        scales.push_back(std::pow(10.0, kLeastPower + k - 1));
    }
    return scales;
  }

  /// Some multiplicative steps, which find the right scale whatever the start, and then L-BFGS.
  [[nodiscard]] Estimate solve(Dense covariance, int rescalings) const {
    Point point = evaluate(covariance);
    for (int step = 1; step <= rescalings; ++step) {
      covariance = rescale_covariance(form_, covariance, point.spread, point.information);
      if (step < rescalings) point = evaluate(covariance);
    }
    // Zero is a stationary point of the factor, so the start keeps a share of a domain's sampling variance.
    Dense sampling = Dense::Zero(covariance.rows(), covariance.rows());
    sampling.diagonal() = sampling_variances(point);
    if (is_isotropic(form_)) sampling.diagonal().setConstant(sampling.diagonal().minCoeff());
    const Dense start = covariance + 0.05 * sampling;
    return descend(form_ == Covariance::Unstructured ? matrix_power(start, 0.5) : Dense(start.cwiseSqrt()));
  }

 private:
  struct Point {
    double deviance, noise;
    Dense information, spread;
    Dense covariance;  ///< at which it was evaluated
  };

  /// About those of a typical domain's own coefficients.
  [[nodiscard]] Eigen::VectorXd sampling_variances(const Point& point) const {
    const auto count = static_cast<double>(domains_.size());
    return (count * pseudo_inverse(point.information).diagonal() - point.covariance.diagonal())
        .cwiseMax(count / static_cast<double>(domains_.rows()));
  }

  [[nodiscard]] Point evaluate(const Dense& covariance) const {
    job_.pulse();
    const Dense ratio = sandwich(basis_, covariance);
    const Pooled pooled = pool(domains_, partition_, ratio);
    const Index width = domains_.total().rows();
    Matrix middles(partition_.size(), width * width);
    for (Index s = 0; s < partition_.size(); ++s) {
      Dense residual = Dense::Ones(width, 1);
      residual.topRows(width - 1) = -pooled.subgroups[s].coefficients;
      Eigen::Map<Dense> middle(middles.row(s).data(), width, width);
      middle = product(residual, residual.transpose()) / pooled.best_noise();
      middle.topLeftCorner(width - 1, width - 1) += pooled.subgroups[s].covariance;
    }
    return {pooled.deviance(pooled.best_noise()), pooled.best_noise(),
            sandwich(basis_.transpose(), pooled.information),
            sandwich(basis_.transpose(), domains_.score_spread(ratio, partition_, middles)), covariance};
  }

  /// The covariance is F F' with F = root (I + D), and the variables are D's free entries times sqrt(M).
  /// The deviance then has curvature near 1 in all of them, unless the domains are thin.
  [[nodiscard]] Estimate descend(const Dense& root) const {
    const double unit = 1 / std::sqrt(static_cast<double>(domains_.size()));
    const auto variable = [&](std::size_t entry) { return is_isotropic(form_) ? 0 : entry; };
    Estimate best;
    RelativeDeviance relative;
    double least = std::numeric_limits<double>::infinity();
    const auto deviance = [&](std::span<const double> x, std::span<double> gradient) {
      Dense factor = identity();
      for (std::size_t k = 0; k < entries_.size(); ++k) factor(entries_[k]) += unit * x[variable(k)];
      factor = product(root, factor);
      const Dense covariance = product(factor, factor.transpose());
      const Point point = evaluate(covariance);
      const Dense slope = product(root.transpose(), product(point.information - point.spread, factor));
      for (std::size_t k = 0; k < entries_.size(); ++k)
        gradient[variable(k)] += 2 * unit * slope(entries_[k]);
      const double value = relative.at(x, gradient, point.deviance);
      if (value < least) best = {{sandwich(basis_, covariance), point.noise, form_}, point.deviance};
      least = std::min(least, value);
      return value;
    };
    // For all but a large form this leaves the covariance within about 1e-8 of the optimum, as the variables
    // are in units of 1 / sqrt(M).
    const double tolerance = is_large(form_, basis_.rows()) ? kNegligibleGradient / 2 : 1e-8 / unit;
    const Minimum minimum = minimise(deviance, std::vector<double>(parameter_count(form_, basis_.rows())),
                                     tolerance, kMostIterations);
    best.components.convergence = convergence_of(minimum);
    return best;
  }

  const Job& job_;
  const ReducedDomains& domains_;
  const Partition& partition_;
  Covariance form_;
  Dense basis_;
  std::vector<Index> entries_;  ///< the free ones of D
};

/// `bar` is the deviance that the form must beat to be chosen.
Estimate estimate_form(const Job& job, const ReducedDomains& domains, const Partition& partition,
                       Covariance form, double bar) {
  Reml problem(job, domains, partition, form);
  if (is_large(form, domains.varying()))
    return problem.may_reach(bar) ? problem.solve(problem.identity(), 5) : Estimate();
  Estimate best = problem.solve(problem.identity(), 5);
  auto scales = problem.promising_scales();
  // A single dip is the optimum that the steps above have reached.
  if (scales.size() == 1) scales.clear();
  if (domains.size() <= kFewDomains) scales.insert(scales.end(), {1e-3, 1.0});
  for (const double scale : scales) {
    Estimate next = problem.solve(scale * problem.identity(), 0);
    if (next.deviance < best.deviance - 1e-7) best = std::move(next);
  }
  return best;
}

/// The residual sum of squares if every domain had coefficients of its own; infinite if that leaves no
/// freedom.
double squares_within_domains(const ReducedDomains& domains) {
  const Index p = domains.global();
  if (domains.rows() <= p + domains.size() * domains.varying())
    return std::numeric_limits<double>::infinity();
  const Dense& within = domains.within();
  const Dense inverse = invert_independent(within.topLeftCorner(p, p), within.diagonal().head(p)).inverse;
  return within.bottomRightCorner(1, 1).sum() - sandwich(within.bottomLeftCorner(1, p), inverse)(0, 0);
}

/// As far as a column of ones among the terms can show.
bool is_constant(const ReducedDomains& domains) {
  const Dense& total = domains.total();
  const Index y = total.rows() - 1;
  for (Index k = 0; k < y; ++k) {
    if (is_intercept(total(k, k), domains.rows()))
      return total(y, y) - total(k, y) * total(k, y) / total(k, k) <= 1e-13 * total(y, y);
  }
  return total(y, y) == 0;
}

/// The fit without random effects. It is also the check that there is a noise variance to estimate.
VarianceComponents without_effects(const ReducedDomains& domains, const Partition& partition,
                                   Covariance form) {
  const Dense zero = Dense::Zero(domains.varying(), domains.varying());
  const Pooled pooled = pool(domains, partition, zero);
  if (pooled.has_unit_noise) return {zero, 1, form};
  if (pooled.freedom < 1)
    throw DataError("there are no more rows than coefficients, so the variances cannot be estimated");
  const double total = domains.total().bottomRightCorner(1, 1).sum();
  if (std::min(pooled.squares, squares_within_domains(domains)) <= 1e-13 * total) {
    throw DataError(is_constant(domains)
                        ? "the response is constant, so there is nothing to fit"
                        : "the terms explain the response up to rounding, so no variance can be estimated");
  }
  return {zero, pooled.best_noise(), form};
}

}  // namespace

void require_noise(const ReducedDomains& domains) {
  without_effects(domains, Partition(domains), Covariance::Given);
}

VarianceComponents estimate_components(const Job& job, const ReducedDomains& domains,
                                       const Partition& partition, Covariance form, Covariance isotropic) {
  const Index q = domains.varying();
  VarianceComponents none = without_effects(domains, partition, form == Covariance::Auto ? isotropic : form);
  if (partition.size() == domains.size()) {
    none.notes.add(NoteKind::Unidentified,
                   "no subgroup has two domains, so the effects' variance cannot be estimated");
    return none;
  }
  std::vector<Covariance> forms{none.form};
  if (form == Covariance::Auto && q > 1) forms.push_back(Covariance::Diagonal);
  if (form == Covariance::Auto && q > 1 && domains.size() - partition.size() > q)
    forms.push_back(Covariance::Unstructured);

  VarianceComponents best = none;
  double least = std::numeric_limits<double>::infinity();
  for (const Covariance candidate : forms) {
    // The domains, not the rows, are the observations of the effects.
    const double penalty = static_cast<double>(parameter_count(candidate, q)) * std::log(domains.size());
    Estimate estimate = estimate_form(job, domains, partition, candidate, least - penalty);
    const double bic = estimate.deviance + penalty;
    if (bic >= least) continue;
    least = bic;
    best = std::move(estimate.components);
  }
  return best;
}

Dense rough_ratio(const Job& job, const ReducedDomains& domains, const Partition& partition) {
  without_effects(domains, partition, Covariance::Unstructured);
  return Reml(job, domains, partition, Covariance::Unstructured).rough_ratio();
}

VarianceComponents refine_components(const Job& job, const ReducedDomains& domains,
                                     const Partition& partition, const VarianceComponents& start) {
  Reml problem(job, domains, partition, start.form);
  Estimate estimate = problem.solve(problem.standardised(start.ratio), 1);
  if (std::isfinite(estimate.deviance)) return std::move(estimate.components);
  return {start.ratio,
          start.noise,
          start.form,
          start.notes,
          {false, "REML failed on all the domains, so the variances are those of a sample"}};
}

void settle_boundary(const ReducedDomains& domains, VarianceComponents& components) {
  Dense& ratio = components.ratio;
  ratio = (ratio + Dense(ratio.transpose())) / 2;
  const Index q = ratio.rows();
  const Dense to_centred = effects_to_centred(domains.sums().centring, domains.global(), q);
  Dense raw = raw_ratio(domains, components);
  // How much each effect adds to a mean domain's sum of squares, in units of the noise variance.
  const Dense gram =
      sandwich(to_centred.transpose(), domains.total().block(domains.global(), domains.global(), q, q));
  Eigen::VectorXd sizes = raw.diagonal().cwiseProduct(gram.diagonal()) / static_cast<double>(domains.size());
  if (is_isotropic(components.form)) sizes.setConstant(sizes.maxCoeff());
  bool any_zero = false;
  for (Index k = 0; k < q; ++k) {
    if (sizes[k] > 1e-7) continue;
    raw.row(k).setZero();
    raw.col(k).setZero();
    any_zero = true;
    components.notes.add(NoteKind::Boundary, fmt::format("boundary fit: the effect of '{}' has variance 0",
                                                         domains.sums().terms.varying[k]));
  }
  if (any_zero) ratio = sandwich(to_centred, raw);
  if (any_zero || components.form != Covariance::Unstructured) return;
  const Dense standard = in_basis(standard_basis(domains, components.form), ratio);
  const Dense correlation = sandwich(standard.diagonal().cwiseSqrt().cwiseInverse().asDiagonal(), standard);
  if (!(spectrum(correlation).values[0] > 1e-6)) {
    components.notes.add(
        NoteKind::Boundary,
        "boundary fit: the effects' covariance is singular, so some are perfectly correlated");
  }
}

}  // namespace hetra::diffs
