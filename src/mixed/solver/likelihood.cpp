#include "mixed/solver/likelihood.hpp"

#include <cmath>
#include <numbers>

namespace hetra::diffs {
namespace {

// From far above a Poisson mean, Newton's method gains only a factor of e in a step.
constexpr int kMostReweightings = 100;
constexpr int kMostHalvings = 30;
// log|H| changes with the modes at first order, so they must be far more exact than the deviance needs.
constexpr double kExactStep = 1e-9;

Effects moved(Effects effects, const Effects& step, double length) {
  for (std::size_t t = 0; t < effects.spherical.size(); ++t)
    effects.spherical[t] += length * step.spherical[t];
  effects.fixed += length * step.fixed;
  return effects;
}

double largest_entry(const std::vector<Dense>& matrices) {
  double largest = 0;
  for (const Dense& matrix : matrices) largest = std::max(largest, matrix.cwiseAbs().maxCoeff());
  return largest;
}

}  // namespace

MixedLikelihood::MixedLikelihood(const Job& job, const MixedDesign& design, std::vector<bool> held,
                                 bool is_restricted)
    : design_(design), rows_(job, design), equations_(job, design, rows_), is_restricted_(is_restricted) {
  Factors any;
  for (const RandomTerm& term : design.random)
    any.emplace_back(Dense::Zero(term.columns.width, term.columns.width));
  rows_.expand(any, Effects::zero(design), true);
  equations_.hold_dependent(std::move(held));
}

Unknowns MixedLikelihood::integrated() const {
  return is_restricted_ && is_gaussian() ? unknowns_ : Unknowns::Random;
}

double MixedLikelihood::freedom() const {
  return static_cast<double>(design_.size() - (integrated() == Unknowns::All ? coefficients() : 0));
}

bool MixedLikelihood::solve_gaussian(Point& point) {
  rows_.expand(point.factors, point.effects, false);
  if (!equations_.factorise(point.factors, point.effects, unknowns_)) return false;
  point.effects = moved(std::move(point.effects), equations_.newton_step(), 1);
  squares_ = rows_.expand(point.factors, point.effects, false);
  return true;
}

bool MixedLikelihood::iterate(Point& point, bool starts) {
  squares_ = rows_.expand(point.factors, point.effects, starts);
  if (starts) squares_ = HUGE_VAL;
  double gain = HUGE_VAL;
  double last_size = HUGE_VAL;
  for (int round = 0; round < kMostReweightings; ++round) {
    if (!equations_.factorise(point.factors, point.effects, unknowns_)) return false;
    const Effects step = equations_.newton_step();
    last_step_ = step.fixed;
    // Steps shrink quadratically, until rounding stops them.
    const double size = largest_entry(step.spherical);
    const bool is_exact = size < kExactStep || (size < 1e-6 && size > last_size / 2);
    // The coefficients are unknowns only for a start, and may have no finite mode.
    const bool is_settled = unknowns_ == Unknowns::All ? gain < 1e-7 + 1e-12 * squares_ : is_exact;
    if (is_settled && std::isfinite(squares_)) return true;
    last_size = size;
    for (int halvings = 0;; ++halvings) {
      if (halvings == kMostHalvings) return false;
      Effects trial = moved(point.effects, step, std::ldexp(1.0, -halvings));
      const double reached = rows_.expand(point.factors, trial, false);
      if (!std::isfinite(reached) || reached > squares_ + 1e-9 * (1 + squares_)) continue;
      gain = std::exchange(squares_, reached) - reached;
      point.effects = std::move(trial);
      break;
    }
  }
  return false;
}

double MixedLikelihood::find_modes(Point& point, Unknowns unknowns, bool starts) {
  unknowns_ = unknowns;
  if (!(is_gaussian() ? solve_gaussian(point) : iterate(point, starts))) return HUGE_VAL;
  const double fit = is_gaussian() ? freedom() * (1 + std::log(2 * std::numbers::pi * noise())) : squares_;
  return design_.constant + fit + equations_.log_determinant(integrated());
}

double MixedLikelihood::deviance(double noise) const {
  const double scale =
      is_gaussian() ? static_cast<double>(design_.size()) * std::log(2 * std::numbers::pi * noise) : 0;
  return design_.constant + squares_ / noise + scale + equations_.log_determinant(Unknowns::Random);
}

std::vector<double> MixedLikelihood::weight_slopes(std::vector<double> variances) const {
  for (Index i = 0; i < std::ssize(variances); ++i) {
    const auto [deviance, score, weight] = rows_.expansions()[i];
    variances[i] *= weight;
    // A binomial weight has the slope weight (1 - 2 mean).
    if (design_.link == backend::Link::Logit)
      variances[i] *= 1 - 2 * (design_.rows.row(i).back() - score / design_.priors[i]);
  }
  return variances;
}

std::pair<std::vector<double>, double> MixedLikelihood::weight_slopes() {
  Influence influence = equations_.influence(Unknowns::Random, true);
  double effects = 0;
  for (const Dense& information : influence.information) effects += information.trace();
  return {weight_slopes(std::move(influence.variances)), effects};
}

Eigen::VectorXd MixedLikelihood::fixed_gradient(const Point& point, const Effects& shift,
                                                std::span<const double> slopes) const {
  std::vector<Dense> shifts;
  shifts.reserve(point.factors.size());
  for (std::size_t t = 0; t < point.factors.size(); ++t)
    shifts.push_back(product(shift.spherical[t], point.factors[t].transpose()));
  Eigen::VectorXd gradient = Eigen::VectorXd::Zero(design_.fixed);
  std::vector<double> dense(design_.dense_at.size());
  for (Index i = 0; i < design_.size(); ++i) {
    const auto row = design_.rows.row(i);
    double through_modes = 0;
    for (std::size_t t = 0; t < shifts.size(); ++t) {
      const RandomTerm& term = design_.random[t];
      for (Index k = 0; k < term.columns.width; ++k)
        through_modes += row[term.columns.first + k] * shifts[t](term.level_of[i], k);
    }
    const double slope =
        slopes[i] - rows_.expansions()[i].weight * through_modes - 2 * rows_.expansions()[i].score;
    for (std::size_t k = 0; k < dense.size(); ++k) dense[k] += slope * row[k];
    for (const SparseBlock& block : design_.blocks) {
      for (Index k = 0; k < block.columns.width && block.first[i] >= 0; ++k)
        gradient[block.first[i] + k] += slope * design_.value(block, i, k);
    }
  }
  for (std::size_t k = 0; k < dense.size(); ++k) {
    if (design_.dense_at[k] >= 0) gradient[design_.dense_at[k]] = dense[k];
  }
  return gradient;
}

Slopes MixedLikelihood::slopes(const Point& point) {
  const bool follows_weights = !is_gaussian() && unknowns_ == Unknowns::Random;
  Influence influence = equations_.influence(integrated(), follows_weights);
  Slopes found{std::move(influence.information), {}, {}};
  for (const Dense& u : point.effects.spherical)
    found.spread.emplace_back(product(u.transpose(), u) / noise());
  if (!follows_weights) return found;
  const auto slopes = weight_slopes(std::move(influence.variances));
  const Effects shift = equations_.solve_random(slopes);
  for (std::size_t t = 0; t < found.spread.size(); ++t) {
    const Dense cross = product(shift.spherical[t].transpose(), point.effects.spherical[t]);
    found.spread[t] -= (cross + cross.transpose()) / 2;
  }
  found.fixed = fixed_gradient(point, shift, slopes);
  return found;
}

}  // namespace hetra::diffs
