#include "mixed/solver/variance_components.hpp"

#include <algorithm>
#include <cmath>

#include "mixed/solver/quadrature.hpp"

namespace hetra::diffs {
namespace {

using Point = Optimiser::Point;

constexpr int kMostRescalings = 50;
constexpr int kStartingRescalings = 12;
// The likelihood of little data can have several optima, and more starts cost little there.
constexpr Index kFewDomains = 500;
constexpr Index kFewRows = 5000;
constexpr Index kFewCoefficients = 60;

/// Multiplicative steps until they gain little.
Point rough_optimum(Optimiser& optimiser, Point point) {
  point = optimiser.evaluated(std::move(point));
  for (int step = 0; step < kMostRescalings && std::isfinite(point.deviance); ++step) {
    Point next = optimiser.evaluated(optimiser.rescaled(point));
    const bool has_gained = next.deviance < point.deviance - 0.1;
    if (std::isfinite(next.deviance)) point = std::move(next);
    if (!has_gained) break;
  }
  return point;
}

/// Whether such steps leave any hope of a deviance below the bar. They shrink slowly, so what is left to gain
/// is put at a hundred times the last gain.
bool may_reach(Optimiser& optimiser, double bar) {
  Point point = optimiser.evaluated(optimiser.scaled(1));
  for (int step = 0; step < kMostRescalings && point.deviance > bar && std::isfinite(point.deviance);
       ++step) {
    const double before = point.deviance;
    point = optimiser.evaluated(optimiser.rescaled(point));
    if (step > 0 && point.deviance - 100 * std::abs(before - point.deviance) > bar) return false;
  }
  return true;
}

/// Scales at which the deviance is lower than at a tenth and at ten times as much.
std::vector<double> promising_scales(Optimiser& optimiser) {
  // From effects that no data could show to noise that none could.
  constexpr int kLeastPower = -4;
  constexpr int kMostPower = 10;
  std::vector<double> deviances{HUGE_VAL};
  for (int power = kLeastPower; power <= kMostPower; ++power)
    deviances.push_back(optimiser.deviance(optimiser.scaled(std::pow(10.0, power))));
  std::vector<double> scales;
  for (int k = 1; k + 1 < std::ssize(deviances); ++k) {
    if (deviances[k] < std::min(deviances[k - 1], deviances[k + 1]))
      scales.push_back(std::pow(10.0, kLeastPower + k - 1));
  }
  // A single dip is the optimum that the first start has reached.
  if (scales.size() == 1) scales.clear();
  return scales;
}

/// `bar` is the deviance that the form must beat to be chosen.
Estimate estimate_form(MixedLikelihood& likelihood, const Estimand& estimand, double bar) {
  Optimiser optimiser(likelihood, estimand);
  const RandomTerm& domains = likelihood.terms()[0];
  const bool is_costly = is_large(estimand.form, domains.width());
  if (is_costly && !may_reach(optimiser, bar)) return {};
  Estimate best = optimiser.solve(optimiser.scaled(1), kStartingRescalings);
  if (is_costly || !optimiser.has_variables()) return best;
  std::vector<double> scales;
  if (likelihood.is_direct()) {
    scales = promising_scales(optimiser);
    if (domains.levels <= kFewDomains) scales.insert(scales.end(), {1e-3, 1.0});
  } else if (domains.rows <= kFewRows && best.coefficients.size() <= kFewCoefficients) {
    scales = {1e-2};
  }
  for (const double scale : scales) {
    Estimate next = optimiser.solve(optimiser.scaled(scale), 0, kRoughGradient);
    if (!(next.deviance < best.deviance - 1e-6)) continue;
    next = optimiser.solve(optimiser.standardised(next.components), 0);
    if (next.deviance < best.deviance) best = std::move(next);
  }
  return best;
}

/// On a grid, since the profile can have two optima.
double promising_time(MixedLikelihood& likelihood, Estimand estimand) {
  const RandomTerm& domains = likelihood.terms()[0];
  estimand.form = widest_form(estimand.form, domains.levels, domains.width());
  Optimiser optimiser(likelihood, estimand);
  std::pair best{HUGE_VAL, estimand.typical_gap};
  for (int power = kShortestTime; power <= kLongestTime; ++power) {
    Point start = optimiser.scaled(1);
    start.time = estimand.typical_gap * std::exp(power);
    const Point reached = rough_optimum(optimiser, std::move(start));
    if (reached.deviance < best.first) best = {reached.deviance, reached.time};
  }
  return best.second;
}

}  // namespace

Estimate estimate_components(MixedLikelihood& likelihood, Estimand estimand) {
  const RandomTerm& domains = likelihood.terms()[0];
  const Index q = domains.width();
  const Index spare = domains.levels - likelihood.partition().size();
  const bool is_unidentified = spare == 0 && !estimand.ratio;
  if (is_unidentified) estimand.ratio = Dense::Zero(q, q);
  if (estimand.typical_gap > 0) estimand.correlation.time = promising_time(likelihood, estimand);
  std::vector<Covariance> forms{estimand.form == Covariance::Auto ? estimand.isotropic : estimand.form};
  if (estimand.form == Covariance::Auto && q > 1 && !estimand.ratio) {
    forms.push_back(Covariance::Diagonal);
    if (spare > q) forms.push_back(Covariance::Unstructured);
  }
  Estimate best;
  double least = HUGE_VAL;
  for (const Covariance form : forms) {
    // The domains, not the rows, are the observations of the effects.
    const double penalty = static_cast<double>(parameter_count(domains, form)) * std::log(domains.levels);
    estimand.form = form;
    Estimate estimate = estimate_form(likelihood, estimand, least - penalty);
    if (!(estimate.deviance + penalty < least)) continue;
    least = estimate.deviance + penalty;
    best = std::move(estimate);
  }
  if (!std::isfinite(least))
    throw DataError("the likelihood cannot be evaluated: the terms are too nearly dependent");
  if (is_unidentified)
    best.components.notes.add(NoteKind::Unidentified,
                              "no subgroup has two domains, so the effects' variance cannot be estimated");
  return best;
}

Estimate estimate_components(MixedLikelihood& likelihood, const ReducedDomains& sample,
                             std::span<const Index> labels, Estimand estimand) {
  // With many small subgroups, a sample would hold too few domains that share one.
  if (!likelihood.is_direct() || sample.size() == likelihood.terms()[0].levels ||
      2 * likelihood.partition().size() >= sample.size() || (estimand.ratio && estimand.typical_gap == 0))
    return estimate_components(likelihood, std::move(estimand));
  MixedLikelihood on_sample(sample, sample.set().pick(labels), likelihood.options());
  Estimate start = estimate_components(on_sample, estimand);
  estimand.form = start.components.form;
  Optimiser optimiser(likelihood, estimand);
  // The logarithm of a deviation has at most the curvature 4 for each level.
  const double enough = 2 * estimand.slack * std::sqrt(likelihood.terms()[0].levels);
  Estimate estimate = optimiser.solve(optimiser.standardised(start.components), 1, enough);
  if (std::isfinite(estimate.deviance)) return estimate;
  start.evaluation = -1;
  start.components.convergence = {false,
                                  "REML failed on all the domains, so the variances are those of a sample"};
  return start;
}

bool takes_quadrature(const MixedLikelihood& likelihood) {
  return !likelihood.sums().family().has_noise && likelihood.terms().size() == 1 &&
         likelihood.terms()[0].width() <= backend::kMostIntegratedEffects;
}

Estimate integrate(MixedLikelihood& likelihood, Estimand estimand, Estimate laplace, Index nodes) {
  // This gradient leaves too little to gain even at a fifth of the usual curvature.
  constexpr double kSmallGradient = 0.05;
  const Sums& sums = likelihood.sums();
  if (sums.family().has_noise || !sums.structure.has_effects) return laplace;
  const RandomTerm& domains = likelihood.terms()[0];
  const auto ladder = quadrature_ladder(nodes, std::ssize(likelihood.terms()), domains.width());
  if (ladder.empty() || domains.levels == likelihood.partition().size()) return laplace;
  estimand.form = laplace.components.form;
  Optimiser optimiser(likelihood, estimand);
  Estimate best = std::move(laplace);
  for (const Index count : ladder) {
    likelihood.use_nodes(count);
    Estimate next = optimiser.refine(best, nodes > 0 ? 0 : kSmallGradient);
    if (!std::isfinite(next.deviance)) throw DataError("the likelihood cannot be evaluated by quadrature");
    if (nodes == 0 && next.gain < kLeastGainOfNodes) {
      best.finer_deviance = next.deviance;
      break;
    }
    best = std::move(next);
    best.nodes = count;
  }
  likelihood.use_nodes(best.nodes);
  return best;
}

Dense rough_ratio(const ReducedDomains& domains) {
  require_noise(domains, Partition(domains));
  MixedLikelihood likelihood(domains, std::vector<Index>(domains.own_size()), {.keeps_blocks = false});
  Optimiser optimiser(likelihood, {Covariance::Unstructured});
  return optimiser.ratio_at(rough_optimum(optimiser, optimiser.scaled(1)), 0);
}

}  // namespace hetra::diffs
